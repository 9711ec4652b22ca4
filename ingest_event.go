package linkharbor

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/linkharbor/linkharbor/internal/card"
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

// hasOnlyState reports whether e has a state, and nothing else that a push rule could use.
func (e Event) hasOnlyState() bool {
	hasName := strings.TrimSpace(e.Name) != ""
	return e.hasState() && !hasName && len(e.Data) == 0
}

// fields returns all of e's body but the state. It shares no memory with e.
func (e Event) fields() *card.Fields {
	fields := card.NewFields("")
	fields.Exact("event", e.Name, 80)
	fields.Exact("event_id", e.ID, 255)
	if len(e.Data) > 0 {
		fields.Nest("data", card.Data(e.Data))
	}
	return fields
}

// encodeCard returns c as JSON. Equal cards give equal bytes.
func encodeCard(c Card) (json.RawMessage, error) {
	state, err := c.fields().Encode()
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrValidation, err)
	}
	return state, nil
}
