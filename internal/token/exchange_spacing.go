package token

import (
	"math/rand/v2"
	"time"

	"github.com/linkharbor/linkharbor/internal/retry"
)

// backoff spaces exchanges after a temporary failure, such as a 503 or a timeout. It sets
// one time for all calls to try again. If each call backed off by itself, each would wake
// at its own time and make an exchange of its own.
//
// It is not safe for concurrent use.
type backoff struct {
	policy retry.Policy

	// last is the failure that began the latest backoff, which ends at its NextExchange.
	last ExchangeFailure

	// failures counts the temporary failures in a row.
	failures int
}

// pending returns a copy of the latest failure while its backoff lasts, and nil after it.
func (b *backoff) pending() *ExchangeFailure {
	if !time.Now().Before(b.last.NextExchange) {
		return nil
	}

	last := b.last
	return &last
}

// start begins the backoff after a failed exchange. It writes the time at which that ends into
// failure.NextExchange, for the calls that waited for this exchange.
func (b *backoff) start(failure *ExchangeFailure) {
	least, extra := b.policy.Pause(failure.Attempt, b.failures, rand.Float64())

	// No call retries a final failure, so the policy has no pause for it. It holds back
	// later calls only if it names a wait, as a gateway's error page does.
	if failure.Attempt.Kind == retry.Final {
		least = failure.Attempt.Wait
		if least == 0 {
			return
		}
	}

	// After this many failures a call has used up its retries. The next call begins with
	// the shortest pause again.
	b.failures++
	if b.failures > b.policy.Limits[retry.Transient] {
		b.failures = 0
	}

	now := time.Now()
	failure.NextExchange = now.Add(least + extra)
	failure.Serial = b.last.Serial + 1

	b.last = *failure
	b.last.Remembered = now
}

// reset makes the next failure the first in a row.
func (b *backoff) reset() {
	b.failures = 0
}
