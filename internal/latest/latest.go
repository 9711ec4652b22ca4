// Package latest keeps an old state from landing on top of a newer one.
package latest

import (
	"context"
	"sync"
	"time"
)

// patience is how long a request gets to land before a newer one ends it. Ending it
// at once would let the two race on a healthy network.
const patience = time.Second

// Order is safe for concurrent use. The zero Order is ready.
type Order struct {
	mu             sync.Mutex
	issued, newest uint64
	flying         *flight
}

type flight struct {
	began time.Time
	end   context.CancelFunc
	done  chan struct{}
}

// Next numbers a state.
func (o *Order) Next() uint64 {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.issued++
	return o.issued
}

// Send calls send once no older state is under way, with a context that a newer state
// may end. It reports false, and sends nothing, if a newer one has been here or ctx ends.
func (o *Order) Send(ctx context.Context, state uint64, send func(context.Context)) bool {
	sending, end := context.WithCancel(ctx)
	defer end()
	mine := &flight{end: end, done: make(chan struct{})}
	for ctx.Err() == nil {
		older, outdated := o.takeOff(state, mine)
		if outdated {
			break
		}
		if older == nil {
			defer o.land(mine)
			defer close(mine.done)
			send(sending)
			return true
		}
		wait := patience - time.Since(older.began)
		if deadline, ok := ctx.Deadline(); ok {
			wait = min(wait, time.Until(deadline)/2)
		}
		select {
		case <-older.done:
		case <-time.After(wait):
			older.end()
		case <-ctx.Done():
			return false
		}
		o.land(older)
	}
	return false
}

func (o *Order) takeOff(state uint64, f *flight) (older *flight, outdated bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.newest = max(o.newest, state); state < o.newest || o.flying != nil {
		return o.flying, state < o.newest
	}
	o.flying, f.began = f, time.Now()
	return nil, false
}

func (o *Order) land(f *flight) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.flying == f {
		o.flying = nil
	}
}
