package call

import (
	"math/rand/v2"
	"time"

	"github.com/linkharbor/linkharbor/internal/job"
	"github.com/linkharbor/linkharbor/internal/outcome"
	"github.com/linkharbor/linkharbor/internal/retry"
	"github.com/linkharbor/linkharbor/internal/waitlimit"
)

// This file says whether a failed attempt is repeated, and after how long.

// firstSetupWait is how long a job's call first waits for the client's key or settings to work again. Each
// later wait doubles the time that has been waited.
const firstSetupWait = time.Second

// plan is the wait before another attempt.
type plan struct {
	// least is the shortest wait that will do, and jitter is the random time to add to it.
	least  time.Duration
	jitter time.Duration

	// ordered is how much of least the call was told to wait, and kind is how the wait limit counts that
	// part. The rest is the client's own backoff.
	kind    waitlimit.Kind
	ordered time.Duration
}

// decide says whether another attempt follows the failure res, and counts it if so.
func (a *attempts) decide(res *result) (wait time.Duration, again bool) {
	// The server may have applied the request, and a second one could be applied too.
	if a.history.mayHaveRun && !a.call.HTTP.Repeatable {
		return 0, false
	}

	callerRetries := a.call.NoRetries && res.Kind != retry.Stale
	if callerRetries {
		return 0, false
	}

	if res.proxy.waitedFor != "" {
		return a.askAgain(res)
	}

	isFree := a.isFree(res)

	// The bearer keeps the limit for 401s: it gives the last one the kind retry.Final.
	hasRetry := res.Kind == retry.Unauthorized || a.retries[res.Kind] < a.policy.Limits[res.Kind]

	var next plan
	switch {
	case res.Kind != retry.Final && (isFree || hasRetry):
		next, again = a.planRetry(res), true
	case a.call.item != nil:
		next, again = a.planForJob(res)
	}
	if !again {
		return 0, false
	}

	if !isFree {
		a.retries[res.Kind]++
	}
	return a.fit(next)
}

// isFree reports whether res says nothing about this request, and so uses up none of its retries.
func (a *attempts) isFree(res *result) bool {
	if res.verdict.IsFree {
		return true
	}

	// It is an exchange that failed before this call began.
	isRemembered := res.exchangeFailure != nil && !res.exchangeFailure.Remembered.IsZero()
	return isRemembered && !res.exchangeFailure.Remembered.After(a.began)
}

// planRetry returns the wait before a retry that the policy allows.
func (a *attempts) planRetry(res *result) plan {
	// The call will wait at the circuit breaker, so it needs no wait here.
	if res.verdict.IsHeld {
		return plan{}
	}

	// The calls that wait for a token all try again together, at the time of the next exchange.
	if res.exchangeFailure != nil && !res.exchangeFailure.NextExchange.IsZero() {
		wait := max(time.Until(res.exchangeFailure.NextExchange), 0)
		return plan{least: wait, kind: waitlimit.RetryAfter, ordered: min(res.Wait, wait)}
	}

	next := plan{kind: waitlimit.RetryAfter, ordered: res.Wait}
	next.least, next.jitter = a.policy.Pause(res.Attempt, a.retries[res.Kind], rand.Float64())
	if res.Kind == retry.Throttled {
		next.kind = waitlimit.Hold
		next.least = max(next.least, a.restOfMinute(res))
	}
	return next
}

// leavesWaitToGuess reports whether r is a 429 that shows a spent budget, and does not say when that
// comes back.
func (r *result) leavesWaitToGuess() bool {
	isAnswered429 := r.Kind == retry.Throttled && r.answer != nil
	return isAnswered429 && !r.answer.HasRetryAfter && r.answer.showsEmptyBudget()
}

// restOfMinute returns the wait before the last retry of a call whose waits are guesses. Those could all
// end within the minute that is spent, so the last makes them add up to a whole one.
// It returns 0 for any other retry, and if the call may not wait that long.
func (a *attempts) restOfMinute(res *result) time.Duration {
	earlier := a.retries[retry.Throttled]
	isLastRetry := earlier+1 == a.policy.Limits[retry.Throttled]
	if !isLastRetry || !res.leavesWaitToGuess() {
		return 0
	}

	rest := time.Minute - time.Duration(earlier)*res.Wait
	if !a.call.waitLimit.Allows(waitlimit.Hold, time.Now().Add(rest)) {
		return 0
	}
	return rest
}

// planForJob returns the wait of a job's call that would end outside a job. If it ended, the job would
// have to start its item again. planForJob reports false if waiting would not help.
func (a *attempts) planForJob(res *result) (plan, bool) {
	if res.class == outcome.Misconfigured {
		return a.planSetupTry()
	}

	lacksBudget := res.Kind == retry.Throttled || res.class == outcome.QuotaExhausted
	if !lacksBudget || res.level == outcome.RequestLevel {
		return plan{}, false
	}

	wait := job.PauseUntil(res.retryAt)
	a.call.waitLimit.BeginOutageWait()
	return plan{least: wait, kind: waitlimit.Outage, ordered: wait}, true
}

// planSetupTry returns the wait before a faulty set-up is tried again. It has no random part, so that
// the calls of a job come back together and share one token exchange.
func (a *attempts) planSetupTry() (plan, bool) {
	waited := time.Since(a.setupFailedAt)
	left := job.SetupWait - waited
	return plan{least: min(max(waited, firstSetupWait), left)}, left > 0
}

// fit returns the wait of next, or reports false if the call's wait limit does not allow it. A wait is served
// in full, or not begun.
func (a *attempts) fit(next plan) (wait time.Duration, again bool) {
	waitLimit := a.call.waitLimit
	now := time.Now()

	// With no wait here, the stages below find out whether there is time left, and say why not.
	if next.least == 0 {
		return 0, true
	}

	mayWait := waitLimit.Allows(next.kind, now.Add(next.ordered)) && waitLimit.Allows(waitlimit.Brief, now.Add(next.least))
	if !mayWait {
		return 0, false
	}

	// The random part must leave time for the waits of the attempt itself.
	if end, hasEnd := waitLimit.End(); hasEnd {
		slack := end.Sub(now) - next.least
		next.jitter = min(next.jitter, slack/2)
	}
	return next.least + next.jitter, true
}
