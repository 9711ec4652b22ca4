// Package grace lets a context end waits at once, and requests a little later. The
// cause of its end says so, which contexts derived from it inherit.
package grace

import (
	"context"
	"errors"
	"time"
)

type cause struct {
	error
	period time.Duration
}

func (c *cause) Unwrap() error { return c.error }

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

// With returns a context that ends with parent or by the function, and grants period.
func With(parent context.Context, period time.Duration) (context.Context, context.CancelFunc) {
	ctx, release := context.WithoutCancel(parent), context.CancelFunc(func() {})
	deadline, limited := parent.Deadline()
	if limited {
		ctx, release = context.WithDeadlineCause(ctx, deadline, &cause{context.DeadlineExceeded, period})
	}
	ctx, cancel := context.WithCancelCause(ctx)
	follow := func() {
		if limited && !time.Now().Before(deadline) {
			<-ctx.Done() // it has the same deadline
		}
		cancel(&cause{context.Cause(parent), period})
	}
	unfollow := context.AfterFunc(parent, follow)
	return &graceful{ctx, parent, follow}, func() {
		unfollow()
		cancel(&cause{context.Canceled, period})
		release()
	}
}

// Request returns the context for one request. It ends after timeout, or when ctx has
// ended and any grace is over.
func Request(ctx context.Context, timeout time.Duration) (context.Context, context.CancelFunc) {
	if ctx.Done() == nil {
		return context.WithTimeout(ctx, timeout)
	}
	request, cancel := context.WithTimeout(context.WithoutCancel(ctx), timeout)
	unfollow := context.AfterFunc(ctx, func() {
		defer cancel()
		if c := new(cause); errors.As(context.Cause(ctx), &c) {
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
