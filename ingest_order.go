package linkharbor

import (
	"bytes"
	"encoding/json"
	"sync"
	"time"
)

// stateOrder sees to it that the state which was given last is the one that stays on the page.
// An ingest client has one, which all its calls and live cards use.
//
// Each state gets a number when it is given, by Send or by Set. There are two rules:
//
//   - A request leaves with the newest state, whichever state its own call was given. So a call
//     that was delayed cannot bring back an old one, and it does not matter which call gets through.
//   - A request does not leave while one with an older state is under way, since that one might
//     arrive after it. ingest_turn.go has this rule.
//
// This file keeps the record of what was given and of what has landed.
//
// It is safe for concurrent use, and the zero value is ready.
type stateOrder struct {
	mu     sync.Mutex
	record stateRecord
	turns  turns

	// changed is closed at the next change to the record or the turns. It is nil if nobody watches.
	changed chan struct{}
}

// stateRecord says what the page should show, and what it is known to show.
type stateRecord struct {
	newest givenState
	landed landing

	// behindSince is when the page last fell behind the newest state, or came closer to it.
	behindSince time.Time
}

// givenState is a state that was given to the client.
type givenState struct {
	number uint64 // from 1; a newer state has a higher number
	json   json.RawMessage
	bySend bool // it came with a call that tries to deliver it, and not from Set
}

// landing is the server's acceptance of a state. It is zero until there has been one.
type landing struct {
	serial uint64 // counts landings, since a heartbeat lands the same state again
	number uint64 // the number of the state
	at     time.Time
	reply  IngestReply
}

// isCurrent reports whether the page is known to show the newest state.
func (r stateRecord) isCurrent() bool {
	return r.landed.number == r.newest.number
}

// giveBySend makes state the newest, and returns its number.
func (o *stateOrder) giveBySend(state json.RawMessage) uint64 {
	o.mu.Lock()
	defer o.mu.Unlock()

	o.replaceNewest(givenState{json: state, bySend: true})
	return o.record.newest.number
}

// giveBySet makes state the newest, unless it is equal to the newest.
func (o *stateOrder) giveBySet(state json.RawMessage) {
	o.mu.Lock()
	defer o.mu.Unlock()

	if !bytes.Equal(state, o.record.newest.json) {
		o.replaceNewest(givenState{json: state})
	}
}

// replaceNewest gives state the next number, and makes it the newest. o.mu must be held.
func (o *stateOrder) replaceNewest(state givenState) {
	if o.record.isCurrent() {
		o.record.behindSince = time.Now()
	}

	state.number = o.record.newest.number + 1
	o.record.newest = state

	o.cancelWhenOverdue()
	o.announceChange()
}

// noteLanding records that the server has accepted the state with that number.
func (o *stateOrder) noteLanding(number uint64, reply IngestReply) {
	o.mu.Lock()
	defer o.mu.Unlock()

	// A duplicate tells of an earlier request, and a newer state may have landed since. Any other
	// reply counts even for an older state: a request that was given up on may have arrived last.
	if reply.Duplicate && number < o.record.landed.number {
		return
	}

	now := time.Now()
	o.record.landed = landing{serial: o.record.landed.serial + 1, number: number, at: now, reply: reply}
	o.record.behindSince = now
	o.announceChange()
}

// read returns a copy of the record.
func (o *stateOrder) read() stateRecord {
	o.mu.Lock()
	defer o.mu.Unlock()

	return o.record
}

// watch returns a copy of the record, and a channel that is closed when that may be out of date.
func (o *stateOrder) watch() (stateRecord, <-chan struct{}) {
	o.mu.Lock()
	defer o.mu.Unlock()

	return o.record, o.nextChange()
}

// nextChange returns a channel that is closed at the next change. o.mu must be held.
func (o *stateOrder) nextChange() <-chan struct{} {
	if o.changed == nil {
		o.changed = make(chan struct{})
	}
	return o.changed
}

// announceChange wakes all who watch. o.mu must be held.
func (o *stateOrder) announceChange() {
	if o.changed != nil {
		close(o.changed)
		o.changed = nil
	}
}
