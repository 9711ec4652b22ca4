package call

import (
	"fmt"
	"time"

	"github.com/linkharbor/linkharbor/internal/breaker"
	"github.com/linkharbor/linkharbor/internal/outcome"
	"github.com/linkharbor/linkharbor/internal/retry"
	"github.com/linkharbor/linkharbor/internal/roundtrip"
	"github.com/linkharbor/linkharbor/internal/token"
)

// result is what came of one attempt. It holds facts, and the retry stage decides what follows from
// them. Above that stage, it is what came of the whole call.
//
// A result that has no error and was not sent is that of an ingest event whose state another request
// has delivered meanwhile.
type result struct {
	// Attempt holds the facts that the retry stage decides by, such as whether the request was sent.
	retry.Attempt

	// failure is zero for a success. Above the retry stage, its err carries the call's outcome, and its
	// answer is the last answer that the call had.
	failure

	// exchangeFailure is nil, unless the attempt ended for want of a token.
	exchangeFailure *token.ExchangeFailure

	// verdict is what the circuit breaker makes of a 5xx or a network failure.
	verdict breaker.Verdict

	// proxy is what "linkharbor proxy" has said of the request.
	proxy proxyNote

	// wantsCheck is nil, unless a health check or a read of the daily quota must be sent before the call's
	// own request can be.
	wantsCheck *check

	// reply is nil if nothing was sent. Its Status is 0 if a request left and got no answer.
	reply *roundtrip.Reply

	// authorization is what the request carried. It must be struck out of any error that quotes reply.
	authorization string

	// resetAt is the end of the server's minute in which the request was counted. The admit stage sets it.
	resetAt time.Time

	// attempts is how many requests the call has sent. The retry stage sets it.
	attempts int
}

// reading returns the quota headers of r's reply, which must not be nil.
func (r *result) reading() Reading {
	return Reading{QuotaHeaders: r.reply.QuotaHeaders, ObservedAt: r.reply.Received, ResetAt: r.resetAt}
}

// endsInAnswer reports whether a failed call is to be returned as a response, and not as an error.
func (r *result) endsInAnswer() bool {
	// The server never answered, or answered only a token exchange, whose reply is not kept.
	if r.err == nil || r.answer == nil || r.answer.Reply == nil {
		return false
	}

	// A call that gave up waiting for an outage to end shows the last 5xx that it had.
	if r.class == outcome.Unavailable {
		return r.answer.Class() == outcome.ServerError
	}

	// Otherwise the answer must be what ended the call. It is not if a later attempt failed in some
	// other way, or if the caller gave up.
	return r.Sent && r.answer.Status == r.reply.Status
}

// failure says why an attempt failed. The stage that finds the failure sets its class and level, so that
// nobody has to guess them from the error. The zero failure is a success.
type failure struct {
	err   error
	class outcome.Class
	level outcome.Level

	// retryAt is when to come back. It is zero if that is not known.
	retryAt time.Time

	// hasLasted says that the client's settings have been at fault for as long as a job waits for them to mend.
	hasLasted bool

	// answer is the server's answer that err is about, if there is one.
	answer *Answer
}

// newFailure returns a failure whose level is the usual one for its class.
func newFailure(class outcome.Class, err error) failure {
	return failure{err: err, class: class, level: class.UsualLevel()}
}

// withoutCall returns f as an error that belongs to no call, for Health. RetryAt works with it.
func (f failure) withoutCall() error {
	return &callError{error: f.err, outcome: outcome.Outcome{Class: f.class, Level: f.level, RetryAt: f.retryAt}}
}

// answerFailure returns the failure for an answer of the server.
func answerFailure(answer *Answer) failure {
	f := newFailure(answer.Class(), answer.err)
	f.answer = answer
	f.retryAt = answer.RetryAt()
	return f
}

// interrupted returns the result of an attempt that was not sent, because its context ended with
// ctxErr. doing says what the call was busy with, such as "waiting for a token".
func interrupted(doing string, ctxErr error) result {
	err := fmt.Errorf("linkharbor: %s: %w", doing, ctxErr)
	return result{failure: newFailure(outcome.Interrupted, err)}
}

// check is a GET that is known to work, which the client sends by itself.
type check struct {
	get roundtrip.Request

	// permit is what the circuit breaker has given for a health check. It is zero for a check of the
	// daily quota.
	permit breaker.Permit
}
