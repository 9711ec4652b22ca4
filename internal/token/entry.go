package token

import (
	"encoding/json"
	"net/http"
	"time"

	"github.com/linkharbor/linkharbor/internal/wire"
)

const (
	// storeFormat is the Version of the entries that this code reads and writes.
	storeFormat = 1

	// maxTokenBytes bounds a stored token. No server takes a longer header.
	maxTokenBytes = 16 << 10

	// pruneAfter is how long a Dir keeps an entry after all that it holds has ended.
	pruneAfter = 24 * time.Hour
)

// entry is one value in a Store, where it is kept as JSON. Later releases must go on
// reading this format.
//
// A key's entry holds its token, its latest refusal, or both. The entries of the lock-out and of the
// cool-down that all keys share hold only a Refusal. The zero entry stands for a missing one.
type entry struct {
	Version   int       `json:"v"`
	Token     string    `json:"token,omitempty"`
	RefreshAt time.Time `json:"refresh_at,omitzero"`
	ExpiresAt time.Time `json:"expires_at,omitzero"`
	Refusal   *Refusal  `json:"refusal,omitempty"`
}

// decodeEntry reads a stored value. It reports false, with the zero entry, if the value is
// damaged or in another format.
func decodeEntry(value []byte) (entry, bool) {
	var e entry
	if err := json.Unmarshal(value, &e); err != nil {
		return entry{}, false
	}
	if e.Version != storeFormat {
		return entry{}, false
	}
	return e, true
}

// usableToken returns the entry's token, or nil if it has none that is worth sending.
// rejected is the last token that got a 401, and may be nil.
func (e entry) usableToken(rejected *Token) *Token {
	fitsInHeader := len(e.Token) <= maxTokenBytes && !wire.HasControl(e.Token)
	if e.Token == "" || !fitsInHeader {
		return nil
	}

	t := &Token{
		Header:    bearerPrefix + e.Token,
		refreshAt: e.RefreshAt,
		expiresAt: e.ExpiresAt,
	}

	wasRejected := rejected != nil && t.Header == rejected.Header
	if wasRejected || !t.validAt(time.Now()) {
		return nil
	}
	return t
}

// failure returns the entry's refusal as an ExchangeFailure, even if it has ended. It returns nil if the
// entry has none.
func (e entry) failure() *ExchangeFailure {
	if e.Refusal == nil {
		return nil
	}
	return &ExchangeFailure{Refusal: e.Refusal}
}

// isPlausible reports whether a client could have written r. A damaged entry must not stop
// exchanges for years.
func isPlausible(r *Refusal) bool {
	if time.Until(r.Until) > wire.MaxWait {
		return false
	}

	// The status of a lock-out is not documented. So a reply with an error code counts as a
	// refusal even if its status is that of a success.
	hasErrorStatus := r.Status >= http.StatusBadRequest
	hasErrorCode := r.Status >= http.StatusOK && r.Code != ""
	return hasErrorStatus || hasErrorCode
}

// isLongExpired reports whether all that a stored value holds ended over pruneAfter ago.
// It reports false for a value that it cannot read, which may be a later release's.
func isLongExpired(value []byte) bool {
	e, ok := decodeEntry(value)
	if !ok {
		return false
	}

	tokenIsOld := time.Since(e.ExpiresAt) > pruneAfter
	refusalIsOld := e.Refusal == nil || time.Since(e.Refusal.Until) > pruneAfter
	return tokenIsOld && refusalIsOld
}
