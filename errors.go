package linkharbor

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/linkharbor/linkharbor/internal/call"
	"github.com/linkharbor/linkharbor/internal/outcome"
	"github.com/linkharbor/linkharbor/internal/wire"
)

// These errors say why a call failed. Match them with [errors.Is].
var (
	// ErrRateLimited means that the server answered 429 and the call could not be repeated, or
	// that there was no budget for the call in the time that it could wait. [RetryAt] says when
	// to come back.
	ErrRateLimited = outcome.ErrRateLimited

	// ErrQuotaExhausted means that the daily quota is spent, or that [WithFreeQuotaOnly] refused
	// the call. [RetryAt] says when to come back, if that is known.
	ErrQuotaExhausted = outcome.ErrQuotaExhausted

	// ErrUnauthorized means that the server refused the key, the token, the ingest secret or
	// the signature.
	ErrUnauthorized = outcome.ErrUnauthorized

	// ErrKeyLocked means that failed token exchanges have locked the key and the IP address for
	// a while. [RetryAt] says when to come back.
	ErrKeyLocked = outcome.ErrKeyLocked

	// ErrInsufficientScope means that the key lacks a permission. Waiting does not help.
	ErrInsufficientScope = outcome.ErrInsufficientScope

	// ErrFeatureNotAvailable means that the workspace lacks a feature. Waiting does not help.
	ErrFeatureNotAvailable = outcome.ErrFeatureNotAvailable

	// ErrTooLarge means that the server answered 413; see [APIError.MaxBytes]. The client also
	// gives it, and sends nothing, for a path and query over 16 KB or an ingest body over 64 KB.
	ErrTooLarge = outcome.ErrTooLarge

	// ErrValidation means that the server answered 422 or invalid_json; see the Details of the
	// [APIError]. The client also gives it, and sends nothing, for an invalid [Event].
	ErrValidation = outcome.ErrValidation

	// ErrNotFound means that the service itself answered 404, in its JSON form. The 404 of a gateway
	// does not match it, because that does not show that the thing is missing.
	ErrNotFound = outcome.ErrNotFound

	// ErrUnavailable means that the service, or the call's endpoint, was down for longer than the call
	// could wait. [RetryAt] says when to come back.
	ErrUnavailable = outcome.ErrUnavailable

	// ErrDecode means that the call succeeded, but its reply does not fit the value that it was
	// to be decoded into. [APIError.Body] returns the reply. The error of a write also matches
	// [ErrOutcomeUnknown].
	ErrDecode = outcome.ErrDecode
)

// These errors say whether a call that failed took effect. Match them with [errors.Is]. They come
// together with the error that says why it failed.
var (
	// ErrNotSent means that the call ended with its request unsent, and that none of its attempts
	// can have taken effect. It is safe to make the call again.
	ErrNotSent = outcome.ErrNotSent

	// ErrOutcomeUnknown means that a write may have taken effect. Find out whether it did before
	// you send it again, unless a repeat is harmless.
	ErrOutcomeUnknown = outcome.ErrOutcomeUnknown
)

// APIError is a failure that the server answered with, or a success whose reply could not be used.
// Find it in the error of a call with [errors.As]. Where the server echoes the call's secret, token
// or query, they are struck out of the fields.
//
// It matches the sentinel for its Code, or else for its StatusCode. That also holds for one that
// you build yourself, as in a test.
type APIError struct {
	// StatusCode is the reply's HTTP status.
	StatusCode int

	// Code is the server's stable name for the error, such as "rate_limited". It is empty if the
	// reply had none.
	Code string

	// Message is the service's explanation, in the account's language, so never match on it. It is
	// empty if the body is not the service's, such as a gateway's page; see [APIError.Body].
	Message string

	// RequestID is the server's id for the request. It is empty if the reply had none.
	RequestID string

	// RetryAfter is how long the server said to wait, from when the reply came. For a spent daily
	// quota, it is the time until the reset. It is 0 if the server named no wait. See also [RetryAt].
	RetryAfter time.Duration

	// Details is the "details" field of the reply. It is nil if the reply had none.
	Details json.RawMessage

	// Header holds the reply's headers, without Set-Cookie.
	Header http.Header

	// Attempts is how many requests the call had sent when this reply came.
	Attempts int

	// Quota holds the figures on this reply.
	Quota QuotaSnapshot

	// answer holds what else is known. It is nil in an error that was not made from a reply. It is a
	// pointer, so that %#v does not print the raw reply, which may hold secrets.
	answer *call.Answer
}

