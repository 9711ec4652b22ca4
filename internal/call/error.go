package call

import (
	"errors"

	"github.com/linkharbor/linkharbor/internal/ending"
)

// NotSent returns the error of a call that is refused for its arguments, which err explains.
func NotSent(err error) error {
	return &callError{
		error:  err,
		ending: ending.Ending{Reason: ending.Invalid, Fault: ending.Request},
		effect: ending.ErrNotSent,
	}
}

// callError is the error of a call that failed. Which sentinels it matches follows from its ending.
type callError struct {
	// error has the text, and leads to what ended the call.
	error

	ending ending.Ending

	// effect is nil, ErrNotSent, ErrOutcomeUnknown or ErrNotRepeated.
	effect error
}

// Ending makes e an ending.Carrier.
func (e *callError) Ending() ending.Ending {
	return e.ending
}

func (e *callError) Is(target error) bool {
	isItsReason := target != nil && target == e.ending.Reason.Sentinel()
	return isItsReason || errors.Is(e.effect, target)
}

func (e *callError) Unwrap() error {
	return e.error
}

// earlierAnswer is an answer that is not why its call ended, such as a 401 that a new token has
// cured. errors.As finds the answer, but errors.Is does not match its sentinel.
type earlierAnswer struct {
	answer *Answer
}

func (e earlierAnswer) Error() string {
	return e.answer.err.Error()
}

func (e earlierAnswer) As(target any) bool {
	return errors.As(e.answer.err, target)
}
