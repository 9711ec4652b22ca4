package card

import (
	"encoding/json"
	"errors"
	"fmt"

	"github.com/linkharbor/linkharbor/internal/outcome"
)

const maxEventBytes = 64 << 10

// heartbeatName is the name of the event that sends an unchanged state again. Push rules match on the
// name, so it is not the one that a change has.
const heartbeatName = "heartbeat"

// EncodeEvent returns the request body for an event's fields and its state, which may be nil.
func EncodeEvent(fields *Fields, state json.RawMessage) ([]byte, error) {
	if state != nil {
		fields = fields.With("state", state)
	}

	body, err := fields.Encode()
	if err != nil {
		return nil, fmt.Errorf("%w: %w", outcome.ErrValidation, err)
	}
	if !fields.Has("event") && state == nil {
		return nil, fmt.Errorf("%w: event or state must be given", outcome.ErrValidation)
	}
	if len(body) > maxEventBytes {
		return nil, fmt.Errorf("%w: data makes the body %d bytes, and the limit is 64 KB", outcome.ErrTooLarge, len(body))
	}
	return body, nil
}

// encodeWithoutState returns the request body for an event that has lost its state. Such an event
// needs a name, so if it has none it gets the one that the server would have given it.
func encodeWithoutState(fields *Fields) ([]byte, error) {
	if !fields.Has("event") {
		fields = fields.With("event", DefaultEventName)
	}
	return fields.Encode()
}

// BodyWith returns the event's body with state in it, and records that an attempt carries it.
//
// An event that is near the size limit may have room for its own state, but not for a newer one.
// It then goes with none, because it may still fire push rules.
func (e *Event) BodyWith(state State) ([]byte, error) {
	// A heartbeat that carries a newer state has become a change, and is not named a heartbeat.
	fields := e.Fields
	if e.IsHeartbeat && state.Number == e.Number {
		fields = fields.With("event", heartbeatName)
	}

	body, err := EncodeEvent(fields, state.JSON)
	if errors.Is(err, outcome.ErrTooLarge) {
		e.NoteCarried(0)
		return encodeWithoutState(e.Fields)
	}
	if err != nil {
		return nil, err
	}

	e.NoteCarried(state.Number)
	return body, nil
}
