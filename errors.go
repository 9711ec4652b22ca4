package linkharbor

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/linkharbor/linkharbor/internal/ending"
	"github.com/linkharbor/linkharbor/internal/roundtrip"
	"github.com/linkharbor/linkharbor/internal/token"
	"github.com/linkharbor/linkharbor/internal/wire"
)

// These errors say why a call failed. Match them with [errors.Is].
var (
	// ErrRateLimited means that the server answered 429 and the call could not be repeated, or
	// that there was no budget for the call in the time that it could wait. [RetryAt] says when
	// to come back.
	ErrRateLimited = errors.New("linkharbor: rate limited")

	// ErrQuotaExhausted means that the daily quota is spent, or that [WithFreeQuotaOnly] refused
	// the call. [RetryAt] says when to come back, if that is known.
	ErrQuotaExhausted = errors.New("linkharbor: daily quota exhausted")

	// ErrUnauthorized means that the server refused the key, the token, the ingest secret or
	// the signature.
	ErrUnauthorized = errors.New("linkharbor: unauthorized")

	// ErrKeyLocked means that failed token exchanges have locked the key and the IP address for
	// a while. [RetryAt] says when to come back.
	ErrKeyLocked = errors.New("linkharbor: API key locked")

	// ErrInsufficientScope means that the key lacks a permission. Waiting does not help.
	ErrInsufficientScope = errors.New("linkharbor: insufficient scope")

	// ErrFeatureNotAvailable means that the workspace lacks a feature. Waiting does not help.
	ErrFeatureNotAvailable = errors.New("linkharbor: feature not available")

	// ErrTooLarge means that the server answered 413; see [APIError.MaxBytes]. The client also
	// gives it, and sends nothing, for a path and query over 16 KB or an ingest body over 64 KB.
	ErrTooLarge = errors.New("linkharbor: request too large")

	// ErrValidation means that the server answered 422 or invalid_json; see the Details of the
	// [APIError]. The client also gives it, and sends nothing, for an invalid [Event].
	ErrValidation = errors.New("linkharbor: validation failed")

	// ErrNotFound means that the service itself answered 404, in its JSON form. The 404 of a gateway
	// does not match it, because that does not show that the thing is missing.
	ErrNotFound = errors.New("linkharbor: not found")

	// ErrUnavailable means that the service was down for longer than the call could wait.
	// [RetryAt] says when to come back.
	ErrUnavailable = errors.New("linkharbor: service unavailable")

	// ErrDecode means that the call succeeded, but its reply does not fit the value that it was
	// to be decoded into. [APIError.Body] returns the reply. The error of a write also matches
	// [ErrOutcomeUnknown].
	ErrDecode = errors.New("linkharbor: the call succeeded, but its reply could not be decoded")
)

// These errors say whether a call that failed took effect. Match them with [errors.Is]. They come
// together with the error that says why it failed.
var (
	// ErrNotSent means that the call ended with its request unsent, and that none of its attempts
	// can have taken effect. It is safe to make the call again.
	ErrNotSent = errors.New("linkharbor: not sent")

	// ErrOutcomeUnknown means that a write may have taken effect. Find out whether it did before
	// you send it again, unless a repeat is harmless.
	ErrOutcomeUnknown = errors.New("linkharbor: outcome unknown")
)

// errNotRepeated is ErrOutcomeUnknown for a write that is not safe to repeat.
var errNotRepeated = fmt.Errorf("%w, so not repeated", ErrOutcomeUnknown)

// sentinelOf returns the error that stands for a reason, or nil if it has none.
func sentinelOf(reason ending.Reason) error {
	switch reason {
	case ending.RateLimited:
		return ErrRateLimited
	case ending.QuotaExhausted:
		return ErrQuotaExhausted
	case ending.Unauthorized:
		return ErrUnauthorized
	case ending.KeyLocked:
		return ErrKeyLocked
	case ending.InsufficientScope:
		return ErrInsufficientScope
	case ending.FeatureNotAvailable:
		return ErrFeatureNotAvailable
	case ending.TooLarge:
		return ErrTooLarge
	case ending.Validation:
		return ErrValidation
	case ending.NotFound:
		return ErrNotFound
	case ending.Unavailable:
		return ErrUnavailable
	case ending.Undecodable:
		return ErrDecode
	default:
		return nil
	}
}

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

	// Message is the server's explanation, or the start of the body if there is neither that nor
	// a Code. It is in the account's language, so never match on it.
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

	// receivedAt is when the reply came. It is zero in an error that was not made from a reply.
	receivedAt time.Time

	// namesWait says that the server named a wait. It tells "Retry-After: 0" from no such header.
	namesWait bool

	// exhausted says that this is a 429 whose headers show a spent daily quota.
	exhausted bool

	// cause is why a success could not be used. It is nil for a failure.
	cause error

	// fromGateway says that a gateway answered in the service's place. Its 401 then says nothing
	// about the key.
	fromGateway bool

	// wasCounted says that the reply is JSON and names its rate-limit bucket, as only the service's do.
	wasCounted bool

	// reply is the raw reply, which may hold secrets. It is a pointer so that %#v does not print
	// it. It is nil for a token exchange.
	reply *roundtrip.Reply

	// call is the error of the whole call. It is set where the user gets an *APIError in its place,
	// as from CheckResponse, which must yet match all that the call's error does.
	call error
}

