package card

import (
	"bytes"
	"encoding/json"
	"slices"
	"sync"
	"time"
)

// Order sees to it that the state which was given last is the one that stays on the page.
// An ingest client has one, which all its calls and live cards use.
//
// It is safe for concurrent use, and the zero value is ready.
type Order struct {
	mu      sync.Mutex
	record  Record
	flights flights

	// changed is closed at the next change to the record or the flights. It is nil if nobody watches.
	changed chan struct{}
}

// GiveBySend makes state the newest, and returns its number.
func (o *Order) GiveBySend(state json.RawMessage) uint64 {
	o.mu.Lock()
	defer o.mu.Unlock()

	o.replaceNewest(State{JSON: state, BySend: true})
	return o.record.Newest.Number
}

// GiveBySet makes state the newest, unless it is equal to the newest.
func (o *Order) GiveBySet(state json.RawMessage) {
	o.mu.Lock()
	defer o.mu.Unlock()

	if !bytes.Equal(state, o.record.Newest.JSON) {
		o.replaceNewest(State{JSON: state})
	}
}

// replaceNewest gives state the next number, and makes it the newest. o.mu must be held.
func (o *Order) replaceNewest(state State) {
	if o.record.IsCurrent() {
		o.record.BehindSince = time.Now()
	}

	state.Number = o.record.Newest.Number + 1
	o.record.Newest = state

	o.cancelWhenOverdue()
	o.announceChange()
}

// NoteLanding records that the server has accepted the state with that number.
func (o *Order) NoteLanding(number uint64, reply Reply) {
	o.mu.Lock()
	defer o.mu.Unlock()

	// A duplicate tells of an earlier request, and a newer state may have landed since. Any other
	// reply counts even for an older state: a request that was given up on may have arrived last.
	if reply.Duplicate && number < o.record.Landed.Number {
		return
	}

	now := time.Now()
	o.record.Landed = Landing{Serial: o.record.Landed.Serial + 1, Number: number, At: now, Reply: reply}
	o.record.BehindSince = now
	o.record.Refusal = nil
	o.announceChange()
}

// NoteRefusal records that the server has refused a live card's call.
func (o *Order) NoteRefusal(err error) {
	o.mu.Lock()
	defer o.mu.Unlock()

	o.record.Refusal = err
}

// Read returns a copy of the record.
func (o *Order) Read() Record {
	o.mu.Lock()
	defer o.mu.Unlock()

	return o.record
}

// Watch returns a copy of the record, and a channel that is closed when that may be out of date.
func (o *Order) Watch() (Record, <-chan struct{}) {
	o.mu.Lock()
	defer o.mu.Unlock()

	return o.record, o.nextChange()
}

// nextChange returns a channel that is closed at the next change. o.mu must be held.
func (o *Order) nextChange() <-chan struct{} {
	if o.changed == nil {
		o.changed = make(chan struct{})
	}
	return o.changed
}

// announceChange wakes all who watch. o.mu must be held.
func (o *Order) announceChange() {
	if o.changed != nil {
		close(o.changed)
		o.changed = nil
	}
}

// cancelWhenOverdue has each request that is under way cancelled at the end of its leeway, because
// a newer state has been given. Its call then tries again with that state. o.mu must be held.
func (o *Order) cancelWhenOverdue() {
	for _, f := range o.flights.underWay {
		if f.overdue != nil {
			continue
		}

		f.overdue = time.AfterFunc(time.Until(f.leewayEnds()), func() {
			o.mu.Lock()
			defer o.mu.Unlock()

			o.cancelFlight(f)
		})
	}
}

// cancelFlight cancels f's request, if that is still under way. Nobody waits for the request to return,
// since a transport of the user's may be slow to do that. o.mu must be held.
func (o *Order) cancelFlight(f *Flight) {
	if !slices.Contains(o.flights.underWay, f) {
		return
	}

	allowed := min(time.Since(f.began), f.leeway)
	o.flights.leeway = max(o.flights.leeway, 2*allowed)

	f.cancel()
	o.removeFlight(f)
}

// removeFlight takes f out of the requests that are under way, if it is among them. o.mu must be held.
func (o *Order) removeFlight(f *Flight) {
	if f.overdue != nil {
		f.overdue.Stop()
	}

	o.flights.underWay = slices.DeleteFunc(o.flights.underWay, func(other *Flight) bool { return other == f })
	o.announceChange()
}
