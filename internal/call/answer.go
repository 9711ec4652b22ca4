package call

import (
	"net/http"
	"strings"
	"time"

	"github.com/linkharbor/linkharbor/internal/outcome"
	"github.com/linkharbor/linkharbor/internal/roundtrip"
	"github.com/linkharbor/linkharbor/internal/token"
	"github.com/linkharbor/linkharbor/internal/wire"
)

// Errors is how the root package converts between an Answer and its public error.
type Errors interface {
	// For makes the error that stands for an answer.
	For(*Answer) error

	// AnswerIn returns the answer that errors.As would find in err, or nil.
	AnswerIn(err error) *Answer
}

// Reading holds quota headers, with when they came and when their minute ends.
type Reading struct {
	wire.QuotaHeaders
	ObservedAt time.Time
	ResetAt    time.Time
}

// Answer is a failure that the server answered with, or a success whose reply could not be used. It
// is never changed, since several calls may hold it. A stage that learns more makes an amended copy.
//
// The root package's APIError explains the first fields. They hold no secret.
type Answer struct {
	wire.ErrorBody
	Status   int
	Header   http.Header
	Attempts int
	Reading  Reading

	// MediaType is that of the body, which errors name if they cannot quote it. It may be empty.
	MediaType string

	// Cause is why a success could not be used. It is nil for a failure.
	Cause error

	// Reply is the raw reply, which may hold secrets. It is nil for a token exchange.
	Reply *roundtrip.Reply

	// CallErr is the error of the whole call. It is set where the user gets the answer's error in its
	// place, which must still match all that the call's error does.
	CallErr error

	// CallName is set with CallErr, so that the error's text can name the call. Hooks, which get the
	// error of one attempt, are told the method and the URL beside it.
	CallName string

	// request is the [Name] of the request that was answered.
	request string

	// exhausted says that this is a 429 whose headers show a spent daily quota.
	exhausted bool

	// fromGateway says that a gateway answered in the service's place. Its 401 then says nothing
	// about the key.
	fromGateway bool

	// isOfExchange says that the request was a token exchange. Its 404 does not mean that what the call asked
	// for is missing.
	isOfExchange bool

	// wasCounted says that the reply is JSON and names its rate-limit bucket, as only the service's do.
	wasCounted bool

	// wasKeptByProxy says that "linkharbor proxy" answered, and did not pass the request on.
	wasKeptByProxy bool

	// err is the public error, as made by the errors field.
	err    error
	errors Errors
}

// sentRequest is a request that has left, as far as an Answer to it must know.
type sentRequest struct {
	request *roundtrip.Request
	number  int

	// keySecret is the secret in the body of a token exchange, and is empty for other requests.
	keySecret string
}

// credentials returns the keys and tokens in the request, which no error may show.
func (s sentRequest) credentials() []string {
	bearer := strings.TrimPrefix(s.request.Authorization, "Bearer ")
	return []string{s.keySecret, bearer}
}

// isToProxy reports whether the request went to "linkharbor proxy", whose tokens have a prefix of their
// own. Another server may use the proxy's error codes and mean something else.
func (s sentRequest) isToProxy() bool {
	return isProxyToken(s.request.Authorization)
}

// newAnswer reads the reply to a request.
func newAnswer(to sentRequest, reply *roundtrip.Reply, errors Errors) *Answer {
	body, header := reply.ErrorBody(to.credentials(), to.request.URL.RawQuery)
	untilReset := min(reply.QuotaHeaders.Daily.Reset.Sub(reply.ServerNow), wire.MaxWait)

	a := &Answer{
		ErrorBody:  body,
		Status:     reply.Status,
		Header:     header,
		request:    nameOf(to.request),
		MediaType:  reply.MediaType(),
		Attempts:   to.number,
		Reading:    Reading{QuotaHeaders: reply.QuotaHeaders, ObservedAt: reply.Received},
		exhausted:  showsSpentQuota(reply, untilReset),
		wasCounted: reply.WasCounted(),
		errors:     errors,

		isOfExchange:   to.keySecret != "",
		wasKeptByProxy: to.isToProxy() && isKeptByProxy(reply.Status, body),
	}

	// A spent quota stays spent until its reset, whatever wait the reply names.
	if a.Class() == outcome.QuotaExhausted && untilReset > 0 {
		a.RetryAfter = untilReset
	}

	// Nothing is struck out of the raw reply, so that of a token exchange is not kept.
	if !a.isOfExchange {
		a.Reply = reply
	}

	a.err = errors.For(a)
	return a
}

