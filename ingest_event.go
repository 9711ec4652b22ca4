package linkharbor

import (
	"fmt"
	"strings"

	"github.com/linkharbor/linkharbor/internal/ingestbody"
)

const (
	maxEventBytes = 64 << 10

	// defaultEventName is the name that the server gives to an event that has only a state.
	defaultEventName = "state.updated"
)

// Event is one message for [IngestClient.Send]. It needs a Name, a State or both.
//
// The limits of its fields count characters. Text that is only displayed is cut to fit. A value
// that cutting would corrupt, or that the server would drop, is refused with [ErrValidation].
// An event that is over 64 KB as JSON is refused with [ErrTooLarge].
type Event struct {
	// Name says what happened, such as "player.joined", and fires the push rules for that name.
	// It may have up to 80 characters. If it is empty, the server uses "state.updated".
	Name string

	// ID makes a repeat harmless, because the server ignores an event whose ID it has seen.
	// It may have up to 255 characters. If it is empty, Send makes a random one; see [EventID].
	ID string

	// Data holds variables for the text of a push rule. It may have up to 40 keys, whose values are
	// scalars or lists of scalars. Text is cut at 500 characters, but a longer URL is refused.
	Data map[string]any

	// State replaces the whole card on the page. If it is nil, the card stays as it is.
	State Card
}

func (e Event) hasState() bool {
	return !isNil(e.State)
}

// encode returns the request body for e, which must have an ID.
func (e Event) encode() ([]byte, error) {
	fields := ingestbody.New("")
	fields.Exact("event", e.Name, 80)
	fields.Exact("event_id", e.ID, 255)
	if len(e.Data) > 0 {
		fields.Nest("data", ingestbody.Data(e.Data))
	}
	if e.hasState() {
		fields.Nest("state", e.State.fields())
	}

	hasName := strings.TrimSpace(e.Name) != ""
	if !hasName && !e.hasState() {
		fields.Refuse("event", "or state must be given")
	}

	body, err := fields.Encode()
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrValidation, err)
	}
	if len(body) > maxEventBytes {
		return nil, fmt.Errorf("%w: data makes the body %d bytes, and the limit is 64 KB", ErrTooLarge, len(body))
	}
	return body, nil
}

// withoutState returns a copy of e that has no state. Such an event needs a name, so if e has none
// the copy gets the one that the server would have given e.
func (e Event) withoutState() Event {
	e.State = nil

	e.Name = strings.TrimSpace(e.Name)
	if e.Name == "" {
		e.Name = defaultEventName
	}
	return e
}
