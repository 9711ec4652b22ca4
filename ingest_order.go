package linkharbor

import (
	"context"
	"sync"
	"time"
)

// statePatience is how long a request with a state gets to finish before a newer one cancels it.
// If it were cancelled at once, it might still reach the server after the newer one.
const statePatience = time.Second

// stateOrder keeps an old ingest state from reaching the server after a newer one.
//
// Each state gets a number when Send is called. Only one request with a state is under way at a
// time, and a state is not sent once one with a higher number has asked to be. A request that hangs
// holds up a newer one for statePatience at most, and is then cancelled.
//
// It is safe for concurrent use, and the zero value is ready.
type stateOrder struct {
	mu       sync.Mutex
	issued   uint64     // the highest number given out
	newest   uint64     // the highest number that has asked to be sent
	underWay *stateSend // nil if no request with a state is under way
}

// eventState is what the supersede stage needs to know of an ingest event that has a State.
type eventState struct {
	number      uint64 // from stateOrder; a newer state has a higher number
	bodyWithout []byte // the event's body without the state
	superseded  bool   // the supersede stage has switched to bodyWithout
}

// stateSend is one request with a state.
type stateSend struct {
	began  time.Time
	cancel context.CancelFunc
	done   chan struct{} // closed when the request has ended
}

// takeNumber gives out the number for a new state.
func (o *stateOrder) takeNumber() uint64 {
	o.mu.Lock()
	defer o.mu.Unlock()

	o.issued++
	return o.issued
}

// sendInTurn calls send once no older state is under way, with a context that a newer state may
// cancel. It reports false, and does not call send, if the state is outdated or ctx ends first.
func (o *stateOrder) sendInTurn(ctx context.Context, number uint64, send func(context.Context)) bool {
	sendCtx, cancel := context.WithCancel(ctx)
	defer cancel()

	mine := &stateSend{cancel: cancel, done: make(chan struct{})}
	hasTurn := o.awaitTurn(ctx, number, mine)
	if !hasTurn {
		return false
	}
	defer o.endTurn(mine)
	defer close(mine.done)

	send(sendCtx)
	return true
}

// awaitTurn waits until it can make mine the request that is under way. It reports false if the
// state is outdated or ctx ends first.
func (o *stateOrder) awaitTurn(ctx context.Context, number uint64, mine *stateSend) bool {
	for ctx.Err() == nil {
		older, outdated := o.tryTakeTurn(number, mine)
		if outdated {
			return false
		}
		if older == nil {
			return true
		}

		if err := older.awaitOrCancel(ctx); err != nil {
			return false
		}
		o.endTurn(older)
	}
	return false
}

// tryTakeTurn records that a state has asked to be sent, which outdates all older ones. It makes
// mine the request that is under way, unless it returns an older request to wait for, or outdated.
func (o *stateOrder) tryTakeTurn(number uint64, mine *stateSend) (older *stateSend, outdated bool) {
	o.mu.Lock()
	defer o.mu.Unlock()

	if number < o.newest {
		return nil, true
	}
	o.newest = number

	if o.underWay != nil {
		return o.underWay, false
	}

	mine.began = time.Now()
	o.underWay = mine
	return nil, false
}

// endTurn records that s is no longer under way. Both s's own call and a call that waited for it
// do this, so by the second time another request may have the turn.
func (o *stateOrder) endTurn(s *stateSend) {
	o.mu.Lock()
	defer o.mu.Unlock()

	if o.underWay == s {
		o.underWay = nil
	}
}

// awaitOrCancel waits for s to end, and cancels it if it takes too long. ctx is the context of the
// call that waits, and the only error is that context's.
func (s *stateSend) awaitOrCancel(ctx context.Context) error {
	wait := statePatience - time.Since(s.began)

	// The call that waits keeps half of its time for its own request.
	if deadline, ok := ctx.Deadline(); ok {
		wait = min(wait, time.Until(deadline)/2)
	}

	select {
	case <-s.done:
		return nil
	case <-time.After(wait):
		s.cancel()
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