// apiErrors is how the chain makes an APIError, and finds one again. It implements call.Errors.
type apiErrors struct{}

func (apiErrors) For(answer *call.Answer) error {
	return &APIError{
		StatusCode: answer.Status,
		Code:       answer.Code,
		Message:    answer.Message,
		RequestID:  answer.RequestID,
		RetryAfter: answer.RetryAfter,
		Details:    answer.Details,
		Header:     answer.Header,
		Attempts:   answer.Attempts,
		Quota:      newSnapshot(answer.Reading),
		answer:     answer,
	}
}

func (apiErrors) AnswerIn(err error) *call.Answer {
	var apiErr *APIError
	if !errors.As(err, &apiErr) {
		return nil
	}
	return apiErr.answer
}

// facts returns the error's answer. StatusCode, Code and RetryAfter override it, since a user may
// have set them.
func (e *APIError) facts() *call.Answer {
	var facts call.Answer
	if e.answer != nil {
		facts = *e.answer
	}

	facts.Status = e.StatusCode
	facts.Code = e.Code
	facts.RetryAfter = e.RetryAfter
	return &facts
}

// Error describes the reply in one line: the call's method and path, the status, and then whichever
// of the code, message, details, request id, wait and number of attempts it has. Of a body that is not
// the service's, it gives only the type.
func (e *APIError) Error() string {
	facts := e.facts()

	text := "linkharbor: "
	text += errorClause("%s: ", facts.CallName)
	text += strconv.Itoa(e.StatusCode)
	text += errorClause(" %s", e.Code)
	if cause := e.Unwrap(); cause != nil {
		text += errorClause(": unusable reply: %s", cause.Error())
	}
	text += errorClause(": %s", e.Message)
	if e.Code == "" && e.Message == "" {
		text += errorClause(" (%s body)", facts.MediaType)
	}
	text += errorClause(" (details %s)", string(e.Details))
	text += errorClause(" (request %s)", e.RequestID)

	if e.RetryAfter > 0 {
		text += fmt.Sprintf(" (retry after %v)", e.RetryAfter.Round(time.Millisecond))
	}
	if e.Attempts > 1 {
		text += fmt.Sprintf(" (%d attempts)", e.Attempts)
	}
	return text
}

// errorClause puts text from the server into format, shortened and made safe to print. It returns
// nothing for empty text.
func errorClause(format, serverText string) string {
	const maxLength = 300

	if serverText == "" {
		return ""
	}
	return fmt.Sprintf(format, wire.Printable(serverText, maxLength))
}

// Is reports whether target is the sentinel for the error's code, or else for its status. An error that
// stands for a whole call also matches what that call's error does, such as [ErrNotSent]. Call [errors.Is],
// which uses this method.
func (e *APIError) Is(target error) bool {
	facts := e.facts()

	isOwnSentinel := target != nil && target == facts.Class().Sentinel()
	return isOwnSentinel || errors.Is(facts.CallErr, target)
}

// As lets [errors.As] look into the error of the whole call, if e stands for one.
func (e *APIError) As(target any) bool {
	return errors.As(e.facts().CallErr, target)
}

// Unwrap returns the reason why a success could not be used. It returns nil for a failure that the
// server answered with.
func (e *APIError) Unwrap() error {
	return e.facts().Cause
}

// Body returns the body of the reply as it came, or the first 64 KB of a failure's. Nothing is struck
// out of it, so it may echo the call's query or token. It is nil for a token exchange.
func (e *APIError) Body() []byte {
	reply := e.facts().Reply
	if reply == nil {
		return nil
	}
	return reply.Body
}

// MaxBytes returns the size limit that the Details of a 413 name. It reports false if they name none.
func (e *APIError) MaxBytes() (int64, bool) {
	return wire.MaxBytes(e.Details)
}
