package fleet

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

// distantStore returns a store that needs one round trip for a claim, and five more to connect.
// It gives up a connection that is not ready when the claim's context ends.
func distantStore(roundTrip time.Duration) Store {
	var connected atomic.Bool

	return func(ctx context.Context, _ Claim) (Grant, error) {
		needs := roundTrip
		if !connected.Load() {
			needs += 5 * roundTrip
		}

		select {
		case <-time.After(needs):
			connected.Store(true)
			return Grant{Ticket: 1}, nil
		case <-ctx.Done():
			return Grant{}, ctx.Err()
		}
	}
}

func TestAStoreThatIsSlowToConnectWorksAtTheNextTry(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := distantStore(200 * time.Millisecond)

		start := time.Now()
		_, err := store.Trip(Claim{})
		require.ErrorIs(t, err, context.DeadlineExceeded)
		require.Equal(t, storeTimeout, time.Since(start))

		time.Sleep(storeRetryAfter)
		_, err = store.Trip(Claim{})
		require.NoError(t, err)
	})
}

func TestAStoreThatIsAlwaysSlowNeverWorks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := distantStore(300 * time.Millisecond)

		for range 3 {
			_, err := store.Trip(Claim{})
			require.ErrorIs(t, err, context.DeadlineExceeded)
			time.Sleep(storeRetryAfter)
		}
	})
}
