package card

import (
	"context"
	"time"
)

const (
	// closeTimeout is how long Close waits for a request that is under way, and for a failure
	// function that is running.
	closeTimeout = time.Second

	// unwindLimit is how long Close waits for a call that it has cancelled. Such a call returns at
	// once, unless a hook or a transport of the user's holds it up.
	unwindLimit = 200 * time.Millisecond
)

// Loop is the goroutine that sends for a live card.
type Loop struct {
	stop   context.CancelFunc // ends the loop after its present call
	cancel context.CancelFunc // cancels that call
	done   chan struct{}      // closed when the goroutine has ended
}

// StartLoop runs sender on a new goroutine, and gives its failures to failures.
func StartLoop(sender *Sender, failures *Reporter) *Loop {
	callCtx, cancel := context.WithCancel(context.Background())
	loopCtx, stop := context.WithCancel(callCtx)
	loop := &Loop{stop: stop, cancel: cancel, done: make(chan struct{})}

	go func() {
		defer close(loop.done)
		sender.keepCurrent(loopCtx, callCtx, failures.Report)
	}()
	return loop
}

// End stops the loop. A request that is under way gets a moment to finish, since it may save Close one.
func (l *Loop) End(ctx context.Context) {
	l.stop()
	awaitSignal(ctx, l.done, atMostHalfOfDeadline(ctx, closeTimeout))

	l.cancel()
	awaitSignal(context.WithoutCancel(ctx), l.done, unwindLimit)
}
