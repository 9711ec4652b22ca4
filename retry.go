package linkharbor

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/linkharbor/linkharbor/internal/retry"
)

// retryStage repeats the stages below it for as long as the policy says. Its result
// is the last attempt's, with the last reply and an error that tells of them all.
type retryStage struct {
	next   stage
	policy retry.Policy
	hooks  hookList
}

func (s *retryStage) do(ctx context.Context, req *request) result {
	req.attempt.callBegan = time.Now()
	a := &attempts{stage: s, ctx: ctx, req: req, call: retry.Call{Repeatable: req.http.Repeatable, NoWait: req.pace.NoWait}}
	a.call.Deadline, _ = ctx.Deadline()
	interrupted := retry.Loop(ctx, a)
	a.waiting.end(ctx)
	if interrupted != nil {
		a.last.err = after(fmt.Errorf("linkharbor: waiting to retry: %w", interrupted), a.last.err)
	}
	if a.last.err != nil {
		a.last.err = a.explain(a.last.err)
	}
	return a.last
}

// attempts is one call's state between its attempts.
type attempts struct {
	stage *retryStage
	ctx   context.Context
	req   *request

	call     retry.Call
	last     result
	answered *APIError // the last one, of any attempt
	waiting  pause
}

// Next makes an attempt, and decides on the one after it.
func (a *attempts) Next() (status int, wait time.Duration, again bool) {
	a.waiting.end(a.ctx)
	req, retries, sent := a.req, &a.call.Retries, a.last.attempts
	req.pace.Retry, req.pace.WasThrottled = sent > 0, retries[retry.Throttled] > 0
	req.attempt.number, req.attempt.replay = sent+1, retries[retry.Unauthorized] > 0
	req.attempt.lastReplay = retries[retry.Unauthorized] >= a.stage.policy.Limits[retry.Unauthorized]

	res := a.stage.next.do(a.ctx, req)
	if res.attempts = sent; res.Sent {
		res.attempts, status = sent+1, res.reply.Status
	} else {
		res.reply, res.resetAt = a.last.reply, a.last.resetAt
	}
	if a.last = res; res.apiErr != nil {
		a.answered = res.apiErr
	}
	if res.err == nil || a.ctx.Err() != nil {
		return status, 0, false
	}
	if wait, again = a.stage.policy.Decide(a.call, res.Outcome, time.Now(), rand.Float64()); again && !res.Free {
		retries[res.Class]++
	}
	if wait > 0 {
		a.waiting = a.stage.hooks.begin(a.ctx, waitCause(res.Outcome), wait)
	}
	return status, wait, again
}

func waitCause(last retry.Outcome) WaitCause {
	switch {
	case !last.NotBefore.IsZero():
		return WaitToken
	case last.Class == retry.Throttled:
		return WaitRateLimited
	}
	return WaitBackoff
}

// explain adds to a call's last error what its earlier attempts knew.
func (a *attempts) explain(err error) error {
	last := &a.last
	if a.answered != nil && !errors.As(err, new(*APIError)) {
		err = after(err, a.answered)
	}
	if ctxErr := a.ctx.Err(); ctxErr != nil && last.Class != retry.Final && !errors.Is(err, ctxErr) {
		err = after(fmt.Errorf("linkharbor: %w", ctxErr), err)
	}
	if last.attempts > 1 && last.Sent && last.apiErr == nil {
		err = fmt.Errorf("%w (%d attempts in all)", err, last.attempts)
	}
	if last.MayHaveRun && !a.call.Repeatable {
		err = fmt.Errorf("%w, so not repeated: %w", ErrOutcomeUnknown, err)
	}
	return err
}
