package retry

import (
	"net/http"
	"time"
)

const (
	// maxBackoff is where the backoff after transient failures stops doubling.
	maxBackoff = time.Minute

	// staleStep is how much longer each retry after a stale connection waits than the last.
	staleStep = 2 * time.Millisecond
)

// Policy holds a client's settings for retries.
type Policy struct {
	// Limits is how many retries a call gets, by Class.
	Limits Counts

	// FirstWait is the longest backoff after a first transient failure. It doubles with each
	// retry.
	FirstWait time.Duration

	// DefaultWait is the wait after a 429 that names none.
	DefaultWait time.Duration

	// Jitter is the most random time that is added to the wait after a 429.
	Jitter time.Duration

	// MaxWait is the longest wait that the server can order. If it orders more, the call fails.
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

// Pause returns the least wait before a retry, and the random time to add to it. earlier
// counts the retries of the same Class so far, and luck is a random number from 0 to 1.
func (p *Policy) Pause(last Attempt, earlier int, luck float64) (least, extra time.Duration) {
	switch last.Kind {
	case Throttled:
		return last.Wait, time.Duration(luck * float64(p.Jitter))
	case Transient:
		return p.backoff(last.Wait, earlier, luck)
	case Stale:
		return time.Duration(earlier) * staleStep, 0
	default:
		return 0, 0
	}
}

// backoff is the Pause after a transient failure. The whole wait is a random time between
// half of a ceiling and all of it, or the wait that the server ordered if that is longer.
// The ceiling starts at FirstWait, and doubles with each earlier retry.
func (p *Policy) backoff(ordered time.Duration, earlier int, luck float64) (least, extra time.Duration) {
	ceiling := p.FirstWait
	for range earlier {
		if ceiling >= maxBackoff {
			break
		}
		ceiling = min(2*ceiling, maxBackoff)
	}

	half := ceiling / 2
	drawn := time.Duration((1 + luck) * float64(half))

	least = max(half, ordered)
	extra = max(drawn-least, 0)
	return least, extra
}
