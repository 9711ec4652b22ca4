package linkharbor

import (
	"errors"

	"github.com/linkharbor/linkharbor/internal/ingestbody"
)

// heartbeatName is the name of the event that sends an unchanged state again. Push rules match on the
// name, so it is not the one that a change has.
const heartbeatName = "heartbeat"

// eventState is what the supersede stage needs to know of an ingest event that has a state, across
// the event's attempts.
type eventState struct {
	// number is that of the event's own state; see stateOrder.
	number uint64

	// fields holds the rest of the event's body.
	fields *ingestbody.Fields

	// hasOnlyState says that the event need not be sent if another request delivers the state.
	hasOnlyState bool

	// isLive says that the event is a LiveCard's. landingsBefore is then the serial of the last
	// landing before the event was made, since a heartbeat's state has landed already.
	isLive         bool
	landingsBefore uint64

	// isHeartbeat says that the event's own state was on the page when the event was made.
	isHeartbeat bool

	// These are about the attempts so far. An attempt that carried no state counts as number 0.
	hasLeft       bool
	oldestCarried uint64
	lastCarried   uint64
}

// bodyWith returns the event's body with state in it, and records that an attempt carries it.
//
// An event that is near the size limit may have room for its own state, but not for a newer one.
// It then goes with none, because it may still fire push rules.
func (e *eventState) bodyWith(state givenState) ([]byte, error) {
	// A heartbeat that carries a newer state has become a change, and is not named a heartbeat.
	fields := e.fields
	if e.isHeartbeat && state.number == e.number {
		fields = fields.With("event", heartbeatName)
	}

	body, err := encodeEvent(fields, state.json)
	if errors.Is(err, ErrTooLarge) {
		e.noteCarried(0)
		return encodeWithoutState(e.fields)
	}
	if err != nil {
		return nil, err
	}

	e.noteCarried(state.number)
	return body, nil
}

func (e *eventState) noteCarried(number uint64) {
	if !e.hasLeft || number < e.oldestCarried {
		e.oldestCarried = number
	}
	e.hasLeft = true
	e.lastCarried = number
}

// landedNumber returns the number of the state that reply shows to have landed, or 0 if it shows
// none. idIsRandom says that no other event can have had this event's id.
func (e *eventState) landedNumber(reply IngestReply, idIsRandom bool) uint64 {
	if !reply.Duplicate {
		return e.lastCarried
	}

	// This attempt changed nothing. An earlier one landed, and it is not known which.
	if idIsRandom {
		return e.oldestCarried
	}

	// The server may know the id from another call, which had any state or none.
	return 0
}

// isSettledBy reports whether landed leaves nothing for the event to do.
func (e *eventState) isSettledBy(landed landing) bool {
	if !e.hasOnlyState || landed.number < e.number {
		return false
	}
	if landed.number > e.number {
		return true
	}
	if e.isLive {
		return landed.serial > e.landingsBefore
	}

	// Another call carried this very state. Its event stands for this one only if it has the same
	// name, since a push rule may be waiting for that name.
	return landed.reply.EventType == defaultEventName
}
