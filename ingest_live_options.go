package linkharbor

import (
	"errors"
	"fmt"
	"time"

	"github.com/linkharbor/linkharbor/internal/card"
)

const defaultHeartbeat = 5 * time.Minute

// LiveOption configures a [LiveCard]. The zero LiveOption is invalid.
type LiveOption struct {
	apply func(*liveSettings) error
}

// liveSettings is what a LiveCard is built from.
type liveSettings struct {
	heartbeat time.Duration
	onFailure func(error) // may be nil
}

// newLiveSettings returns the default settings, as changed by opts.
func newLiveSettings(opts []LiveOption) (*liveSettings, error) {
	s := &liveSettings{heartbeat: defaultHeartbeat}
	for _, opt := range opts {
		if opt.apply == nil {
			return nil, errors.New("linkharbor: a zero LiveOption was given")
		}
		if err := opt.apply(s); err != nil {
			return nil, err
		}
	}
	return s, nil
}

// LiveHeartbeat sets how long after the page last got a state a [LiveCard] sends it again. The default
// is 5 minutes, and d must be at least a second.
//
// A heartbeat is an event named "heartbeat", so it fires no push rule that is meant for a change.
func LiveHeartbeat(d time.Duration) LiveOption {
	return LiveOption{apply: func(s *liveSettings) error {
		if d < card.MinGap {
			return fmt.Errorf("linkharbor: LiveHeartbeat needs at least a second, not %v", d)
		}

		s.heartbeat = d
		return nil
	}}
}

// LiveOnFailure has a [LiveCard] call fn when it fails to deliver a state or a heartbeat. The error is
// one that [IngestClient.Send] could return. fn need not do anything about it, since the card tries
// again by itself. fn must not be nil. By default only the client's hooks and logger hear of failures.
//
// fn runs on a goroutine of its own, one call at a time, and never holds up the card. If it is slow, it
// misses all but the latest failure. It may call Set, Send and Close. If it panics, that goes to the
// logger of [WithLogger], and the card goes on.
//
// Close returns its own failure, and does not give it to fn. It waits up to a second for a call of fn
// that is running.
func LiveOnFailure(fn func(error)) LiveOption {
	return LiveOption{apply: func(s *liveSettings) error {
		if fn == nil {
			return errors.New("linkharbor: LiveOnFailure needs a function")
		}

		s.onFailure = fn
		return nil
	}}
}
