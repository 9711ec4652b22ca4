package linkharbortest

import (
	"bytes"
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"
)

// ingestPrefix begins every ingest URL's path. Only IngestPath has a secret in the fake.
const ingestPrefix = "/v1/ingest/"

const signatureHeader = "X-LinkHarbor-Signature"

// The limits that the vendor documents for an event.
const (
	maxIngestBytes    = 64 << 10
	maxEventNameChars = 80
	maxEventIDChars   = 255
	maxDataKeys       = 40
)

// notInEventType matches the characters that the type of a stored event cannot have.
var notInEventType = regexp.MustCompile(`[^a-z0-9._-]`)

// IngestedEvent is an event that the [Server] has accepted. See [Server.IngestedEvents].
type IngestedEvent struct {
	// Type is the event's name in lower case, with "_" for each character that is not in
	// a-z, 0-9 or "._-". It is "state.updated" if the event had no name.
	Type string
	// ID is the event_id that was sent, if any.
	ID string
	// Data is the event's data, less any nested objects, which the service drops.
	Data map[string]json.RawMessage
	// State is the state as it was sent, or nil if the event had none.
	State json.RawMessage
}

// ingestEndpoint receives events, and keeps those that it accepts.
type ingestEndpoint struct {
	signingKey        string          // empty if signatures are ignored
	requiresSignature bool            // from RequireSignature
	events            []IngestedEvent // oldest first
	card              json.RawMessage // the state that the page shows
}

// ingestRequest is the body of a request to the ingest URL.
type ingestRequest struct {
	Name  string                     `json:"event"`
	ID    string                     `json:"event_id"`
	Data  map[string]json.RawMessage `json:"data"`
	State json.RawMessage            `json:"state"`
}

// ingestReply is the reply to an event that is accepted.
type ingestReply struct {
	OK        bool   `json:"ok"`
	EventID   int    `json:"event_id"` // the service's own number, and not the id that was sent
	Duplicate bool   `json:"duplicate"`
	EventType string `json:"event_type"`
}

// receive answers a request to an ingest URL, and stores its event if that is valid.
func (e *ingestEndpoint) receive(w http.ResponseWriter, r *http.Request, body []byte) {
	if !e.acceptsSender(r) {
		writeError(w, http.StatusUnauthorized, errorBody{Code: "invalid_secret", Message: "Invalid secret"})
		return
	}
	if len(body) > maxIngestBytes {
		writeError(w, http.StatusRequestEntityTooLarge, errorBody{
			Code:    "payload_too_large",
			Message: "Payload too large",
		})
		return
	}
	if !e.acceptsSignature(r, body) {
		writeError(w, http.StatusUnauthorized, errorBody{Code: "signature_invalid", Message: "Invalid signature"})
		return
	}
	if !isJSONObject(body) {
		writeError(w, http.StatusBadRequest, errorBody{Code: "invalid_json", Message: "Invalid JSON"})
		return
	}

	var request ingestRequest
	err := json.Unmarshal(body, &request)
	if err != nil || !request.isValid() {
		writeError(w, http.StatusUnprocessableEntity, errorBody{
			Code:    "validation_failed",
			Message: "Validation failed",
		})
		return
	}

	index, isDuplicate := e.store(request.toEvent())
	writeJSON(w, http.StatusOK, ingestReply{
		OK:        true,
		EventID:   index + 1,
		Duplicate: isDuplicate,
		EventType: e.events[index].Type,
	})
}

// acceptsSender reports whether r has the secret of its URL, in either header that may hold it,
// or has a signature in its place. That signature is left for acceptsSignature to check.
//
// The vendor does not say whether a good signature makes up for a wrong secret. Here it does not.
func (e *ingestEndpoint) acceptsSender(r *http.Request) bool {
	if r.URL.Path != IngestPath {
		return false
	}

	authorization := r.Header.Get("Authorization")
	secret := r.Header.Get("X-LinkHarbor-Secret")

	givesSecret := authorization != "" || secret != ""
	if givesSecret {
		return authorization == "Bearer "+IngestSecret || secret == IngestSecret
	}

	isSigned := r.Header.Get(signatureHeader) != ""
	return isSigned && e.signingKey != ""
}

func isJSONObject(text []byte) bool {
	return json.Valid(text) && bytes.HasPrefix(bytes.TrimSpace(text), []byte("{"))
}

// acceptsSignature reports whether r has the right signature for body, or needs none.
func (e *ingestEndpoint) acceptsSignature(r *http.Request, body []byte) bool {
	if e.signingKey == "" {
		return true
	}

	signature := r.Header.Get(signatureHeader)
	if signature == "" {
		return !e.requiresSignature
	}

	mac := hmac.New(sha256.New, []byte(e.signingKey))
	mac.Write(body)
	want := "sha256=" + hex.EncodeToString(mac.Sum(nil))

	return signature == want
}

// store appends event to e.events, puts its card on the page, and returns its index. If
// an earlier event has the same id, store changes nothing and returns that event's index.
func (e *ingestEndpoint) store(event IngestedEvent) (index int, isDuplicate bool) {
	if event.ID != "" {
		earlier := slices.IndexFunc(e.events, func(stored IngestedEvent) bool {
			return stored.ID == event.ID
		})
		if earlier >= 0 {
			return earlier, true
		}
	}

	e.events = append(e.events, event)
	if isKnownCard(event.State) {
		e.card = event.State
	}
	return len(e.events) - 1, false
}

// isKnownCard reports whether state has a type that the service can show. The service
// ignores any other state, without an error.
func isKnownCard(state json.RawMessage) bool {
	var card struct {
		Type string `json:"type"`
	}
	if err := json.Unmarshal(state, &card); err != nil {
		return false
	}
	return card.Type == "game_server" || card.Type == "status"
}

// isValid reports whether the request has a name or a state, and keeps to the limits. It
// is not known whether the service cuts or refuses what is too long. The fake refuses it.
func (in ingestRequest) isValid() bool {
	hasContent := in.Name != "" || isJSONObject(in.State)
	withinLimits := utf8.RuneCountInString(in.Name) <= maxEventNameChars &&
		utf8.RuneCountInString(in.ID) <= maxEventIDChars &&
		len(in.Data) <= maxDataKeys

	return hasContent && withinLimits
}

// toEvent returns the event as the service would store it.
func (in ingestRequest) toEvent() IngestedEvent {
	name := cmp.Or(in.Name, "state.updated")
	eventType := notInEventType.ReplaceAllString(strings.ToLower(name), "_")

	data := maps.Clone(in.Data)
	maps.DeleteFunc(data, func(_ string, value json.RawMessage) bool {
		isObject := value[0] == '{'
		return isObject
	})

	return IngestedEvent{
		Type:  eventType,
		ID:    in.ID,
		Data:  data,
		State: in.State,
	}
}
