package token

import (
	"time"

	"github.com/linkharbor/linkharbor/internal/outcome"
	"github.com/linkharbor/linkharbor/internal/retry"
)

// A cool-down is the time for which a refused key is not tried again. Each failed exchange
// brings a lock-out nearer, so the cool-down doubles whenever the key is refused again.
const (
	firstCoolDown = time.Minute
	maxCoolDown   = time.Hour

	// maxDoublings is enough to reach maxCoolDown, and too few to overflow a Duration.
	maxDoublings = 10
)

// LockCode is the service's error code for a lock-out, which covers the IP address
// whatever the key.
const LockCode = "api_key_locked"

// ExchangeFailure says why there is no token. Many calls may be given the same one, so they must not change
// it.
type ExchangeFailure struct {
	// Err is what went wrong. It is nil for a Refusal that was read from a Store.
	Err error

	// Refusal is set if the service refused the key or locked out the address.
	Refusal *Refusal

	// Class is the kind of a failed exchange that is no Refusal. It is 0 if it did not come to
	// an exchange, as when the credentials cannot be read.
	Class outcome.Class

	// Attempt tells the retry policy whether a call may ask again.
	Attempt retry.Attempt

	// NextExchange is when the backoff after this failure ends. It is zero if there is none.
	NextExchange time.Time

	// Serial numbers the failures that begin a backoff, from 1. It is the same for every call that
	// is told of one failure.
	Serial uint64

	// Remembered is zero for a temporary failure that has just happened. If the Source
	// only repeats an earlier one, without a new exchange, it is when that one happened.
	Remembered time.Time
}

// inForce reports whether f is a refusal or lock-out that has not ended. f may be nil.
func (f *ExchangeFailure) inForce() bool {
	if f == nil || f.Refusal == nil {
		return false
	}
	return time.Now().Before(f.Refusal.Until)
}

// extendedTo returns a failure like f whose Refusal lasts at least until end. It does not change f, which
// calls may be reading.
func (f *ExchangeFailure) extendedTo(end time.Time) *ExchangeFailure {
	if !end.After(f.Refusal.Until) {
		return f
	}

	refusal := *f.Refusal
	refusal.Until = end

	extended := *f
	extended.Refusal = &refusal
	return &extended
}

// Refusal records that the service has rejected a key, or locked out the IP address. It is part of the stored
// format.
type Refusal struct {
	// Until is when the next exchange may be made.
	Until time.Time `json:"until"`

	// Repeats is how many times the cool-down has doubled. It is 0 for a first refusal.
	Repeats int `json:"repeats,omitempty"`

	// Status, Code and RequestID come from the service's reply.
	Status    int    `json:"status"`
	Code      string `json:"code,omitempty"`
	RequestID string `json:"request_id,omitempty"`
}

// startCoolDown sets Until to the end of a cool-down that begins now. That is
// firstCoolDown, doubled Repeats times, and no more than longest.
//
// It first brings Repeats into range, since a Store could have held any number.
func (r *Refusal) startCoolDown(longest time.Duration) {
	r.Repeats = min(max(r.Repeats, 0), maxDoublings)

	coolDown := min(firstCoolDown<<r.Repeats, longest)
	r.Until = time.Now().Round(0).Add(coolDown)
}
