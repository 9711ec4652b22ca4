package linkharbor

import (
	"encoding/json"
	"errors"
	"fmt"

	"github.com/linkharbor/linkharbor/internal/call"
	"github.com/linkharbor/linkharbor/internal/card"
	"github.com/linkharbor/linkharbor/internal/roundtrip"
)

// IngestReply is the server's answer to an [Event].
type IngestReply struct {
	// OK says that the server accepted the event. It is true in every reply that Send returns.
	OK bool `json:"ok"`

	// EventID is the server's own number for the event. It is not the ID of the [Event].
	EventID ID `json:"event_id"`

	// Duplicate says that the server had seen the event's ID before, and changed nothing. That
	// may have been an earlier attempt of the same call.
	Duplicate bool `json:"duplicate"`

	// EventType is the event's name, as the server recorded it.
	EventType string `json:"event_type"`

	// Superseded says that a newer state took the place of this event's own. If the event had only
	// a state and was not sent, EventID and EventType are those of the event that delivered the
	// newer one. The client sets it, and not the server.
	Superseded bool `json:"-"`
}

// ingestReplyDecoder is an IngestReply as a call.Decoder.
type ingestReplyDecoder IngestReply

func (r *ingestReplyDecoder) DecodeReply(reply *roundtrip.Reply) error {
	if err := json.Unmarshal(reply.Body, (*IngestReply)(r)); err != nil {
		return err
	}
	if !r.OK {
		return call.ErrNotAccepted
	}
	return nil
}

// readIngestReply reads a 2xx for card.Order, which keeps track of the state that is on the page.
func readIngestReply(reply *roundtrip.Reply) (card.Reply, error) {
	var r ingestReplyDecoder
	err := r.DecodeReply(reply)
	return card.Reply{EventID: string(r.EventID), EventType: r.EventType, Duplicate: r.Duplicate}, err
}

// EventID returns the id of the event whose [IngestClient.Send] failed with [ErrOutcomeUnknown].
// Send the event again with that ID, and it takes effect only once. For any other error, EventID
// reports false.
func EventID(err error) (string, bool) {
	var eventErr *eventError
	if !errors.As(err, &eventErr) {
		return "", false
	}
	return eventErr.id, true
}

// eventError adds the event's id to the error of a Send, for EventID to find.
type eventError struct {
	err error
	id  string
}

func (e *eventError) Error() string {
	return fmt.Sprintf("%v (event id %q)", e.err, e.id)
}

func (e *eventError) Unwrap() error {
	return e.err
}
