package linkharbor

import (
	"context"
	"math/rand/v2"
	"time"

	"github.com/linkharbor/linkharbor/internal/ending"
	"github.com/linkharbor/linkharbor/internal/retry"
)

// retryStage repeats the stages below it for as long as the policy says, or in a bulk job for as
// long as the job would wait. Its result is that of the whole call.
type retryStage struct {
	next   stage
	policy retry.Policy
	waits  waitReporter
}

func (s *retryStage) do(ctx context.Context, req *request) result {
	req.attempt.callBegan = time.Now()
	req.attempt.limits = &s.policy.Limits

	a := &attempts{stage: s, ctx: ctx, req: req}

	ctxErr := retry.Loop(ctx, a)
	a.waiting.end(ctx)
	if ctxErr != nil {
		a.history.add(&req.http, interrupted("waiting to retry", ctxErr))
	}

	a.patience.finish(req, &a.history.last)
	return a.history.conclude(&req.http)
}

// attempts is one call's state between its attempts.
type attempts struct {
	stage *retryStage
	ctx   context.Context
	req   *request

	history  history
	patience jobPatience
	waiting  pause // the wait before the next attempt
}

// Next makes an attempt, and decides on the one after it.
func (a *attempts) Next() (status int, wait time.Duration, again bool) {
	a.waiting.end(a.ctx)
	began := time.Now()

	a.describeNextAttempt()
	res := a.stage.next.do(a.ctx, a.req)
	a.history.add(&a.req.http, res)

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

	callerRetries := a.req.noRetries && res.Class != retry.Stale
	if callerRetries {
		return status, 0, false
	}

	wait, again = a.decideByPolicy(&res)
	if !again {
		wait, again = a.decideByJob(&res, began)
	}

	if again && a.req.progress != nil {
		a.req.progress.between(a.history)
	}
	if wait > 0 {
		a.waiting = a.stage.waits.begin(a.ctx, waitCause(&res), wait)
	}
	return status, wait, again
}

// describeNextAttempt tells the stages below where the call stands.
func (a *attempts) describeNextAttempt() {
	req := a.req
	req.attempt.number = a.history.sent + 1

	req.pace.Retry = a.history.sent > 0
	req.pace.WasThrottled = req.attempt.retries[retry.Throttled] > 0
}

// noteInterruption makes the end of the context the reason why the call ends, unless the attempt
// has ended it anyway.
func (a *attempts) noteInterruption(res *result, ctxErr error) {
	hasOwnReason := res.Class == retry.Final || res.reason == ending.Interrupted || res.reason == ending.Unavailable
	if !hasOwnReason {
		a.history.add(&a.req.http, interrupted("not repeated", ctxErr))
	}
}

// decideByPolicy says whether the retry rule allows another attempt after res, and counts it if so.
func (a *attempts) decideByPolicy(res *result) (wait time.Duration, again bool) {
	retries := &a.req.attempt.retries

	// The request has got past the check of its token. If a later one gets a 401, that is a new
	// case, and no sign of a bad key.
	if res.Sent && res.Class != retry.Unauthorized {
		retries[retry.Unauthorized] = 0
	}

	call := retry.Call{
		Retries:    *retries,
		Repeatable: a.req.http.Repeatable,
		NoWait:     a.req.pace.NoWait,
	}
	call.Deadline, _ = a.ctx.Deadline()

	wait, again = a.stage.policy.Decide(call, res.Outcome, res.orders, time.Now(), rand.Float64())

	// A failure from before this call began, or during an outage, says nothing about this request.
	// It does not use up one of the call's retries.
	usesRetry := again && !res.orders.Free
	if usesRetry {
		retries[res.Class]++
	}
	return wait, again
}

// decideByJob says whether a call that would end with res waits in place, because its job would wait
// anyway. The attempt began at the given time.
func (a *attempts) decideByJob(res *result, began time.Time) (wait time.Duration, again bool) {
	isLostWrite := a.history.mayHaveRun && !a.req.http.Repeatable
	if a.req.item == nil || isLostWrite {
		return 0, false
	}

	wait, again = a.patience.decide(a.ctx, a.req, res, began)

	// The call's own 429s still count, or a request that always gets one would never be found out.
	ownThrottle := res.Sent && res.Class == retry.Throttled
	if again && ownThrottle {
		a.req.attempt.retries[retry.Throttled]++
	}
	return wait, again
}

// waitCause names the wait between a failed attempt and the next.
func waitCause(res *result) WaitCause {
	switch {
	case res.lacksToken:
		return WaitToken
	case res.reason == ending.RateLimited:
		return WaitRateLimited
	case res.reason == ending.QuotaExhausted:
		return WaitDailyBrake
	default:
		return WaitBackoff
	}
}
