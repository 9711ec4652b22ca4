package linkharbor

import (
	"context"
	"time"

	"github.com/linkharbor/linkharbor/internal/roundtrip"
)

// Graceful returns a context for stopping without a write of unknown outcome. It ends
// when parent does, or when stop is called. Calls that are waiting then fail at once,
// with [ErrNotSent], and nothing more is sent; requests that have left get period to
// finish, and return their result.
//
// That holds for contexts derived from it too, unless they end for a reason of their
// own. Call stop when done, as for context.WithCancel.
func Graceful(parent context.Context, period time.Duration) (ctx context.Context, stop context.CancelFunc) {
	return roundtrip.WithGrace(parent, period)
}
