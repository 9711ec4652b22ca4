package linkharbor

import (
	"context"
	"errors"
	"time"

	"github.com/linkharbor/linkharbor/internal/outage"
	"github.com/linkharbor/linkharbor/internal/pacer"
	"github.com/linkharbor/linkharbor/internal/pacer/rule"
	"github.com/linkharbor/linkharbor/internal/retry"
	"github.com/linkharbor/linkharbor/internal/token"
)

// errTurnedBack is the error of a request that lost its pass or its token while it waited for
// budget. The gate stage then starts the attempt over, so no user sees it.
var errTurnedBack = errors.New("linkharbor: turned back to the outage gate")

// bearer is where requests get their Authorization. token.go has the two kinds.
type bearer interface {
	// current returns the token, or nil if await is needed first. It does not wait.
	current(context.Context) *token.Token

	// await waits for a token. If there is none to be had, it returns a result with an error.
	await(context.Context, *request) result

	// answered learns from the result of a request that carried t, and may amend that result.
	answered(ctx context.Context, t *token.Token, req *request, res result) result
}

// admitStage holds a request, which has a pass from the outage gate, until there are a token and
// budget for it. Afterwards it tells the gate, the pacer and the bearer what came back.
type admitStage struct {
	next   stage
	gate   *outage.Gate
	tokens bearer
	pacer  *pacer.Pacer
	hooks  hookList
}

func (s *admitStage) do(ctx context.Context, req *request) result {
	res := s.admit(ctx, req)

	// If this was a check or a trial, and it has shown nothing, another call can have the turn.
	neverTried := !res.Sent && res.Class == retry.Final
	if neverTried {
		s.gate.Unused(req.pass)
	}
	return res
}

// admit gets a token and a permit for req, and sends it.
func (s *admitStage) admit(ctx context.Context, req *request) result {
	if s.tokens.current(ctx) == nil {
		res := s.tokens.await(ctx, req)
		if res.err != nil {
			s.tellGate(ctx, req, &res)
			return res
		}
	}

	// No hook may run while the call holds a permit, so the end of this wait is reported last of all.
	var queued pause
	defer queued.report(ctx)

	permit, err := s.awaitPermit(ctx, req, &queued)
	if err != nil {
		return pacerResult(err, req)
	}

	// That wait may have been long. The token may have expired, or an outage may have begun.
	t := s.tokens.current(ctx)
	pass, hasPass := s.gate.Confirm(&req.atGate, req.pass)
	if t == nil || !hasPass || ctx.Err() != nil {
		s.pacer.Return(permit)
		return result{failure: failure{err: errTurnedBack}}
	}

	req.pass = pass
	req.http.Authorization = t.Header

	res := s.spend(ctx, permit, req)
	return s.tokens.answered(ctx, t, req, res)
}

// awaitPermit waits in the pacer. If the hooks are told of a wait, queued is set to it, and stopped.
func (s *admitStage) awaitPermit(ctx context.Context, req *request, queued *pause) (pacer.Permit, error) {
	var announce func(rule.Verdict)
	if len(s.hooks) > 0 {
		announce = func(v rule.Verdict) {
			queued.end(ctx) // the wait for an earlier cause, if there was one
			*queued = s.hooks.begin(ctx, WaitCause(v.Cause), max(time.Until(v.Until), 0))
		}
	}

	// A check or a trial goes ahead of the calls that have yet to learn of the outage.
	pace := req.pace
	pace.Retry = pace.Retry || req.pass.IsTurn()
	pace.Yields = req.pass.Yield

	permit, err := s.pacer.Acquire(ctx, req.route, pace, announce)
	queued.stop(ctx)
	return permit, err
}

// spend sends req with a permit, and gives the permit back even if the transport panics.
func (s *admitStage) spend(ctx context.Context, permit pacer.Permit, req *request) (res result) {
	defer func() {
		reply := replyForPacer(&res)
		reply.Timeout = req.http.Timeout

		res.resetAt = s.pacer.Finish(ctx, permit, reply)
		if res.apiErr != nil {
			res.apiErr.Quota = res.snapshot()
		}
	}()

	if req.progress != nil {
		req.progress.leaving()
	}
	res = s.next.do(ctx, req)

	// The gate hears first. Otherwise the permit could go to another call, which would be sent into
	// an outage that this reply has just shown.
	s.tellGate(ctx, req, &res)
	return res
}

// tellGate passes on what res shows of the service, and adds the gate's finding to a failure.
func (s *admitStage) tellGate(ctx context.Context, req *request, res *result) {
	if showsServiceUp(res) {
		s.gate.Answered(&req.atGate, req.pass, cheapRead(req, res))
		return
	}

	// The end of the call's own context may be all that is wrong, unless the server has answered.
	mayBeOwnFault := ctx.Err() != nil && res.apiErr == nil
	if !showsServiceDown(res) || mayBeOwnFault {
		return
	}

	evidence := evidenceForGate(req, res)
	finding := s.gate.Failed(&req.atGate, req.pass, evidence)

	res.fault = finding.Fault
	res.orders.Held = finding.Holds
	res.orders.Free = res.orders.Free || finding.Excused
}
