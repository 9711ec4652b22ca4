package linkharbortest

import (
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/linkharbor/linkharbor"
)

// IngestedEvent is an event that the Server accepted. Duplicates are not listed.
type IngestedEvent struct {
	Type, ID string
	Data     map[string]json.RawMessage // without nested objects, which the service drops
	State    json.RawMessage
}

type ingestLog struct {
	signingKey string
	events     []IngestedEvent
	state      json.RawMessage
}

var notInEventType = regexp.MustCompile(`[^a-z0-9._-]`)

// IngestClient returns an ingest client wired to the Server.
func (s *Server) IngestClient(opts ...linkharbor.Option) (*linkharbor.IngestClient, error) {
	return linkharbor.NewIngestClient(append([]linkharbor.Option{
		linkharbor.WithIngest(BaseURL+IngestPath, IngestSecret),
		linkharbor.WithHTTPClient(&http.Client{Transport: s.Transport()}),
	}, opts...)...)
}

// SetSigningKey makes ingest demand a signature.
func (s *Server) SetSigningKey(key string) { s.locked(func() { s.ingest.signingKey = key }) }

// IngestedEvents returns the accepted events, oldest first.
func (s *Server) IngestedEvents() (events []IngestedEvent) {
	s.locked(func() { events = slices.Clone(s.ingest.events) })
	return events
}

// IngestedState returns the card now on the page, as it was sent, or nil.
func (s *Server) IngestedState() (state json.RawMessage) {
	s.locked(func() { state = s.ingest.state })
	return state
}

func (s *Server) receiveIngest(w http.ResponseWriter, r *http.Request, body []byte) {
	mac := hmac.New(sha256.New, []byte(s.ingest.signingKey))
	mac.Write(body)
	var in struct {
		Event string                     `json:"event"`
		ID    string                     `json:"event_id"`
		Data  map[string]json.RawMessage `json:"data"`
		State json.RawMessage            `json:"state"`
	}
	switch {
	case r.URL.Path != IngestPath || r.Header.Get("Authorization") != "Bearer "+IngestSecret:
		fail(w, http.StatusUnauthorized, errorBody{Code: "invalid_secret", Message: "Invalid secret"})
	case len(body) > 64<<10:
		fail(w, http.StatusRequestEntityTooLarge, errorBody{Code: "payload_too_large", Message: "Payload too large"})
	case s.ingest.signingKey != "" && r.Header.Get("X-LinkHarbor-Signature") != fmt.Sprintf("sha256=%x", mac.Sum(nil)):
		fail(w, http.StatusUnauthorized, errorBody{Code: "signature_invalid", Message: "Invalid signature"})
	case !json.Valid(body):
		fail(w, http.StatusBadRequest, errorBody{Code: "invalid_json", Message: "Invalid JSON"})
	// Whether the service cuts or refuses these is not known. The fake refuses.
	case json.Unmarshal(body, &in) != nil, in.Event == "" && in.State == nil,
		len([]rune(in.Event)) > 80, len([]rune(in.ID)) > 255, len(in.Data) > 40:
		fail(w, http.StatusUnprocessableEntity, errorBody{Code: "validation_failed", Message: "Validation failed"})
	default:
		maps.DeleteFunc(in.Data, func(_ string, value json.RawMessage) bool { return value[0] == '{' })
		eventType := notInEventType.ReplaceAllString(strings.ToLower(cmp.Or(in.Event, "state.updated")), "_")
		s.ingest.accept(w, IngestedEvent{Type: eventType, ID: in.ID, Data: in.Data, State: in.State})
	}
}

func (l *ingestLog) accept(w http.ResponseWriter, event IngestedEvent) {
	index := slices.IndexFunc(l.events, func(seen IngestedEvent) bool { return event.ID != "" && seen.ID == event.ID })
	duplicate := index >= 0
	if !duplicate {
		index, l.events = len(l.events), append(l.events, event)
		var card struct {
			Type string `json:"type"`
		}
		if json.Unmarshal(event.State, &card) == nil && (card.Type == "game_server" || card.Type == "status") {
			l.state = event.State
		}
	}
	writeJSON(w, http.StatusOK, struct {
		OK        bool   `json:"ok"`
		EventID   int    `json:"event_id"`
		Duplicate bool   `json:"duplicate"`
		EventType string `json:"event_type"`
	}{true, index + 1, duplicate, l.events[index].Type})
}
