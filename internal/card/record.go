package card

import (
	"encoding/json"
	"time"
)

// Record says what the page should show, and what it is known to show.
type Record struct {
	Newest State
	Landed Landing

	// BehindSince is when the page last fell behind the newest state, or came closer to it.
	BehindSince time.Time

	// Refusal is nil, unless the server has refused a live card's call since the last landing.
	Refusal error
}

// State is a state that was given to the client.
type State struct {
	Number uint64 // from 1; a newer state has a higher number
	JSON   json.RawMessage
	BySend bool // it came with a call that tries to deliver it, and not from Set
}

// Landing is the server's acceptance of a state. It is zero until there has been one.
type Landing struct {
	Serial uint64 // counts landings, since a heartbeat lands the same state again
	Number uint64 // the number of the state
	At     time.Time
	Reply  Reply
}

// IsCurrent reports whether the page is known to show the newest state.
func (r Record) IsCurrent() bool {
	return r.Landed.Number == r.Newest.Number
}

// Reply is what the server said when it accepted an event.
type Reply struct {
	EventID   string
	EventType string
	Duplicate bool // the server had seen the event's id, and changed nothing
}
