package linkharbor

import (
	"cmp"
	"context"
	"time"

	"github.com/linkharbor/linkharbor/internal/ending"
	"github.com/linkharbor/linkharbor/internal/job"
	"github.com/linkharbor/linkharbor/internal/retry"
	"github.com/linkharbor/linkharbor/internal/roundtrip"
)

// retryStage repeats the stages below it, and makes the result of the whole call. They report what
// happened. This stage alone counts the retries, and decides whether one follows (retry_plan.go).
type retryStage struct {
	next    stage
	policy  retry.Policy
	holdUps holdUps
	waits   waitReporter
}

func (s *retryStage) do(ctx context.Context, req *request) result {
	a := &attempts{stage: s, ctx: ctx, req: req, began: time.Now()}
	a.recallFromJob()

	ctxErr := retry.Loop(ctx, a)
	a.waiting.end(ctx, req.patience)
	if ctxErr != nil {
		a.history.add(&req.http, interrupted("waiting to retry", ctxErr))
	}

	a.reportToJob()
	return a.history.conclude(&req.http)
}

// attempts is one call's state between its attempts.
type attempts struct {
	stage *retryStage
	ctx   context.Context
	req   *request
	began time.Time

	history history
	waiting pause // the wait before the next attempt

	// retries counts the retries that the call has used since the last outage ended.
	retries      retry.Counts
	outagesEnded int

	// throttles counts the 429s to the call's own request, and in a job to the item's earlier ones.
	throttles int

	// setupFailedAt is when the client's set-up was first found at fault.
	setupFailedAt time.Time
}

// Next makes an attempt, and decides on the one after it.
func (a *attempts) Next() (status int, wait time.Duration, again bool) {
	a.waiting.end(a.ctx, a.req.patience)

	a.describeNextAttempt()
	res := a.stage.next.do(a.ctx, a.req)
	res = a.stage.holdUps.explain(a.req, res)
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
	limits := &a.stage.policy.Limits

	req.attempt = attempt{
		number:           a.history.sent + 1,
		isReplay:         a.retries[retry.Unauthorized] > 0,
		isLastReplay:     a.retries[retry.Unauthorized] >= limits[retry.Unauthorized],
		isOftenThrottled: req.item != nil && a.throttles >= max(limits[retry.Throttled], 1),
	}

	req.pace.Retry = a.history.sent > 0
	req.pace.WasThrottled = a.retries[retry.Throttled] > 0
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
	if res.Sent && res.reason != ending.Unauthorized {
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

	isFailedWrite := res.MayHaveRun && res.Class == retry.Transient && !roundtrip.IsRead(a.req.http.Method)
	mayBeBadItem := isFailedWrite || res.fault == ending.Suspect
	if mayBeBadItem && a.req.item != nil {
		a.req.item.SetAside()
	}

	a.history.add(&a.req.http, *res)
}

// faultOf429 says whom a 429 to the call's own request is meant for. That matters only to a job,
// which waits for budget, but not for a request that always gets one.
func (a *attempts) faultOf429(res *result) ending.Fault {
	rate := res.reply.Figures.Rate
	showsEmptyBudget := rate.Limit > 0 && rate.Remaining == 0

	// An attempt that is often throttled leaves only after a check has got through.
	switch {
	case !a.req.attempt.isOftenThrottled || showsEmptyBudget:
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
		a.history.add(&a.req.http, interrupted("not repeated", ctxErr))
	}
}

// recallFromJob has a call of a job go on from the failures of its item's earlier calls.
func (a *attempts) recallFromJob() {
	if a.req.item == nil {
		return
	}

	earlier := a.req.item.Memory().Failures(a.req.route.Endpoint())
	a.req.atGate.FirstFailure = earlier.First
	a.throttles = earlier.Throttles
	a.setupFailedAt = earlier.SetupSince
}

// reportToJob tells a job how its call has ended.
func (a *attempts) reportToJob() {
	item := a.req.item
	if item == nil {
		return
	}

	last := &a.history.last
	var failures job.Failures
	if !showsServiceUp(last) || last.Class == retry.Throttled {
		failures = job.Failures{First: a.req.atGate.FirstFailure, Throttles: a.throttles, SetupSince: a.setupFailedAt}
	}
	item.Memory().SetFailures(a.req.route.Endpoint(), failures)

	failedByOwnFault := last.apiErr != nil && last.fault == ending.Request
	gotThrough := last.err == nil || failedByOwnFault
	if gotThrough && a.req.patience.HasAskedJob() {
		item.GotThrough()
	}
}

// waitCause names the wait between a failed attempt and the next.
func waitCause(res *result) WaitCause {
	switch {
	case res.setback != nil:
		return WaitToken
	case res.reason == ending.RateLimited:
		return WaitRateLimited
	case res.reason == ending.QuotaExhausted:
		return WaitDailyBrake
	default:
		return WaitBackoff
	}
}
