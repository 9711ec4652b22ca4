package linkharbortest

import (
	"encoding/json"
	"net/http"
	"time"
)

// errorBody is the flat JSON in which the service reports an error.
type errorBody struct {
	Code          string         `json:"error,omitempty"` // empty where the vendor documents none
	Message       string         `json:"message"`
	Details       map[string]int `json:"details,omitempty"`
	RetryAfterSec int            `json:"retry_after_sec,omitempty"` // only in a 429
}

func writeError(w http.ResponseWriter, status int, body errorBody) {
	writeJSON(w, status, body)
}

func writeJSON[T any](w http.ResponseWriter, status int, body T) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)

	// This cannot fail, since body is one of this package's types and w is a recorder.
	_ = json.NewEncoder(w).Encode(body)
}

// secondsRoundedUp turns d into the whole seconds that a reply gives. It rounds up, so
// that a client which waits as long as it is told does not come back too early.
func secondsRoundedUp(d time.Duration) int {
	return int((d + time.Second - 1) / time.Second)
}
