package linkharbor

import (
	"fmt"
	"time"

	"github.com/linkharbor/linkharbor/internal/ending"
	"github.com/linkharbor/linkharbor/internal/retry"
	"github.com/linkharbor/linkharbor/internal/roundtrip"
	"github.com/linkharbor/linkharbor/internal/token"
)

// result is what came of one attempt. It holds facts, and the retry stage decides what follows from
// them. Above that stage, it is what came of the whole call.
//
// A result that has no error and was not sent is that of a request which turned out to be needless.
type result struct {
	// Outcome holds the facts that the retry rule decides by, such as whether the request was sent.
	retry.Outcome

	// failure is zero for a success. Above the retry stage, its err carries the call's ending, and
	// its apiErr is the last answer that the call had.
	failure

	// setback is nil, unless the attempt ended for want of a token.
	setback *token.Setback

	// These are what the outage gate has found. isHeld says that it will space out the next attempt.
	// isOutage says that the failure was part of an outage. outagesEnded is that of the attempt's pass.
	isHeld       bool
	isOutage     bool
	outagesEnded int

	// othersGotThrough says of a 429 that the call's route has served others since the call first failed.
	othersGotThrough bool

	// wantsCheck is nil, unless a check must be sent before the call's own request can be.
	wantsCheck *check

	// reply is nil if nothing was sent. Its Status is 0 if a request left and got no answer.
	reply *roundtrip.Reply

	// resetAt is when the rate limit's minute that counted reply ends. The admit stage sets it.
	resetAt time.Time

	// attempts is how many requests the call has sent. The retry stage sets it.
	attempts int
}

// snapshot returns a new copy of the figures on r's reply, which must not be nil.
func (r *result) snapshot() QuotaSnapshot {
	return newSnapshot(r.reply.Figures, r.reply.Received, r.resetAt)
}

// failure says why an attempt failed. The stage that finds the failure says what kind it is, so that
// nobody has to guess that from the error. The zero failure is a success.
type failure struct {
	err    error
	reason ending.Reason
	fault  ending.Fault

	// retryAt is when to come back. It is zero if that is not known.
	retryAt time.Time

	// hasLasted is that of ending.Ending.
	hasLasted bool

	// apiErr is the server's answer that err is about, if there is one.
	apiErr *APIError
}

// newFailure returns a failure whose fault is the usual one for its reason.
func newFailure(reason ending.Reason, err error) failure {
	return failure{err: err, reason: reason, fault: reason.UsualFault()}
}

// withoutCall returns f as an error that belongs to no call, for Health. RetryAt works with it.
func (f failure) withoutCall() error {
	return &callError{error: f.err, ending: ending.Ending{Reason: f.reason, Fault: f.fault, RetryAt: f.retryAt}}
}

// answerFailure returns the failure for an answer of the server.
func answerFailure(answer *APIError) failure {
	f := newFailure(answer.reason(), answer)
	f.apiErr = answer

	if answer.RetryAfter > 0 {
		f.retryAt = answer.receivedAt.Add(answer.RetryAfter)
	}
	return f
}

// interrupted returns the result of an attempt that was not sent, because its context ended with
// ctxErr. doing says what the call was busy with, such as "waiting for a token".
func interrupted(doing string, ctxErr error) result {
	err := fmt.Errorf("linkharbor: %s: %w", doing, ctxErr)
	return result{failure: newFailure(ending.Interrupted, err)}
}
