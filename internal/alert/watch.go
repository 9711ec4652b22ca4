// Package alert tells a subscriber once when a condition begins, and once when it clears. A
// condition is something like a quota that is running low, or an outage; [Kind] lists them.
//
// Each subscriber has a [Watch], which remembers what it has been told. After every attempt, the
// call runs [Watch.Check], and that delivers whatever has changed. The package starts no goroutine,
// so a subscriber runs on the goroutine of some call.
package alert

import (
	"context"
	"sync"

	"github.com/linkharbor/linkharbor/internal/wire"
)

// Watch holds what one subscriber has been told. It is safe for concurrent use.
type Watch struct {
	// Deliver is the subscriber. It is given changes one at a time, and in order. No lock is held
	// while it runs, so it may make calls itself.
	Deliver func(context.Context, Change)

	// mu guards the fields below.
	mu sync.Mutex

	conditions conditions

	// pending holds the changes that have yet to be delivered, oldest first.
	pending []Change

	// delivering says that some goroutine is working through pending.
	delivering bool
}

// Check works out which conditions have changed after an attempt, records that, and delivers the
// changes. If another goroutine is delivering already, Check leaves them to it and returns.
//
// onReply holds the quota headers of the attempt's reply, and is zero if there was none. state gives what the
// client knows. Delivery ends once stopped reports that the subscriber has left.
func (w *Watch) Check(
	ctx context.Context,
	onReply wire.QuotaHeaders,
	state func() State,
	t Thresholds,
	stopped func() bool,
) {
	w.mu.Lock()
	defer w.mu.Unlock()

	// The state is read under the lock, so that an older one is never applied after a newer one.
	changes := w.conditions.update(onReply, state(), t)
	w.pending = append(w.pending, changes...)

	if !w.delivering {
		w.deliverPending(ctx, stopped)
	}
}

// deliverPending delivers changes until none are left, including those that other goroutines add
// meanwhile. w.mu must be held.
func (w *Watch) deliverPending(ctx context.Context, stopped func() bool) {
	w.delivering = true
	defer func() { w.delivering = false }()

	for len(w.pending) > 0 && !stopped() {
		change := w.pending[0]
		w.pending = w.pending[1:]

		w.deliverUnlocked(ctx, change)
	}
}

// deliverUnlocked lets go of w.mu while the subscriber runs. It takes the lock again even if the
// subscriber panics, since the deferred functions of its callers need it.
func (w *Watch) deliverUnlocked(ctx context.Context, change Change) {
	w.mu.Unlock()
	defer w.mu.Lock()

	w.Deliver(ctx, change)
}
