// Package await bounds the waits of a caller that has a context. A wait ends at a signal, at a time
// limit or with the context, and the limit can be cut to fit the context's deadline.
package await

import (
	"context"
	"time"
)

// AtMostHalfOfDeadline shortens wait so that a call keeps half of its time for its own request.
func AtMostHalfOfDeadline(ctx context.Context, wait time.Duration) time.Duration {
	deadline, hasDeadline := ctx.Deadline()
	if !hasDeadline {
		return wait
	}
	return min(wait, time.Until(deadline)/2)
}

// Signal waits until signal is closed, limit has gone by or ctx has ended.
func Signal(ctx context.Context, signal <-chan struct{}, limit time.Duration) {
	select {
	case <-signal:
	case <-time.After(limit):
	case <-ctx.Done():
	}
}
