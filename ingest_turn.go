package linkharbor

import (
	"context"
	"errors"
	"slices"
	"time"
)

// A request with a state gets some time to finish before a newer state cancels it. If it were
// cancelled at once, it might still reach the server after the newer one. That time is its patience.
//
// On a link that is slower than the patience, a steady flow of new states would cancel every request.
// So the patience is twice as long as the last request took, or was allowed to take, within these limits.
const (
	minPatience = time.Second
	maxPatience = 32 * time.Second
)

// errNothingToSend ends the call of an event that has only a state, once another request has done
// its work. IngestClient.deliver turns that into a success.
var errNothingToSend = errors.New("linkharbor: another request has delivered the state")

// turns is the part of a stateOrder that says which requests may be under way together: only those
// that carry the same state.
type turns struct {
	underWay []*turn
	waiting  []*eventState
	patience time.Duration // zero stands for minPatience
}

// turn is one request with a state that is under way.
type turn struct {
	state    givenState // the state that the request carries
	began    time.Time
	patience time.Duration
	cancel   context.CancelFunc

	// overdue cancels the request at the end of its patience. It is nil until a newer state is given.
	overdue *time.Timer
}

func (t *turn) patienceEnds() time.Time {
	return t.began.Add(t.patience)
}

// awaitTurn waits until a request of event may leave. A newer state may call cancel to end that
// request. The caller must call endTurn afterwards.
//
// The error is errNothingToSend, or that of ctx.
func (o *stateOrder) awaitTurn(ctx context.Context, event *eventState, cancel context.CancelFunc) (*turn, error) {
	waitEnds := time.Now().Add(atMostHalfOfDeadline(ctx, maxPatience))

	o.mu.Lock()
	defer o.mu.Unlock()

	o.turns.waiting = append(o.turns.waiting, event)
	defer o.stopWaiting(event)

	for ctx.Err() == nil {
		if event.isSettledBy(o.record.landed) {
			return nil, errNothingToSend
		}

		wait := min(o.waitFor(event), time.Until(waitEnds))
		if wait <= 0 {
			return o.beginTurn(cancel), nil
		}

		changed := o.nextChange()
		o.mu.Unlock()
		awaitSignal(ctx, changed, wait)
		o.mu.Lock()
	}
	return nil, ctx.Err()
}

// waitFor returns how long a request of event should wait if nothing changes. o.mu must be held.
func (o *stateOrder) waitFor(event *eventState) time.Duration {
	// An event that has only a state lets others go first, since they will probably do its work.
	if event.hasOnlyState {
		for _, other := range o.turns.waiting {
			goesFirst := !other.hasOnlyState || other.number > event.number
			if goesFirst {
				return maxPatience
			}
		}
	}

	var wait time.Duration
	for _, t := range o.turns.underWay {
		isOutdated := t.state.number < o.record.newest.number
		if isOutdated || event.hasOnlyState {
			wait = max(wait, time.Until(t.patienceEnds()))
		}
	}
	return wait
}

// stopWaiting takes event out of those that wait. o.mu must be held.
func (o *stateOrder) stopWaiting(event *eventState) {
	o.turns.waiting = slices.DeleteFunc(o.turns.waiting, func(other *eventState) bool { return other == event })
	o.announceChange()
}

// beginTurn cancels the requests that carry an older state, and begins a turn with the newest.
// o.mu must be held.
func (o *stateOrder) beginTurn(cancel context.CancelFunc) *turn {
	for _, t := range slices.Clone(o.turns.underWay) {
		if t.state.number < o.record.newest.number {
			o.cancelTurn(t)
		}
	}

	mine := &turn{
		state:    o.record.newest,
		began:    time.Now(),
		patience: min(max(o.turns.patience, minPatience), maxPatience),
		cancel:   cancel,
	}
	o.turns.underWay = append(o.turns.underWay, mine)
	return mine
}

// endTurn records that t's request has ended. answered says that the server answered it.
func (o *stateOrder) endTurn(t *turn, answered bool) {
	o.mu.Lock()
	defer o.mu.Unlock()

	if answered {
		o.turns.patience = 2 * time.Since(t.began)
	}
	o.removeTurn(t)
}

// cancelWhenOverdue has each request that is under way cancelled at the end of its patience, because
// a newer state has been given. Its call then tries again with that state. o.mu must be held.
func (o *stateOrder) cancelWhenOverdue() {
	for _, t := range o.turns.underWay {
		if t.overdue != nil {
			continue
		}

		t.overdue = time.AfterFunc(time.Until(t.patienceEnds()), func() {
			o.mu.Lock()
			defer o.mu.Unlock()

			o.cancelTurn(t)
		})
	}
}

// cancelTurn cancels t's request, if that is still under way. Nobody waits for the request to return,
// since a transport of the user's may be slow to do that. o.mu must be held.
func (o *stateOrder) cancelTurn(t *turn) {
	if !slices.Contains(o.turns.underWay, t) {
		return
	}

	allowed := min(time.Since(t.began), t.patience)
	o.turns.patience = max(o.turns.patience, 2*allowed)

	t.cancel()
	o.removeTurn(t)
}

// removeTurn takes t out of the requests that are under way, if it is among them. o.mu must be held.
func (o *stateOrder) removeTurn(t *turn) {
	if t.overdue != nil {
		t.overdue.Stop()
	}

	o.turns.underWay = slices.DeleteFunc(o.turns.underWay, func(other *turn) bool { return other == t })
	o.announceChange()
}

// atMostHalfOfDeadline shortens wait so that a call keeps half of its time for its own request.
func atMostHalfOfDeadline(ctx context.Context, wait time.Duration) time.Duration {
	deadline, hasDeadline := ctx.Deadline()
	if !hasDeadline {
		return wait
	}
	return min(wait, time.Until(deadline)/2)
}

// awaitSignal waits until signal is closed, limit has gone by or ctx has ended.
func awaitSignal(ctx context.Context, signal <-chan struct{}, limit time.Duration) {
	select {
	case <-signal:
	case <-time.After(limit):
	case <-ctx.Done():
	}
}
