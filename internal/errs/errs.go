// Package errs adds to errors what their text does not say.
package errs

import (
	"errors"
	"fmt"
	"time"
)

type marked struct {
	error
	mark error
}

func (e *marked) Unwrap() error { return e.error }

func (e *marked) Is(target error) bool { return target == e.mark }

// Mark makes err match a sentinel.
func Mark(err, mark error) error { return &marked{err, mark} }

type lasting struct {
	error
	until time.Time
}

func (e *lasting) Unwrap() error { return e.error }

// Lasting says that err lasts until a time, which is zero if unknown.
func Lasting(err error, until time.Time) error { return &lasting{err, until} }

// Until returns the time that Lasting gave.
func Until(err error) (time.Time, bool) {
	var e *lasting
	if !errors.As(err, &e) {
		return time.Time{}, false
	}
	return e.until, !e.until.IsZero()
}

// After adds the failure that came before err, if any.
func After(err, earlier error) error {
	if earlier == nil {
		return err
	}
	return fmt.Errorf("%w; before that: %w", err, earlier)
}
