package linkharbor

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/linkharbor/linkharbor/internal/errs"
	"github.com/linkharbor/linkharbor/internal/roundtrip"
	"github.com/linkharbor/linkharbor/internal/token"
	"github.com/linkharbor/linkharbor/internal/wire"
)

// The kinds of failure, for errors.Is.
var (
	// ErrRateLimited is a 429, or the pacer's refusal to wait. See [RetryAt].
	ErrRateLimited = errors.New("linkharbor: rate limited")
	// ErrQuotaExhausted means that the daily quota is spent. See [RetryAt].
	ErrQuotaExhausted = errors.New("linkharbor: daily quota exhausted")
	// ErrUnauthorized means that the key, token, secret or signature was refused.
	ErrUnauthorized = errors.New("linkharbor: unauthorized")
	// ErrKeyLocked means that failed exchanges have locked the key and the IP
	// address. See [RetryAt].
	ErrKeyLocked = errors.New("linkharbor: API key locked")
	// ErrInsufficientScope means that the key lacks a permission.
	ErrInsufficientScope = errors.New("linkharbor: insufficient scope")
	// ErrFeatureNotAvailable means that the workspace lacks a feature.
	ErrFeatureNotAvailable = errors.New("linkharbor: feature not available")
	// ErrTooLarge is a 413, or a request refused locally for its size.
	ErrTooLarge = errors.New("linkharbor: request too large")
	// ErrValidation is a 422 or invalid_json, or an ingest field refused locally.
	ErrValidation = errors.New("linkharbor: validation failed")
	// ErrOutcomeUnknown marks a write that may have happened. Check before you send it
	// again, unless a repeat is harmless.
	ErrOutcomeUnknown = errors.New("linkharbor: outcome unknown")
	// ErrUnavailable means that the service was down for longer than the call could
	// wait. See [RetryAt].
	ErrUnavailable = errors.New("linkharbor: service unavailable")
	// ErrNotSent marks a call that ended with its request unsent, and of which no
	// attempt can have taken effect. It comes beside the error that says why.
	ErrNotSent = errors.New("linkharbor: not sent")
	// ErrDecode means that the call succeeded, but its reply does not fit the value it
	// was to be decoded into. See [APIError.Body]. A write also matches [ErrOutcomeUnknown].
	ErrDecode = errors.New("linkharbor: the call succeeded, but its reply could not be decoded")
)

// APIError is a failure that the server answered with, or a success that could
// not be used. One built by hand matches the sentinels too.
type APIError struct {
	StatusCode int
	Code       string // stable; empty if the reply had none
	Message    string // in the account's language: never match on it
	RequestID  string
	RetryAfter time.Duration // 0 if the server named no wait
	Details    json.RawMessage
	Header     http.Header
	Attempts   int
	Quota      QuotaSnapshot // the figures on this reply

	receivedAt time.Time
	namesWait  bool             // tells "Retry-After: 0" from none
	exhausted  bool             // a 429 whose headers show a spent daily quota
	cause      error            // why a success could not be used
	foreign    bool             // it is a gateway's, so its status says nothing of the key
	reply      *roundtrip.Reply // behind a pointer, out of reach of %#v
	// call is the error of the whole call, for CheckResponse, which returns no other type.
	call error
}

func newAPIError(r *roundtrip.Reply, secrets []string) *APIError {
	const distantReset = 2 * time.Minute // no minute's window accounts for more
	f, header := r.ErrorBody(secrets)
	e := &APIError{
		StatusCode: r.Status, Code: f.Code, Message: f.Message, RequestID: f.RequestID, RetryAfter: f.RetryAfter, Details: f.Details,
		Header: header, receivedAt: r.Received, namesWait: f.HasRetryAfter,
	}
	untilReset := min(r.Figures.Daily.Reset.Sub(r.ServerNow), wire.MaxWait)
	e.exhausted = r.Status == http.StatusTooManyRequests && r.Figures.Daily.Room() == wire.Count{Known: true} &&
		!r.Figures.Credits.Positive() && untilReset > distantReset
	if e.Is(ErrQuotaExhausted) && untilReset > 0 {
		e.RetryAfter = untilReset
	}
	return e
}

func (e *APIError) Error() string {
	const maxText = 300
	text := "linkharbor: " + strconv.Itoa(e.StatusCode)
	add := func(prefix, foreign, suffix string) {
		if foreign != "" {
			text += prefix + wire.Printable(foreign, maxText) + suffix
		}
	}
	add(" ", e.Code, "")
	if e.cause != nil {
		add(": unusable reply: ", e.cause.Error(), "")
	}
	add(": ", e.Message, "")
	add(" (details ", string(e.Details), ")")
	add(" (request ", e.RequestID, ")")
	if e.RetryAfter > 0 {
		text += fmt.Sprintf(" (retry after %v)", e.RetryAfter.Round(time.Millisecond))
	}
	if e.Attempts > 1 {
		text += fmt.Sprintf(" (%d attempts)", e.Attempts)
	}
	return text
}

// Is matches the sentinel for the error's code, or else for its status.
func (e *APIError) Is(target error) bool {
	return target != nil && target == e.kind() || e.call != nil && errors.Is(e.call, target)
}

// Unwrap returns the decoding error of a success that could not be used.
func (e *APIError) Unwrap() error { return e.cause }

// Body returns the reply that could not be decoded, for [ErrDecode], and else nil.
func (e *APIError) Body() []byte {
	if e.reply == nil || !errors.Is(e.cause, ErrDecode) {
		return nil
	}
	return e.reply.Body
}

// MaxBytes returns the size limit that a 413 names.
func (e *APIError) MaxBytes() (int64, bool) { return wire.MaxBytes(e.Details) }

func (e *APIError) kind() error {
	switch {
	case e.Code == token.LockCode:
		return ErrKeyLocked
	case e.Code == "quota_exceeded", e.exhausted:
		return ErrQuotaExhausted
	case e.Code == "insufficient_scope":
		return ErrInsufficientScope
	case e.Code == "feature_not_available":
		return ErrFeatureNotAvailable
	case e.Code == "rate_limited", e.StatusCode == http.StatusTooManyRequests:
		return ErrRateLimited
	case e.Code == "invalid_secret", e.Code == "signature_invalid", e.StatusCode == http.StatusUnauthorized && !e.foreign:
		return ErrUnauthorized
	case e.Code == "request_too_large", e.Code == "payload_too_large", e.StatusCode == http.StatusRequestEntityTooLarge:
		return ErrTooLarge
	case e.Code == "validation_failed", e.Code == "invalid_json", e.StatusCode == http.StatusUnprocessableEntity:
		return ErrValidation
	}
	return nil
}

// RetryAt returns when to come back, on the local clock, whether the server or
// the client said no. It names no time for a write that must not be sent again.
func RetryAt(err error) (time.Time, bool) {
	var apiErr *APIError
	if errors.As(err, &apiErr) && apiErr.call != nil {
		return RetryAt(apiErr.call)
	}
	if errors.Is(err, errNotRepeated) {
		return time.Time{}, false
	}
	if until, known := errs.Until(err); known {
		return until, true
	}
	if apiErr == nil || apiErr.RetryAfter <= 0 {
		return time.Time{}, false
	}
	if apiErr.receivedAt.IsZero() {
		return time.Now().Add(apiErr.RetryAfter), true
	}
	return apiErr.receivedAt.Add(apiErr.RetryAfter), true
}

var errNotRepeated = fmt.Errorf("%w, so not repeated", ErrOutcomeUnknown)

func notSent(err error) error { return errs.Mark(err, ErrNotSent) }
