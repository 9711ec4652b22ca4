package linkharbor

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/linkharbor/linkharbor/internal/outage"
	"github.com/linkharbor/linkharbor/internal/pacer"
	"github.com/linkharbor/linkharbor/internal/pacer/rule"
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

// admitStage holds a request until the service is up and there are a token and budget
// for it, and tells each what came back. The gate comes first, so that in an outage
// only its probes ask for a token.
type admitStage struct {
	next   stage
	gate   *outage.Gate
	tokens bearer
	pacer  *pacer.Pacer
	hooks  hookList
}

func (s *admitStage) do(ctx context.Context, req *request) result {
	res, settled := s.try(ctx, req)
	for !settled {
		req.pace.Retry = true // it has queued once already
		res, settled = s.try(ctx, req)
	}
	// Wherever the deadline found it, an outage is why it had not got through.
	if errors.Is(res.err, context.DeadlineExceeded) && ctx.Err() != nil && (req.http.Repeatable || !res.MayHaveRun) {
		if down := s.gate.Down(); down != nil {
			res.err = unavailableError(down, res.err)
		}
	}
	return res
}

// try gives up unsettled if what it had waited for was lost during a later wait.
func (s *admitStage) try(ctx context.Context, req *request) (res result, settled bool) {
	if err := ctx.Err(); err != nil {
		return result{err: fmt.Errorf("linkharbor: %w", err)}, true
	}
	var atGate, queued pause
	defer func() { // only once the pass and the permit are back
		atGate.report(ctx)
		queued.report(ctx)
	}()
	pass, err := s.gate.Enter(ctx, &req.atGate, func(planned time.Duration) { atGate = s.hooks.begin(ctx, WaitOutage, planned) })
	if atGate.stop(ctx); err != nil {
		return result{err: gateError(err)}, true
	}
	defer func() {
		if !res.Sent && res.NotBefore.IsZero() {
			s.gate.Unused(pass)
		}
	}()
	if s.tokens.current(ctx) == nil {
		if res = s.tokens.await(ctx, req); res.err != nil {
			s.tellGate(ctx, pass, req, &res)
			return res, true
		}
	}
	var announce func(rule.Verdict)
	if len(s.hooks) > 0 {
		announce = func(v rule.Verdict) {
			queued.end(ctx) // the wait for an earlier cause, if there was one
			queued = s.hooks.begin(ctx, WaitCause(v.Cause), max(time.Until(v.Until), 0))
		}
	}
	pace := req.pace
	pace.Retry = pace.Retry || pass.InOutage() // a probe goes before those who are yet to learn of it
	pace.Yields = pace.Yields || pass.Yield
	permit, err := s.pacer.Acquire(ctx, req.atGate.Route, pace, announce)
	if queued.stop(ctx); err != nil {
		return result{err: budgetError(err, req.attempt.number > 1)}, true
	}
	t := s.tokens.current(ctx)
	checked, open := s.gate.Check(&req.atGate, pass)
	if t == nil || !open || ctx.Err() != nil {
		s.pacer.Return(permit)
		return result{}, false
	}
	req.http.Authorization = t.Header
	return s.tokens.answered(ctx, t, req, s.spend(ctx, checked, permit, req)), true
}

// spend uses a permit, and gives it back even if the transport panics.
func (s *admitStage) spend(ctx context.Context, pass outage.Pass, permit pacer.Permit, req *request) (res result) {
	defer func() {
		if res.resetAt = s.pacer.Finish(ctx, permit, toldToPacer(&res)); res.apiErr != nil {
			res.apiErr.Quota = res.snapshot()
		}
	}()
	res = s.next.do(ctx, req)
	s.tellGate(ctx, pass, req, &res) // before the permit goes to another call
	return res
}

func (s *admitStage) tellGate(ctx context.Context, pass outage.Pass, req *request, res *result) {
	switch {
	case isAnswer(res):
		if pass.InOutage() {
			s.pacer.Restart()
		}
		s.gate.Answered(pass)
	case isOutage(res) && ctx.Err() == nil:
		res.Held = s.gate.Failed(&req.atGate, pass, toldToGate(res))
	case res.Sent && ctx.Err() != nil && req.http.Repeatable:
		s.gate.Unused(pass)
	}
}
