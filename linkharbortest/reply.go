package linkharbortest

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
)

type errorBody struct {
	Code          string         `json:"error,omitempty"`
	Message       string         `json:"message"`
	Details       map[string]int `json:"details,omitempty"`
	RetryAfterSec int            `json:"retry_after_sec,omitempty"`
}

func fail(w http.ResponseWriter, status int, f errorBody) { writeJSON(w, status, f) }

func writeJSON[T any](w http.ResponseWriter, status int, body T) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // our own types, into a recorder
}

// isFree reports whether a route answered with a failure that is not counted.
func isFree(w *httptest.ResponseRecorder) bool {
	var f errorBody
	switch w.Code {
	case http.StatusBadRequest, http.StatusUnauthorized:
		return true
	case http.StatusForbidden:
		return json.Unmarshal(w.Body.Bytes(), &f) == nil && f.Code == "insufficient_scope"
	case http.StatusUnprocessableEntity:
		return json.Unmarshal(w.Body.Bytes(), &f) == nil && f.Code == "validation_failed"
	}
	return false
}
