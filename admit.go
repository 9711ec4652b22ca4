package linkharbor

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/linkharbor/linkharbor/internal/pacer"
	"github.com/linkharbor/linkharbor/internal/pacer/rule"
	"github.com/linkharbor/linkharbor/internal/retry"
	"github.com/linkharbor/linkharbor/internal/token"
)

// bearer is where requests get their Authorization.
type bearer interface {
	// current does not wait. It returns nil if await is needed.
	current(context.Context) *token.Token
	// await waits for a token, and returns a result with an error if there is none.
	await(context.Context, *request) result
	// answered learns from the result of a request that carried t, and may amend it.
	answered(ctx context.Context, t *token.Token, req *request, res result) result
}

// admitStage holds a request until it has a token and budget, and tells each what
// came back.
type admitStage struct {
	next   stage
	tokens bearer
	pacer  *pacer.Pacer
	hooks  hookList
}

func (s *admitStage) do(ctx context.Context, req *request) result {
	for {
		if res, settled := s.try(ctx, req); settled {
			return res
		}
		req.pace.Retry = true // it has queued once already
	}
}

// try gives up unsettled if what it had waited for was lost during a later wait.
func (s *admitStage) try(ctx context.Context, req *request) (res result, settled bool) {
	if err := ctx.Err(); err != nil {
		return result{err: fmt.Errorf("linkharbor: %w", err)}, true
	}
	// An exchange comes first, so that it holds no place in the pacer.
	if s.tokens.current(ctx) == nil {
		if res := s.tokens.await(ctx, req); res.err != nil {
			return res, true
		}
	}
	var queued pause
	defer queued.report(ctx) // only once the ticket is back
	var announce func(rule.Verdict)
	if len(s.hooks) > 0 {
		announce = func(v rule.Verdict) { queued = s.hooks.begin(ctx, WaitCause(v.Cause), max(time.Until(v.Until), 0)) }
	}
	ticket, err := s.pacer.Acquire(ctx, req.route, req.pace, announce)
	if queued.stop(ctx); err != nil {
		return result{err: budgetError(err)}, true
	}
	t := s.tokens.current(ctx)
	if t == nil {
		s.pacer.Return(ticket)
		return result{}, false
	}
	req.http.Authorization = t.Header
	return s.tokens.answered(ctx, t, req, s.spend(ctx, ticket, req)), true
}

// spend uses a ticket, and gives it back even if the transport panics.
func (s *admitStage) spend(ctx context.Context, ticket pacer.Ticket, req *request) (res result) {
	defer func() {
		if res.resetAt = s.pacer.Finish(ctx, ticket, toldToPacer(&res)); res.apiErr != nil {
			res.apiErr.Quota = res.snapshot()
		}
	}()
	return s.next.do(ctx, req)
}

func toldToPacer(res *result) rule.Reply {
	r := res.reply
	if r == nil {
		return rule.Reply{Result: rule.Failed}
	}
	told := rule.Reply{Sent: r.Sent, Received: r.Received, Date: r.Date}
	if !r.Cached {
		told.Figures = r.Figures
	}
	switch e := res.apiErr; {
	case r.Succeeded() && !r.Cached:
		told.Result = rule.Served
	case e != nil && e.Is(ErrQuotaExhausted):
		told.Result, told.Wait, told.Err = rule.Exhausted, res.Wait, sharedCopy(res)
	case res.Class == retry.Throttled:
		told.Result, told.Wait, told.Err = rule.Throttled, res.Wait, sharedCopy(res)
	case e != nil && isFree(e), r.Status == 0 && !res.MayHaveRun:
		told.Result = rule.Uncounted
	}
	return told
}

// sharedCopy is an answer as other calls get to see it, while this one still writes to it.
func sharedCopy(res *result) *APIError {
	shared := *res.apiErr
	shared.Quota = newSnapshot(res.reply.Figures, res.reply.Received, res.reply.Received.Add(res.Wait))
	return &shared
}

// isFree lists the failures that the service does not count.
func isFree(e *APIError) bool {
	return e.StatusCode == http.StatusBadRequest || e.StatusCode == http.StatusUnauthorized ||
		e.Code == "insufficient_scope" || e.Code == "validation_failed"
}

func budgetError(err error) error {
	var r *pacer.Refusal
	if !errors.As(err, &r) {
		return fmt.Errorf("linkharbor: waiting for budget: %w", err)
	}
	switch r.Cause {
	case rule.DailySpent, rule.FreeSpent, rule.NoFigures:
		err = fmt.Errorf("%w: not sent, as %s", ErrQuotaExhausted, r.Cause)
	default:
		err = fmt.Errorf("%w: not sent, as there is no budget for %v (%s)", ErrRateLimited, time.Until(r.Until).Round(time.Millisecond), r.Cause)
	}
	return &heldError{after(err, r.Err), r.Until}
}