// newAPIError reads a reply as an error, and strikes the given secrets out of it.
func newAPIError(reply *roundtrip.Reply, secrets []string) *APIError {
	body, header := reply.ErrorBody(secrets)
	untilReset := min(reply.Figures.Daily.Reset.Sub(reply.ServerNow), wire.MaxWait)

	e := &APIError{
		StatusCode: reply.Status,
		Code:       body.Code,
		Message:    body.Message,
		RequestID:  body.RequestID,
		RetryAfter: body.RetryAfter,
		Details:    body.Details,
		Header:     header,
		receivedAt: reply.Received,
		namesWait:  body.HasRetryAfter,
		exhausted:  showsSpentQuota(reply, untilReset),
		wasCounted: reply.Figures.Rate.Bucket != "" && json.Valid(reply.Body),
	}

	// A spent quota stays spent until its reset, whatever wait the reply names.
	if e.Is(ErrQuotaExhausted) && untilReset > 0 {
		e.RetryAfter = untilReset
	}
	return e
}

// showsSpentQuota reports whether the headers of a reply show that it is a 429 for the daily quota,
// and not for the minute's limit. untilReset is the time until the daily quota resets.
func showsSpentQuota(reply *roundtrip.Reply, untilReset time.Duration) bool {
	// A reset that is nearer than this can be waited for, like the end of a minute.
	const distantReset = 2 * time.Minute

	if reply.Status != http.StatusTooManyRequests {
		return false
	}

	room := reply.Figures.Daily.Room()
	freeQuotaIsSpent := room.Known && room.N == 0
	hasCredits := reply.Figures.Credits.Positive()
	return freeQuotaIsSpent && !hasCredits && untilReset > distantReset
}

// Error describes the reply in one line: its status, and then whichever of the code, message,
// details, request id, wait and number of attempts it has.
func (e *APIError) Error() string {
	text := "linkharbor: " + strconv.Itoa(e.StatusCode)
	text += errorClause(" %s", e.Code)
	if e.cause != nil {
		text += errorClause(": unusable reply: %s", e.cause.Error())
	}
	text += errorClause(": %s", e.Message)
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

// withCall returns a copy of e that stands for the error of a whole call. It is a copy because
// call holds e, which must not point back to it.
func (e *APIError) withCall(call error) *APIError {
	answer := *e
	answer.call = call
	return &answer
}

// Is reports whether target is the sentinel for the error's code, or else for its status. An error
// from [CheckResponse] also matches all that the error of the whole call does. Call [errors.Is],
// which uses this method.
func (e *APIError) Is(target error) bool {
	isOwnSentinel := target != nil && target == sentinelOf(e.reason())
	return isOwnSentinel || errors.Is(e.call, target)
}

// As lets [errors.As] look into the error of the whole call, for an error from [CheckResponse].
func (e *APIError) As(target any) bool {
	return errors.As(e.call, target)
}

// Unwrap returns the reason why a success could not be used. It returns nil for a failure that the
// server answered with.
func (e *APIError) Unwrap() error {
	return e.cause
}

// Body returns the body of the reply that could not be decoded, if the error matches [ErrDecode].
// For any other error it returns nil.
func (e *APIError) Body() []byte {
	if e.reply == nil || !errors.Is(e.cause, ErrDecode) {
		return nil
	}
	return e.reply.Body
}

// MaxBytes returns the size limit that the Details of a 413 name. It reports false if they name none.
func (e *APIError) MaxBytes() (int64, bool) {
	return wire.MaxBytes(e.Details)
}

// reason returns what the answer stands for. The order matters: a lock or a spent quota may come as
// a 429, and is then not a rate limit.
func (e *APIError) reason() ending.Reason {
	code := e.Code
	status := e.StatusCode
	isService401 := status == http.StatusUnauthorized && !e.fromGateway
	isHandMade := e.receivedAt.IsZero()
	isService404 := status == http.StatusNotFound && (wire.IsCode(code) || e.wasCounted || isHandMade)

	switch {
	case code == token.LockCode:
		return ending.KeyLocked
	case code == "quota_exceeded", e.exhausted:
		return ending.QuotaExhausted
	case code == "insufficient_scope":
		return ending.InsufficientScope
	case code == "feature_not_available":
		return ending.FeatureNotAvailable
	case code == "rate_limited", status == http.StatusTooManyRequests:
		return ending.RateLimited
	case code == "invalid_secret", code == "signature_invalid", isService401:
		return ending.Unauthorized
	case code == "request_too_large", code == "payload_too_large", status == http.StatusRequestEntityTooLarge:
		return ending.TooLarge
	case code == "validation_failed", code == "invalid_json", status == http.StatusUnprocessableEntity:
		return ending.Validation
	case isService404:
		return ending.NotFound
	case status == http.StatusRequestTimeout, status >= 500 && status != http.StatusNotImplemented:
		return ending.ServerError
	default:
		return ending.Rejected
	}
}

// RetryAt returns the time, on the local clock, at which to try again the call that failed with err.
// It works whether the server refused the call or the client did.
//
// It reports false if no time is known. It also does for a write that may have taken effect and is
// not safe to repeat, even if the server named a time.
func RetryAt(err error) (time.Time, bool) {
	if errors.Is(err, errNotRepeated) {
		return time.Time{}, false
	}
	if end, isOfCall := ending.Of(err); isOfCall {
		return end.RetryAt, !end.RetryAt.IsZero()
	}

	// What is left is an answer by itself, as a hook gets it or as a test has built it.
	var apiErr *APIError
	if !errors.As(err, &apiErr) || apiErr.RetryAfter <= 0 {
		return time.Time{}, false
	}
	if apiErr.receivedAt.IsZero() {
		return time.Now().Add(apiErr.RetryAfter), true
	}
	return apiErr.receivedAt.Add(apiErr.RetryAfter), true
}
