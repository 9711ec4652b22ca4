package retry

import (
	"net/http"
	"time"
)

// Policy holds a client's settings for retries.
type Policy struct {
	// Limits is how many retries a call gets, by Kind.
	Limits Counts

	// FirstWait is the longest backoff after a first transient failure. It doubles with each
	// retry.
	FirstWait time.Duration

	// DefaultWait is the wait after a 429 that names none.
	DefaultWait time.Duration

	// Jitter is the most random time that is added to the wait after a 429.
	Jitter time.Duration

	// MaxWait is the longest wait that the server can order. If it orders more, the call fails. It also
	// limits a call's waits for an outage, all together.
	MaxWait time.Duration

	// RepeatWrites lets a request of any method be repeated, even if it may have taken effect.
	RepeatWrites bool
}

// Default returns the Policy that follows the vendor's advice.
func Default() Policy {
	return Policy{
		Limits: Counts{
			Throttled:    3,
			Unauthorized: 1,
			Transient:    5,
			Stale:        32, // All the connections of a pool can go stale at once.
		},
		FirstWait:   500 * time.Millisecond,
		DefaultWait: 5 * time.Second,
		Jitter:      2 * time.Second,
		MaxWait:     2 * time.Minute,
	}
}

// Repeats reports whether a request with this method can be sent again after it may have
// taken effect.
func (p *Policy) Repeats(method string) bool {
	return IsIdempotent(method) || p.RepeatWrites
}

// IsIdempotent reports whether HTTP defines two requests with this method to have the effect of one.
func IsIdempotent(method string) bool {
	switch method {
	case http.MethodGet, http.MethodHead, http.MethodOptions, http.MethodTrace, http.MethodPut, http.MethodDelete:
		return true
	default:
		return false
	}
}
