package card

import (
	"context"
	"slices"
	"time"
)

// AwaitFlight waits until a request of event may leave. A newer state may call cancel to end that
// request. The caller must call EndFlight afterwards.
//
// The flight is nil if event has only a state, and another request has done its work. The error is
// that of ctx.
func (o *Order) AwaitFlight(ctx context.Context, event *Event, cancel context.CancelFunc) (*Flight, error) {
	waitEnds := time.Now().Add(atMostHalfOfDeadline(ctx, maxLeeway))

	o.mu.Lock()
	defer o.mu.Unlock()

	o.flights.waiting = append(o.flights.waiting, event)
	defer o.stopWaiting(event)

	for ctx.Err() == nil {
		if event.IsSettledBy(o.record.Landed) {
			return nil, nil
		}

		wait := min(o.waitFor(event), time.Until(waitEnds))
		if wait <= 0 {
			return o.beginFlight(cancel), nil
		}

		changed := o.nextChange()
		o.mu.Unlock()
		awaitSignal(ctx, changed, wait)
		o.mu.Lock()
	}
	return nil, ctx.Err()
}

// waitFor returns how long a request of event should wait if nothing changes. o.mu must be held.
func (o *Order) waitFor(event *Event) time.Duration {
	// An event that has only a state lets others go first, since they will probably do its work.
	if event.HasOnlyState {
		for _, other := range o.flights.waiting {
			goesFirst := !other.HasOnlyState || other.Number > event.Number
			if goesFirst {
				return maxLeeway
			}
		}
	}

	var wait time.Duration
	for _, f := range o.flights.underWay {
		isOutdated := f.State.Number < o.record.Newest.Number
		if isOutdated || event.HasOnlyState {
			wait = max(wait, time.Until(f.leewayEnds()))
		}
	}
	return wait
}

// stopWaiting takes event out of those that wait. o.mu must be held.
func (o *Order) stopWaiting(event *Event) {
	o.flights.waiting = slices.DeleteFunc(o.flights.waiting, func(other *Event) bool { return other == event })
	o.announceChange()
}

// beginFlight cancels the requests that carry an older state, and begins a flight with the newest.
// o.mu must be held.
func (o *Order) beginFlight(cancel context.CancelFunc) *Flight {
	for _, f := range slices.Clone(o.flights.underWay) {
		if f.State.Number < o.record.Newest.Number {
			o.cancelFlight(f)
		}
	}

	mine := &Flight{
		State:  o.record.Newest,
		began:  time.Now(),
		leeway: min(max(o.flights.leeway, minLeeway), maxLeeway),
		cancel: cancel,
	}
	o.flights.underWay = append(o.flights.underWay, mine)
	return mine
}

// EndFlight records that f's request has ended. answered says that the server answered it.
func (o *Order) EndFlight(f *Flight, answered bool) {
	o.mu.Lock()
	defer o.mu.Unlock()

	if answered {
		o.flights.leeway = 2 * time.Since(f.began)
	}
	o.removeFlight(f)
}