// showsSpentQuota reports whether the headers of a reply show that it is a 429 for the daily quota,
// and not for the minute's limit. untilReset is the time until the daily quota resets.
func showsSpentQuota(reply *roundtrip.Reply, untilReset time.Duration) bool {
	// A reset that is nearer than this can be waited for, like the end of a minute.
	const distantReset = 2 * time.Minute

	if reply.Status != http.StatusTooManyRequests {
		return false
	}

	room := reply.QuotaHeaders.Daily.Room()
	freeQuotaIsSpent := room.Known && room.N == 0
	hasCredits := reply.QuotaHeaders.Credits.Positive()
	return freeQuotaIsSpent && !hasCredits && untilReset > distantReset
}

// amended returns a copy of a with a change, and with an error of its own.
func (a *Answer) amended(change func(*Answer)) *Answer {
	amended := *a
	change(&amended)

	amended.err = amended.errors.For(&amended)
	return &amended
}

// withResetAt returns a copy of a that knows when its minute ends.
func (a *Answer) withResetAt(resetAt time.Time) *Answer {
	return a.amended(func(a *Answer) { a.Reading.ResetAt = resetAt })
}

// withCause returns a copy of a that says why its success could not be used.
func (a *Answer) withCause(cause error) *Answer {
	return a.amended(func(a *Answer) { a.Cause = cause })
}

// ErrorFor returns the answer's public error, made to stand for callErr, the error of a whole call.
// callErr is nil if the answer is all that is known of the call.
func (a *Answer) ErrorFor(callErr error) error {
	return a.amended(func(a *Answer) {
		a.CallErr = callErr
		a.CallName = a.request
	}).err
}

// showsEmptyBudget reports whether the answer's headers say that nothing is left of the minute's limit.
func (a *Answer) showsEmptyBudget() bool {
	rate := a.Reading.Rate
	return rate.Limit > 0 && rate.Remaining == 0
}

// RetryAt returns when the server said to come back, or zero.
func (a *Answer) RetryAt() time.Time {
	if a.RetryAfter <= 0 {
		return time.Time{}
	}
	return a.Reading.ObservedAt.Add(a.RetryAfter)
}

// Class returns what the answer stands for. The order matters: a lock or a spent quota may come as
// a 429, and is then not a rate limit.
func (a *Answer) Class() outcome.Class {
	code := a.Code
	status := a.Status
	isService401 := status == http.StatusUnauthorized && !a.fromGateway
	isHandMade := a.Reading.ObservedAt.IsZero()
	isService404 := status == http.StatusNotFound && (wire.IsCode(code) || a.wasCounted || isHandMade)

	switch {
	case code == token.LockCode:
		return outcome.KeyLocked
	case code == "quota_exceeded", a.exhausted:
		return outcome.QuotaExhausted
	case code == "insufficient_scope":
		return outcome.InsufficientScope
	case code == "feature_not_available":
		return outcome.FeatureNotAvailable
	case code == "rate_limited", status == http.StatusTooManyRequests:
		return outcome.RateLimited
	case code == "invalid_secret", code == "signature_invalid", isService401:
		return outcome.Unauthorized
	case code == "request_too_large", code == "payload_too_large", status == http.StatusRequestEntityTooLarge:
		return outcome.TooLarge
	case code == "validation_failed", code == "invalid_json", status == http.StatusUnprocessableEntity:
		return outcome.Validation
	case isService404 && !a.isOfExchange:
		return outcome.NotFound
	case status == http.StatusRequestTimeout, status >= 500 && status != http.StatusNotImplemented:
		return outcome.ServerError
	default:
		return outcome.Rejected
	}
}
