package retry

import "time"

const (
	// maxBackoff is where the backoff after transient failures stops doubling.
	maxBackoff = time.Minute

	// staleStep is how much longer each retry after a stale connection waits than the last.
	staleStep = 2 * time.Millisecond
)

// Pause returns the least wait before a retry, and the random time to add to it. earlier counts the retries
// of the same Kind so far, and random is a number drawn from 0 to 1.
func (p *Policy) Pause(last Attempt, earlier int, random float64) (least, extra time.Duration) {
	switch last.Kind {
	case Throttled:
		return last.Wait, time.Duration(random * float64(p.Jitter))
	case Transient:
		return p.backoff(last.Wait, earlier, random)
	case Stale:
		return time.Duration(earlier) * staleStep, 0
	default:
		return 0, 0
	}
}

// backoff is the Pause after a transient failure. The whole wait is a random time between
// half of a ceiling and all of it, or the wait that the server ordered if that is longer.
// The ceiling starts at FirstWait, and doubles with each earlier retry.
func (p *Policy) backoff(ordered time.Duration, earlier int, random float64) (least, extra time.Duration) {
	ceiling := p.FirstWait
	for range earlier {
		if ceiling >= maxBackoff {
			break
		}
		ceiling = min(2*ceiling, maxBackoff)
	}

	half := ceiling / 2
	drawn := time.Duration((1 + random) * float64(half))

	least = max(half, ordered)
	extra = max(drawn-least, 0)
	return least, extra
}
