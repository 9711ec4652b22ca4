// Package alert tells a subscriber once when a condition begins, and once when it clears.
package alert

import (
	"context"
	"sync"

	"github.com/linkharbor/linkharbor/internal/wire"
)

// Change is a condition that began or cleared.
type Change struct {
	Kind   Kind
	Active bool
	State  State
}

// Watch is what one subscriber has been told. It is safe for concurrent use.
type Watch struct {
	Deliver func(context.Context, Change)

	mu         sync.Mutex
	conditions conditions
	pending    []Change
	delivering bool
}

// Check judges a reply's figures, and delivers what has changed unless another
// goroutine is doing so. state is read under the lock, which keeps changes in order.
func (w *Watch) Check(ctx context.Context, onReply wire.Figures, state func() State, t Thresholds, stopped func() bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.pending = append(w.pending, w.conditions.judge(onReply, state(), t)...); w.delivering {
		return
	}
	w.delivering = true
	defer func() { w.delivering = false }()
	for len(w.pending) > 0 && !stopped() {
		change := w.pending[0]
		w.pending = w.pending[1:]
		w.deliverUnlocked(ctx, change)
	}
}

func (w *Watch) deliverUnlocked(ctx context.Context, change Change) {
	w.mu.Unlock()
	defer w.mu.Lock() // also on a panic
	w.Deliver(ctx, change)
}
