package linkharbor

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/linkharbor/linkharbor/internal/errs"
	"github.com/linkharbor/linkharbor/internal/retry"
	"github.com/linkharbor/linkharbor/internal/roundtrip"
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
		a.last.err = errs.After(fmt.Errorf("linkharbor: waiting to retry: %w", interrupted), a.last.err)
	}
	if a.last.err != nil {
		a.last.err, a.last.apiErr = a.explain(a.last.err), a.answered
	}
	return a.last
}

// attempts is one call's state between its attempts.
type attempts struct {
	stage *retryStage
	ctx   context.Context
	req   *request

	call       retry.Call
	last       result
	answered   *APIError // the last answer that still stands
	mayHaveRun bool      // any attempt
	waiting    pause
}

// Next makes an attempt, and decides on the one after it.
func (a *attempts) Next() (status int, wait time.Duration, again bool) {
	a.waiting.end(a.ctx)
	req, retries, sent := a.req, &a.call.Retries, a.last.attempts
	req.pace.Retry, req.pace.WasThrottled = sent > 0, retries[retry.Throttled] > 0
	req.pace.Yields = a.last.Guessed // let another call find out whether the guess was right
	req.attempt.number, req.attempt.replay = sent+1, retries[retry.Unauthorized] > 0
	req.attempt.lastReplay = retries[retry.Unauthorized] >= a.stage.policy.Limits[retry.Unauthorized]

	res := a.stage.next.do(a.ctx, req)
	if res.attempts = sent; res.Sent {
		res.attempts, status = sent+1, res.reply.Status
	} else {
		res.reply, res.resetAt = a.last.reply, a.last.resetAt
	}
	a.note(res)
	if res.err == nil || a.ctx.Err() != nil {
		return status, 0, false
	}
	if wait, again = a.stage.policy.Decide(a.call, res.Outcome, time.Now(), rand.Float64()); again && !res.Free && !res.Held {
		retries[res.Class]++
	}
	if wait > 0 {
		a.waiting = a.stage.hooks.begin(a.ctx, waitCause(res.Outcome), wait)
	}
	return status, wait, again
}

func (a *attempts) note(res result) {
	a.last, a.mayHaveRun = res, a.mayHaveRun || res.MayHaveRun
	switch e := a.answered; {
	case res.apiErr != nil:
		a.answered = res.apiErr
	case e != nil && res.MayHaveRun && a.isWrite() && (e.kind() != nil || e.StatusCode < 500):
		a.answered = nil // that refusal would now pass for leave to send the write again
	}
}

func (a *attempts) isWrite() bool { return !a.call.Repeatable || !roundtrip.IsRead(a.req.http.Method) }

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
		err = errs.After(err, a.answered)
	}
	if ctxErr := a.ctx.Err(); ctxErr != nil && last.Class != retry.Final && !errors.Is(err, ctxErr) {
		err = errs.After(fmt.Errorf("linkharbor: %w", ctxErr), err)
	}
	if last.attempts > 1 && last.Sent && last.apiErr == nil {
		err = fmt.Errorf("%w (%d attempts in all)", err, last.attempts)
	}
	switch {
	case a.mayHaveRun && !a.call.Repeatable:
		return fmt.Errorf("%w: %w", errNotRepeated, err)
	case a.mayHaveRun && a.isWrite():
		return fmt.Errorf("%w: %w", ErrOutcomeUnknown, err)
	case !a.mayHaveRun && (!last.Sent || last.reply.Status == 0 || last.Class != retry.Final && a.ctx.Err() != nil):
		return notSent(err)
	}
	return err
}
