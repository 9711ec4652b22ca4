package proxy

// This file has the proxy's own answers, in the form of the service's errors.

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"math"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/linkharbor/linkharbor/internal/wire"
)

// answer is a failure that the proxy reports by itself. Its exported fields are the body.
type answer struct {
	status int
	header http.Header

	Code          string  `json:"error"`
	Message       string  `json:"message"`
	Details       details `json:"details,omitzero"`
	RequestID     string  `json:"request_id,omitempty"`
	RetryAfterSec int     `json:"retry_after_sec,omitempty"`
}

type details struct {
	// Cause is a fixed word for a call that was not sent, and a sentence for a write of unknown outcome.
	Cause string `json:"cause,omitempty"`

	// These say what the service answered to a write of unknown outcome. Location is that of a redirect.
	Status   int    `json:"status,omitempty"`
	Code     string `json:"error,omitempty"`
	Location string `json:"location,omitempty"`

	// These copy the service's own details for a request that is too large, and for a locked key.
	MaxBytes      int64 `json:"max_bytes,omitempty"`
	MaxKB         int64 `json:"max_kb,omitempty"`
	RetryAfterSec int   `json:"retry_after_sec,omitempty"`
}

func newAnswer(status int, code, message string) *answer {
	return &answer{status: status, header: http.Header{}, Code: code, Message: message}
}

func notForwarded(status int, message string) *answer {
	return newAnswer(status, "not_forwarded", message)
}

func wrongMethod(allowed ...string) *answer {
	a := notForwarded(http.StatusMethodNotAllowed, "This path takes only "+strings.Join(allowed, " or ")+".")
	a.header.Set("Allow", strings.Join(allowed, ", "))
	return a
}

func tooLarge(status int, part string, maxBytes int64) *answer {
	a := newAnswer(status, "request_too_large", fmt.Sprintf("The %s may have %d bytes at most.", part, maxBytes))
	a.Details = details{MaxBytes: maxBytes, MaxKB: maxBytes >> 10}
	return a
}

func unauthorized(message string) *answer {
	a := newAnswer(http.StatusUnauthorized, "unauthorized", message)
	a.header.Set("WWW-Authenticate", "Bearer")
	return a
}

func keyLocked(cause string, until time.Time) *answer {
	a := unauthorized("The service has locked the proxy's key: " + cause)
	a.Code = "api_key_locked"
	a.Details.RetryAfterSec = secondsUntil(until)
	return a
}

// notSent is for a call that has had no effect. cause is one of the Cause constants of package wire. The
// answer has a Retry-After, unless retryAt is zero.
func notSent(cause, reason string, retryAt time.Time) *answer {
	a := newAnswer(http.StatusServiceUnavailable, wire.CodeNotSent, "Not sent: "+reason)
	a.Details.Cause = cause
	if !retryAt.IsZero() {
		a.RetryAfterSec = secondsUntil(retryAt)
	}
	return a
}

func stopping() *answer {
	return notSent(wire.CauseStopping, "the proxy is stopping", time.Time{})
}

// noAnswer is for a call that may have reached the service, and is safe to repeat.
func noAnswer(reason string) *answer {
	return newAnswer(http.StatusBadGateway, "no_answer", "The service gave no usable answer: "+reason)
}

// secondsUntil rounds up and is at least 1, so that no caller comes back early or in a tight loop.
func secondsUntil(t time.Time) int {
	return int(max(math.Ceil(time.Until(t).Seconds()), 1))
}

func (a *answer) write(w http.ResponseWriter) {
	maps.Copy(w.Header(), a.header)
	if a.RetryAfterSec > 0 {
		w.Header().Set("Retry-After", strconv.Itoa(a.RetryAfterSec))
	}
	writeJSON(w, a.status, a)
}

// refuse answers a request whose body may still be on its way.
//
// Some callers, such as Python's urllib, read nothing until they have sent everything. If the
// connection were closed under them, they could not tell this refusal from a lost reply. So the rest
// of the body is read and dropped, after the answer has gone.
func refuse(w http.ResponseWriter, r *http.Request, a *answer) {
	if r.ContentLength == 0 {
		a.write(w)
		return
	}

	// If any of these steps fails, the worst that follows is a closed connection.
	control := http.NewResponseController(w)
	_ = control.EnableFullDuplex()

	w.Header().Set("Connection", "close")
	a.write(w)
	_ = control.Flush()
	_, _ = io.Copy(io.Discard, r.Body)
}

func writeJSON[T any](w http.ResponseWriter, status int, body T) {
	// The proxy's own answers can always be encoded.
	encoded, _ := json.Marshal(body)
	encoded = append(encoded, '\n')

	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Content-Length", strconv.Itoa(len(encoded)))
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(status)

	// If this fails, the caller has gone.
	_, _ = w.Write(encoded)
}
