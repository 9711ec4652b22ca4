package linkharbor

import (
	"context"
	"time"

	"github.com/linkharbor/linkharbor/internal/roundtrip"
)

// Graceful returns a context for stopping a program without losing track of a write. When an
// ordinary context ends, it cuts off the requests that are under way, and their outcome is unknown.
//
// The returned context ends when parent does, or when stop is called. Nothing more is then sent.
// Calls that are waiting fail at once, with [ErrNotSent] unless an earlier attempt may have taken
// effect. Requests that have already left get period to finish, and their calls return the result.
//
// The same holds for contexts derived from it, unless they end for a reason of their own. Call stop
// when you are done with the context, as for [context.WithCancel].
func Graceful(parent context.Context, period time.Duration) (ctx context.Context, stop context.CancelFunc) {
	return roundtrip.WithGrace(parent, period)
}
