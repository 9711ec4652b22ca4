package card

import (
	"context"
	"time"
)

// atMostHalfOfDeadline shortens wait so that a call keeps half of its time for its own request.
func atMostHalfOfDeadline(ctx context.Context, wait time.Duration) time.Duration {
	deadline, hasDeadline := ctx.Deadline()
	if !hasDeadline {
		return wait
	}
	return min(wait, time.Until(deadline)/2)
}

// awaitSignal waits until signal is closed, limit has gone by or ctx has ended.
func awaitSignal(ctx context.Context, signal <-chan struct{}, limit time.Duration) {
	select {
	case <-signal:
	case <-time.After(limit):
	case <-ctx.Done():
	}
}
