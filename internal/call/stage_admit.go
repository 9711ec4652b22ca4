package call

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

// bearer is where requests get their Authorization. bearer.go has the two kinds.
type bearer interface {
	// current returns the token, or nil if await is needed first. It does not wait.
	current(context.Context) *token.Token

	// await waits for a token. If there is none to be had, it returns a result with an error.
	await(context.Context, *attempt) result

	// answered learns from the result of a request that carried t, and may amend that result.
	answered(ctx context.Context, t *token.Token, at *attempt, res result) result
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

func (s *admitStage) do(ctx context.Context, at *attempt) result {
	// A check that the gate asked for has its pass already. If it loses that, it is no longer needed.
	if at.check != nil && at.check.pass.IsInquiry() {
		res, _ := s.admit(ctx, at, at.check.pass)
		return res
	}

	for {
		pass, err := s.enter(ctx, at)
		if err != nil {
			return s.holdUps.refusedAtGate(err, at)
		}
		if pass.Check != nil {
			return result{wantsCheck: &check{get: *pass.Check, pass: pass}}
		}

		res, wasTurnedBack := s.admit(ctx, at, pass)
		if !wasTurnedBack {
			res.outagesEnded = pass.Outages
			return res
		}

		// It has queued once already, so it keeps its place ahead of newer calls.
		at.pace.Retry = true
	}
}

// enter waits for a pass, and reports the wait if there is one.
func (s *admitStage) enter(ctx context.Context, at *attempt) (outage.Pass, error) {
	var waiting pause
	pass, err := s.gate.Enter(ctx, &at.gateCall, at.patience, func(planned time.Duration) {
		waiting = s.waits.begin(ctx, CauseOutage, planned)
	})

	waiting.end(ctx, at.patience)
	return pass, err
}

// admit gets a token and a permit for the request, and sends it. It is turned back if it has lost its pass,
// its token or its time while it waited for budget.
func (s *admitStage) admit(ctx context.Context, at *attempt, pass outage.Pass) (res result, wasTurnedBack bool) {
	// If this was a check or a trial, and it has shown nothing, another call can make it.
	defer func() {
		neverTried := !res.Sent && res.Class == retry.Final
		if neverTried {
			s.gate.Unused(pass)
		}
	}()

	if s.tokens.current(ctx) == nil {
		res = s.tokens.await(ctx, at)
		if res.err != nil {
			s.tellGate(at, pass, &res)
			return res, false
		}
	}

	// No hook may run while the call holds a permit, so the end of this wait is reported last of all.
	var queued pause
	defer queued.report(ctx)

	permit, err := s.awaitPermit(ctx, at, pass, &queued)
	if err != nil {
		return s.holdUps.refusedByPacer(err, at), false
	}

	t := s.tokens.current(ctx)

	var hasPass bool
	pass, hasPass = s.gate.Confirm(&at.gateCall, pass)
	if t == nil || !hasPass || at.patience.Err(ctx) != nil {
		s.pacer.Return(permit)
		return result{}, true
	}

	at.out.Authorization = t.Header
	res = s.spend(ctx, at, pass, permit)
	return s.tokens.answered(ctx, t, at, res), false
}

// awaitPermit waits in the pacer. If the hooks are told of a wait, queued is set to it, and stopped.
func (s *admitStage) awaitPermit(ctx context.Context, at *attempt, pass outage.Pass, queued *pause) (pacer.Permit, error) {
	var announce func(rule.Verdict)
	if hooks := s.waits.hooks; len(hooks) > 0 {
		announce = func(v rule.Verdict) {
			queued.end(ctx, at.patience) // the wait for an earlier cause, if there was one
			*queued = hooks.begin(ctx, v.Cause, max(time.Until(v.Until), 0))
		}
	}

	// A check or a trial goes ahead of the calls that have yet to learn of the outage.
	pace := at.pace
	pace.Retry = pace.Retry || pass.IsInquiry()
	pace.Yields = pace.Yields || pass.Yield

	permit, err := s.pacer.Acquire(ctx, at.route, pace, at.patience, announce)
	queued.stop(ctx, at.patience)
	return permit, err
}

// spend sends the request with a permit, and gives the permit back even if the transport panics.
func (s *admitStage) spend(ctx context.Context, at *attempt, pass outage.Pass, permit pacer.Permit) (res result) {
	reply := rule.Reply{Result: rule.Failed} // If the transport panics, the request may have been counted.
	defer func() {
		reply.Timeout = at.out.Timeout

		res.resetAt = s.pacer.Finish(ctx, permit, reply)
		if res.answer != nil {
			res.answer = res.answer.withResetAt(res.resetAt)
			res.err = res.answer.err
		}
	}()

	if at.onLeave != nil {
		at.onLeave()
	}
	res = s.next.do(ctx, at)
	reply = replyForPacer(&res)

	if res.Sent && (res.err == nil || ranOutOfTime(&res)) {
		s.trips.Note(at.route.Endpoint(), time.Since(res.reply.Sent))
	}

	// The gate hears first. Otherwise the permit could go to another call, which would be sent into
	// an outage that this reply has just shown.
	s.tellGate(at, pass, &res)
	return res
}

// tellGate passes on what res shows of the service, and adds the gate's finding to a failure.
func (s *admitStage) tellGate(at *attempt, pass outage.Pass, res *result) {
	switch {
	case res.Class == retry.Throttled:
		res.othersGotThrough = s.gate.Throttled(&at.gateCall, pass)

	case showsServiceUp(res):
		s.gate.Answered(&at.gateCall, pass, cheapRead(at, res))

	case showsServiceDown(res):
		finding := s.gate.Failed(&at.gateCall, pass, evidenceForGate(at, res))
		res.fault = finding.Fault
		res.isHeld = finding.Holds
		res.isOutage = finding.Excused
	}
}
