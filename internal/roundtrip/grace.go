package roundtrip

import (
	"context"
	"errors"
	"time"
)

// WithGrace returns a context that ends when parent does, or when stop is called. A request
// that [Sender.Send] has in flight under it is not cut off then, but gets period to finish.
// That way a program can stop without leaving a write whose outcome is unknown.
//
// The period is carried in the cause of the context's end. Contexts that are derived from this
// one inherit that cause, and so give the same grace, unless they end for a reason of their own.
func WithGrace(parent context.Context, period time.Duration) (ctx context.Context, stop context.CancelFunc) {
	// An ordinary child would end with parent's cause, which holds no period. So the context is
	// cut loose from parent, and is then given parent's deadline and made to follow its end.
	ctx = context.WithoutCancel(parent)
	ctx = context.WithValue(ctx, graceKey{}, period)

	releaseDeadline := func() {}
	if deadline, ok := parent.Deadline(); ok {
		cause := &graceCause{error: context.DeadlineExceeded, period: period}
		ctx, releaseDeadline = context.WithDeadlineCause(ctx, deadline, cause)
	}

	ctx, cancel := context.WithCancelCause(ctx)
	graceful := &graceContext{Context: ctx, cancel: cancel, parent: parent, period: period}
	stopFollowing := context.AfterFunc(parent, graceful.endWithParent)

	stop = func() {
		stopFollowing()
		cancel(&graceCause{error: context.Canceled, period: period})
		releaseDeadline()
	}
	return graceful, stop
}

type graceKey struct{}

// PromisedGrace returns the period of the [WithGrace] that ctx derives from, before ctx has ended. It
// reports false if there is none.
func PromisedGrace(ctx context.Context) (time.Duration, bool) {
	period, isGraceful := ctx.Value(graceKey{}).(time.Duration)
	return period, isGraceful
}

// graceCause is the cause with which a context from WithGrace ends. It wraps the real cause.
type graceCause struct {
	error
	period time.Duration
}

func (c *graceCause) Unwrap() error {
	return c.error
}

// graceContext is the context that WithGrace returns.
type graceContext struct {
	context.Context

	// cancel ends the embedded Context.
	cancel context.CancelCauseFunc

	parent context.Context
	period time.Duration
}

// Err first ends g if its parent has ended. The goroutine that follows the parent may not have
// run yet, and no new request must be sent in the meantime.
func (g *graceContext) Err() error {
	if g.parent.Err() != nil {
		g.endWithParent()
	}
	return g.Context.Err()
}

// endWithParent ends g, with the cause of its parent, which has ended.
func (g *graceContext) endWithParent() {
	// g has the same deadline as its parent. If that has come, let g's own timer end it, so
	// that its error is DeadlineExceeded and not Canceled.
	deadline, hasDeadline := g.Deadline()
	if hasDeadline && !time.Now().Before(deadline) {
		<-g.Done()
	}

	g.cancel(&graceCause{error: context.Cause(g.parent), period: g.period})
}

// requestContext returns the context for one request of a call whose context is ctx. It ends
// after timeout, or when ctx has ended and its grace, if it has any, is over.
func requestContext(ctx context.Context, timeout time.Duration) (context.Context, context.CancelFunc) {
	neverEnds := ctx.Done() == nil
	if neverEnds {
		return context.WithTimeout(ctx, timeout)
	}

	// Whether ctx gives a grace shows only when it ends, so the request cannot be its child.
	requestCtx, cancel := context.WithTimeout(context.WithoutCancel(ctx), timeout)
	stopFollowing := context.AfterFunc(ctx, func() {
		waitOutGrace(ctx, requestCtx)
		cancel()
	})

	release := func() {
		stopFollowing()
		cancel()
	}
	return requestCtx, release
}

// waitOutGrace waits until the grace of ended is over, or until the request is done. It
// returns at once if ended gives no grace.
func waitOutGrace(ended, requestCtx context.Context) {
	grace := GraceOf(ended)
	if grace == 0 {
		return
	}

	select {
	case <-time.After(grace):
	case <-requestCtx.Done():
	}
}

// GraceOf returns how long a context that has ended gives its requests to finish. That is 0 unless
// its end came from [WithGrace].
func GraceOf(ended context.Context) time.Duration {
	var grace *graceCause
	if !errors.As(context.Cause(ended), &grace) {
		return 0
	}
	return grace.period
}
