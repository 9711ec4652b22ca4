package linkharbor

import (
	"errors"
	"time"

	"github.com/linkharbor/linkharbor/internal/outcome"
	"github.com/linkharbor/linkharbor/internal/retry"
	"github.com/linkharbor/linkharbor/internal/wire"
)

// WithRetries sets how many times a call is repeated after a 5xx or a network failure, and the
// wait before the first repeat. The defaults are 5 and 500 ms. The wait doubles each time, up to
// a minute, and the client waits a random time between half and all of it.
//
// With n = 0, calls do not wait out an outage either. n must not be negative, and firstWait must
// be above 0 unless n is 0.
func WithRetries(n int, firstWait time.Duration) Option {
	return Option{apply: func(s *settings) error {
		lacksWait := n > 0 && firstWait <= 0
		if n < 0 || lacksWait {
			return errors.New("linkharbor: WithRetries needs a count of 0 or more, and a wait above 0")
		}

		s.chain.Retry.Limits[retry.Transient] = n
		if firstWait > 0 {
			s.chain.Retry.FirstWait = firstWait
		}
		return nil
	}}
}

// WithRateLimitRetries sets how many times a call is repeated after a 429. defaultWait is the
// wait after a 429 that names none, and jitter is the most random time that is added to a wait.
// The defaults are 3, 5 s and 2 s, and no value may be negative.
//
// The wait after a 429 is never less than a second. A call that has no repeats left fails with
// [ErrRateLimited]. So behind a limiter that names no wait, raise these to cover its window.
func WithRateLimitRetries(n int, defaultWait, jitter time.Duration) Option {
	return Option{apply: func(s *settings) error {
		if n < 0 || defaultWait < 0 || jitter < 0 {
			return errors.New("linkharbor: WithRateLimitRetries takes no negative value")
		}

		s.chain.Retry.Limits[retry.Throttled] = n
		s.chain.Retry.DefaultWait = min(defaultWait, wire.MaxWait)
		s.chain.Retry.Jitter = min(jitter, wire.MaxWait)
		return nil
	}}
}

// WithAuthRetries sets how many times a call is repeated with a new token after a 401. A call
// that has no repeats left fails with [ErrUnauthorized]. The default is 1, and n must not be
// negative.
//
// If a new token gets a 401 too, that endpoint's 401s bring no new token for a minute. With n = 0,
// the client cannot tell a bad request from a dead token, so each 401 may cost an exchange. A program
// that makes one call a run then keeps finding a dead token in its [TokenStore], until that ends.
func WithAuthRetries(n int) Option {
	return Option{apply: func(s *settings) error {
		if n < 0 {
			return errors.New("linkharbor: WithAuthRetries takes no negative count")
		}

		s.chain.Retry.Limits[retry.Unauthorized] = n
		return nil
	}}
}

// WithRepeatedWrites treats every call as [Idempotent], so a write may take effect twice.
// By default a POST or PATCH that may have taken effect is not repeated, and fails with
// [ErrOutcomeUnknown].
func WithRepeatedWrites() Option {
	return Option{apply: func(s *settings) error {
		s.chain.Retry.RepeatWrites = true
		return nil
	}}
}

// WithMaxWait sets the longest wait that the server may order. A call that is told to wait longer
// fails at once, and [RetryAt] says when to come back.
//
// It is also the longest that a call waits, in all, for an outage to end. After that the call
// fails with [ErrUnavailable]. The default is 2 minutes, and d must not be negative.
func WithMaxWait(d time.Duration) Option {
	return Option{apply: func(s *settings) error {
		if d < 0 {
			return errors.New("linkharbor: WithMaxWait takes no negative time")
		}

		s.chain.Retry.MaxWait = d
		return nil
	}}
}

// Idempotent says that this POST or PATCH does no harm if it takes effect twice, so it may be
// repeated after a 5xx or a network failure. By default such a call is not repeated, and fails
// with [ErrOutcomeUnknown].
func Idempotent() CallOption {
	return CallOption{apply: func(req *request) error {
		req.HTTP.Repeatable = true
		return nil
	}}
}

// AttemptTimeout sets the time limit of each attempt of a call. The default is the Timeout of the
// client given to [WithHTTPClient], or else 30 s. d must be above 0.
//
// The limit does not cover the waits before an attempt. To limit the whole call, give its context
// a deadline.
func AttemptTimeout(d time.Duration) CallOption {
	return CallOption{apply: func(req *request) error {
		if d <= 0 {
			return errors.New("linkharbor: AttemptTimeout needs a time above 0")
		}

		req.HTTP.Timeout = d
		return nil
	}}
}

// RetryAt returns the time, on the local clock, at which to try again the call that failed with err.
// It works whether the server refused the call, the client did, or the call ran out of retries.
//
// It reports false if no time is known. It also does for a write that may have taken effect and is
// not safe to repeat, even if the server named a time.
func RetryAt(err error) (time.Time, bool) {
	if errors.Is(err, outcome.ErrNotRepeated) {
		return time.Time{}, false
	}
	if callOutcome, isOfCall := outcome.Of(err); isOfCall {
		return callOutcome.RetryAt, !callOutcome.RetryAt.IsZero()
	}

	// What is left is an answer by itself, as a hook gets it or as a test has built it.
	var apiErr *APIError
	if !errors.As(err, &apiErr) || apiErr.RetryAfter <= 0 {
		return time.Time{}, false
	}
	if apiErr.facts().Reading.ObservedAt.IsZero() {
		return time.Now().Add(apiErr.RetryAfter), true
	}
	return apiErr.facts().RetryAt(), true
}
