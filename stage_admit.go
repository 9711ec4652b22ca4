package linkharbor

import (
	"context"
	"time"

	"github.com/linkharbor/linkharbor/internal/outage"
	"github.com/linkharbor/linkharbor/internal/pacer"
	"github.com/linkharbor/linkharbor/internal/pacer/rule"
	"github.com/linkharbor/linkharbor/internal/patience"
	"github.com/linkharbor/linkharbor/internal/retry"
	"github.com/linkharbor/linkharbor/internal/token"
)

// bearer is where requests get their Authorization. token.go has the two kinds.
type bearer interface {
	// current returns the token, or nil if await is needed first. It does not wait.
	current(context.Context) *token.Token

	// await waits for a token. If there is none to be had, it returns a result with an error.
	await(context.Context, *request) result

	// answered learns from the result of a request that carried t, and may amend that result.
	answered(ctx context.Context, t *token.Token, req *request, res result) result
}

// admitStage holds a request until it has a pass from the outage gate, a token and budget, in that
// order. So in an outage only checks and trials ask for a token and budget. Afterwards it tells the
// gate, the pacer and the bearer what came back.
type admitStage struct {
	next    stage
	gate    *outage.Gate
	tokens  bearer
	pacer   *pacer.Pacer
	trips   *patience.Trips
	holdUps holdUps
	waits   waitReporter
}

func (s *admitStage) do(ctx context.Context, req *request) result {
	// Such a check has its pass already. If it loses that, it is no longer needed.
	if req.check != nil && req.check.pass.IsInquiry() {
		res, _ := s.admit(ctx, req, req.check.pass)
		return res
	}

	for {
		pass, err := s.enter(ctx, req)
		if err != nil {
			return s.holdUps.refusedAtGate(err, req)
		}
		if pass.Check != nil {
			return result{wantsCheck: &check{get: *pass.Check, pass: pass}}
		}

		res, wasTurnedBack := s.admit(ctx, req, pass)
		if !wasTurnedBack {
			res.outagesEnded = pass.Outages
			return res
		}

		// It has queued once already, so it keeps its place ahead of newer calls.
		req.pace.Retry = true
	}
}

// enter waits for a pass, and reports the wait if there is one.
func (s *admitStage) enter(ctx context.Context, req *request) (outage.Pass, error) {
	if req.joiners != nil {
		req.atGate.Joiners = req.joiners()
	}

	var waiting pause
	pass, err := s.gate.Enter(ctx, &req.atGate, req.patience, func(planned time.Duration) {
		waiting = s.waits.begin(ctx, WaitOutage, planned)
	})

	waiting.end(ctx, req.patience)
	return pass, err
}

// admit gets a token and a permit for req, and sends it. req is turned back if it has lost its pass,
// its token or its time while it waited for budget.
func (s *admitStage) admit(ctx context.Context, req *request, pass outage.Pass) (res result, wasTurnedBack bool) {
	// If this was a check or a trial, and it has shown nothing, another call can make it.
	defer func() {
		neverTried := !res.Sent && res.Class == retry.Final
		if neverTried {
			s.gate.Unused(pass)
		}
	}()

	if s.tokens.current(ctx) == nil {
		res = s.tokens.await(ctx, req)
		if res.err != nil {
			s.tellGate(ctx, req, pass, &res)
			return res, false
		}
	}

	// No hook may run while the call holds a permit, so the end of this wait is reported last of all.
	var queued pause
	defer queued.report(ctx)

	permit, err := s.awaitPermit(ctx, req, pass, &queued)
	if err != nil {
		return s.holdUps.refusedByPacer(err, req), false
	}

	t := s.tokens.current(ctx)
	pass, hasPass := s.gate.Confirm(&req.atGate, pass)
	if t == nil || !hasPass || req.patience.Err(ctx) != nil {
		s.pacer.Return(permit)
		return result{}, true
	}

	req.http.Authorization = t.Header
	res = s.spend(ctx, req, pass, permit)
	return s.tokens.answered(ctx, t, req, res), false
}

// awaitPermit waits in the pacer. If the hooks are told of a wait, queued is set to it, and stopped.
func (s *admitStage) awaitPermit(ctx context.Context, req *request, pass outage.Pass, queued *pause) (pacer.Permit, error) {
	var announce func(rule.Verdict)
	if hooks := s.waits.hooks; len(hooks) > 0 {
		announce = func(v rule.Verdict) {
			queued.end(ctx, req.patience) // the wait for an earlier cause, if there was one
			*queued = hooks.begin(ctx, WaitCause(v.Cause), max(time.Until(v.Until), 0))
		}
	}

	// A check or a trial goes ahead of the calls that have yet to learn of the outage.
	pace := req.pace
	pace.Retry = pace.Retry || pass.IsInquiry()
	pace.Yields = pass.Yield

	permit, err := s.pacer.Acquire(ctx, req.route, pace, req.patience, announce)
	queued.stop(ctx, req.patience)
	return permit, err
}

// spend sends req with a permit, and gives the permit back even if the transport panics.
func (s *admitStage) spend(ctx context.Context, req *request, pass outage.Pass, permit pacer.Permit) (res result) {
	reply := rule.Reply{Result: rule.Failed} // If the transport panics, the request may have been counted.
	defer func() {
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
	reply = replyForPacer(&res)

	if res.Sent && (res.err == nil || ranOutOfTime(&res)) {
		s.trips.Note(req.route.Endpoint(), time.Since(res.reply.Sent))
	}

	// The gate hears first. Otherwise the permit could go to another call, which would be sent into
	// an outage that this reply has just shown.
	s.tellGate(ctx, req, pass, &res)
	return res
}

// tellGate passes on what res shows of the service, and adds the gate's finding to a failure.
func (s *admitStage) tellGate(ctx context.Context, req *request, pass outage.Pass, res *result) {
	// The end of the call's own context may be all that is wrong, unless the server has answered.
	mayBeOwnFault := ctx.Err() != nil && res.apiErr == nil

	switch {
	case res.Class == retry.Throttled:
		res.othersGotThrough = s.gate.Throttled(&req.atGate, pass)

	case showsServiceUp(res):
		s.gate.Answered(&req.atGate, pass, cheapRead(req, res))

	case showsServiceDown(res) && !mayBeOwnFault:
		finding := s.gate.Failed(&req.atGate, pass, evidenceForGate(req, res))
		res.fault = finding.Fault
		res.isHeld = finding.Holds
		res.isOutage = finding.Excused
	}
}
