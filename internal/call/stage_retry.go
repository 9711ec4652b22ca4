package call

import (
	"cmp"
	"context"
	"net/http"
	"time"

	"github.com/linkharbor/linkharbor/internal/ending"
	"github.com/linkharbor/linkharbor/internal/pacer/rule"
	"github.com/linkharbor/linkharbor/internal/retry"
	"github.com/linkharbor/linkharbor/internal/roundtrip"
)

// retryStage repeats the stages below it, and makes the result of the whole call. They report what
// happened. This stage alone counts the retries, and decides whether one follows (stage_retry_plan.go).
type retryStage struct {
	next    stage
	policy  retry.Policy
	holdUps holdUps
	waits   waitReporter
}

// follower is told how a call goes on, for the other calls that share its request.
type follower interface {
	// leaving is called when a request is about to be sent.
	leaving()

	// between is given the attempts so far, when another is to follow.
	between(history)

	// joiners returns how many calls have joined.
	joiners() int
}

// run carries out c. shared is nil unless other calls may join it.
func (s *retryStage) run(ctx context.Context, c *Call, shared follower) result {
	first := firstAttempt(&c.Request)
	a := retryLoop{stage: s, ctx: ctx, shared: shared}
	a.attempts = attempts{policy: &s.policy, call: c, next: &first, began: time.Now()}
	a.recallFromJob()

	status, wait, again := a.Next()
	if again {
		a = a.repeat(status, wait)
	}

	a.reportToJob()
	return a.history.conclude(&c.HTTP)
}

// retryLoop drives one call's attempts, for retry.Loop.
type retryLoop struct {
	attempts

	stage   *retryStage
	ctx     context.Context
	shared  follower // may be nil
	waiting pause    // the wait before the next attempt
}

// repeat makes the attempts after the first, and returns the state that they leave. It works on a
// copy, so that a call with one attempt keeps its state off the heap.
func (a retryLoop) repeat(status int, wait time.Duration) retryLoop {
	ctxErr := retry.Loop(a.ctx, status, wait, &a)
	a.waiting.end(a.ctx, a.call.patience)
	if ctxErr != nil {
		a.history.add(&a.call.HTTP, interrupted("waiting to retry", ctxErr))
	}
	return a
}

// Next makes an attempt, and decides on the one after it.
func (a *retryLoop) Next() (status int, wait time.Duration, again bool) {
	a.waiting.end(a.ctx, a.call.patience)

	a.describeNextAttempt()
	res := a.stage.next.do(a.ctx, a.next)
	res = a.stage.holdUps.explain(a.next, res)
	a.takeIn(&res)

	if res.Sent {
		status = res.reply.Status
	}
	if res.err == nil {
		return status, 0, false
	}

	if ctxErr := a.ctx.Err(); ctxErr != nil {
		a.noteInterruption(&res, ctxErr)
		return status, 0, false
	}

	wait, again = a.decide(&res)
	if again && a.shared != nil {
		a.shared.between(a.history)
	}
	if wait > 0 {
		a.waiting = a.stage.waits.begin(a.ctx, waitCause(&res), wait)
	}
	return status, wait, again
}

// describeNextAttempt tells the stages below where the call stands.
func (a *retryLoop) describeNextAttempt() {
	next := a.next
	limits := &a.policy.Limits

	next.number = a.history.sent + 1
	next.pace.Retry = a.history.sent > 0
	next.pace.WasThrottled = a.retries[retry.Throttled] > 0
	next.pace.Yields = a.history.last.leavesWaitToGuess() // Another call can find out if the guess was right.
	next.isOftenThrottled = a.call.item != nil && a.throttles >= max(limits[retry.Throttled], 1)
	next.replay = replay{
		isReplay: a.retries[retry.Unauthorized] > 0,
		isLast:   a.retries[retry.Unauthorized] >= limits[retry.Unauthorized],
	}

	if a.shared != nil {
		next.gateCall.Joiners = a.shared.joiners()
		next.onLeave = a.shared.leaving
	}
}

// takeIn brings the call's counts and its history up to date with an attempt.
func (a *attempts) takeIn(res *result) {
	// The failures so far belong to an outage, and not to this request.
	if res.outagesEnded > a.outagesEnded {
		a.outagesEnded = res.outagesEnded
		a.retries = retry.Counts{}
	}

	// The request has got past the check of its token. If a later one gets a 401, that is a new
	// case, and no sign of a bad key.
	if res.Sent && res.reply.Status != http.StatusUnauthorized {
		a.retries[retry.Unauthorized] = 0
	}

	if res.Sent && res.Class == retry.Throttled {
		a.throttles++
		res.fault = a.faultOf429(res)
	}

	if res.reason == ending.Misconfigured {
		a.setupFailedAt = cmp.Or(a.setupFailedAt, time.Now())
		res.hasLasted = time.Since(a.setupFailedAt) >= setupPatience
	}

	isFailedWrite := res.MayHaveRun && res.Class == retry.Transient && !roundtrip.IsRead(a.call.HTTP.Method)
	mayBeBadItem := isFailedWrite || res.fault == ending.Suspect
	if mayBeBadItem && a.call.item != nil {
		a.call.item.SetAside()
	}

	a.history.add(&a.call.HTTP, *res)
}

// faultOf429 says whom a 429 to the call's own request is meant for. That matters only to a job,
// which waits for budget, but not for a request that always gets one.
func (a *attempts) faultOf429(res *result) ending.Fault {
	// An attempt that is often throttled leaves only after a check has got through. So its 429 is
	// not meant for all requests.
	switch {
	case !a.next.isOftenThrottled || res.answer.showsEmptyBudget():
		return ending.Budget
	case res.othersGotThrough:
		return ending.Request
	default:
		return ending.Suspect
	}
}

// noteInterruption makes the end of the context the reason why the call ends, unless the attempt
// has ended it anyway.
func (a *attempts) noteInterruption(res *result, ctxErr error) {
	hasOwnReason := res.Class == retry.Final || res.reason == ending.Interrupted || res.reason == ending.Unavailable
	if !hasOwnReason {
		a.history.add(&a.call.HTTP, interrupted("not repeated", ctxErr))
	}
}

// waitCause names the wait between a failed attempt and the next.
func waitCause(res *result) rule.Cause {
	switch {
	case res.setback != nil:
		return CauseToken
	case res.reason == ending.RateLimited:
		return rule.Hold
	case res.reason == ending.QuotaExhausted:
		return rule.DailyBrake
	default:
		return CauseBackoff
	}
}
