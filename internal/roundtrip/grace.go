package roundtrip

import (
	"context"
	"errors"
	"time"
)

type graceCause struct {
	error
	period time.Duration
}

func (c *graceCause) Unwrap() error { return c.error }

type graceful struct {
	context.Context
	parent context.Context
	follow func()
}

// Err follows the parent at once, where Done takes a goroutine's time.
func (g *graceful) Err() error {
	if g.parent.Err() != nil {
		g.follow()
	}
	return g.Context.Err()
}

// WithGrace returns a context that ends with parent or by the function, and grants period.
func WithGrace(parent context.Context, period time.Duration) (context.Context, context.CancelFunc) {
	ctx, release := context.WithoutCancel(parent), context.CancelFunc(func() {})
	deadline, limited := parent.Deadline()
	if limited {
		ctx, release = context.WithDeadlineCause(ctx, deadline, &graceCause{context.DeadlineExceeded, period})
	}
	ctx, cancel := context.WithCancelCause(ctx)
	follow := func() {
		if limited && !time.Now().Before(deadline) {
			<-ctx.Done() // it has the same deadline
		}
		cancel(&graceCause{context.Cause(parent), period})
	}
	unfollow := context.AfterFunc(parent, follow)
	return &graceful{ctx, parent, follow}, func() {
		unfollow()
		cancel(&graceCause{context.Canceled, period})
		release()
	}
}

// requestContext returns the context for one request. It ends after timeout, or when ctx has
// ended and any grace is over.
func requestContext(ctx context.Context, timeout time.Duration) (context.Context, context.CancelFunc) {
	if ctx.Done() == nil {
		return context.WithTimeout(ctx, timeout)
	}
	request, cancel := context.WithTimeout(context.WithoutCancel(ctx), timeout)
	unfollow := context.AfterFunc(ctx, func() {
		defer cancel()
		if c := new(graceCause); errors.As(context.Cause(ctx), &c) {
			select {
			case <-time.After(c.period):
			case <-request.Done():
			}
		}
	})
	return request, func() {
		unfollow()
		cancel()
	}
}
