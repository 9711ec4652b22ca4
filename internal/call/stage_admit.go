package call

import (
	"context"
	"time"

	"github.com/linkharbor/linkharbor/internal/breaker"
	"github.com/linkharbor/linkharbor/internal/outcome"
	"github.com/linkharbor/linkharbor/internal/ratelimit"
	"github.com/linkharbor/linkharbor/internal/ratelimit/rule"
	"github.com/linkharbor/linkharbor/internal/token"
	"github.com/linkharbor/linkharbor/internal/waitlimit"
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

// admitStage holds a request until it has a permit from the circuit breaker, a token and budget, in that
// order. So in an outage only health checks and trials ask for a token and budget. Afterwards it tells the
// breaker, the rate limiter and the bearer what came back.
type admitStage struct {
	next       stage
	breakers   *breaker.Set
	tokens     bearer
	limiter    *ratelimit.Limiter
	latencies  *waitlimit.Latencies
	waitErrors waitErrors
	waits      waitReporter

	// waitsInOutage is false for a client without retries, whose user handles failures. Its breakers stay
	// closed.
	waitsInOutage bool
}

func (s *admitStage) do(ctx context.Context, at *attempt) result {
	// A health check has its permit already. If it loses that, it is no longer needed, and its result is empty.
	if at.check != nil && at.check.permit.IsTurn() {
		res, _ := s.admit(ctx, at, at.check.permit)
		return res
	}

	for {
		breakerPermit, err := s.enter(ctx, at)
		if err != nil {
			return s.waitErrors.refusedByBreaker(err, at)
		}
		if breakerPermit.HealthCheck != nil {
			return result{wantsCheck: &check{get: *breakerPermit.HealthCheck, permit: breakerPermit}}
		}

		res, wasTurnedBack := s.admit(ctx, at, breakerPermit)
		if !wasTurnedBack {
			return res
		}

		// It has queued once already, so it keeps its place ahead of newer calls.
		at.pace.Retry = true
	}
}

// enter waits at the circuit breaker, and reports the wait if there is one.
func (s *admitStage) enter(ctx context.Context, at *attempt) (breaker.Permit, error) {
	var waiting reportedWait
	breakerPermit, err := s.breakers.Enter(ctx, &at.breakerCall, at.waitLimit, func(planned time.Duration) {
		waiting = s.waits.begin(ctx, CauseOutage, planned)
	})

	waiting.end(ctx, at.waitLimit)
	return breakerPermit, err
}

// admit gets a token and budget for a request that the breaker has let in, and sends it. The request is
// turned back unsent if it has to start over: while it waited for budget, the breaker has withdrawn its
// permit, the token has ended, or the call has run out of time.
func (s *admitStage) admit(
	ctx context.Context, at *attempt, breakerPermit breaker.Permit,
) (res result, wasTurnedBack bool) {
	t := s.tokens.current(ctx)
	if t == nil {
		res = s.tokens.await(ctx, at)
		if res.err != nil {
			s.tellBreaker(at, breakerPermit, &res)
			return res, false
		}
		t = s.tokens.current(ctx)
	}

	// The proxy paces its callers, and knows more of the budget than any one of them.
	at.pace.Unpaced = t != nil && isProxyToken(t.Header)

	// No hook may run while the call holds the rate limiter's permit, so the end of this wait is reported
	// last of all.
	var queued reportedWait
	defer queued.report(ctx)

	limiterPermit, err := s.awaitBudget(ctx, at, breakerPermit, &queued)
	if err != nil {
		return s.waitErrors.refusedByLimiter(err, at), false
	}

	t = s.tokens.current(ctx)
	mayStillGo := s.breakers.Confirm(&at.breakerCall, breakerPermit)
	if t == nil || !mayStillGo || at.waitLimit.Err(ctx) != nil {
		s.limiter.Return(limiterPermit)
		return result{}, true
	}

	at.out.Authorization = t.Header
	at.replay = at.replay.at(time.Now())

	res = s.spend(ctx, at, breakerPermit, limiterPermit)
	return s.tokens.answered(ctx, t, at, res), false
}

// awaitBudget waits in the rate limiter. If the hooks are told of a wait, it is stored in queued, for the
// caller to report its end later.
func (s *admitStage) awaitBudget(
	ctx context.Context, at *attempt, breakerPermit breaker.Permit, queued *reportedWait,
) (ratelimit.Permit, error) {
	var announce func(rule.Verdict)
	if hooks := s.waits.hooks; len(hooks) > 0 {
		announce = func(v rule.Verdict) {
			queued.end(ctx, at.waitLimit) // the wait for an earlier cause, if there was one
			*queued = hooks.begin(ctx, v.Cause, max(time.Until(v.Until), 0))
		}
	}

	// A health check or a trial goes ahead of the calls that have yet to learn of the outage.
	pace := at.pace
	pace.Retry = pace.Retry || breakerPermit.IsTurn()

	limiterPermit, err := s.limiter.Acquire(ctx, at.route, pace, at.waitLimit, announce)
	queued.stop(ctx, at.waitLimit)
	return limiterPermit, err
}

// spend sends the request with its permits, and gives the rate limiter's back even if the transport panics.
func (s *admitStage) spend(
	ctx context.Context, at *attempt, breakerPermit breaker.Permit, limiterPermit ratelimit.Permit,
) (res result) {
	reply := rule.Reply{Result: rule.Failed} // If the transport panics, the request may have been counted.
	defer func() {
		reply.Timeout = at.out.Timeout

		res.resetAt = s.limiter.Finish(ctx, limiterPermit, reply)
		if res.answer != nil {
			res.answer = res.answer.withResetAt(res.resetAt)
			res.err = res.answer.err
		}
	}()

	if at.onLeave != nil {
		at.onLeave()
	}
	res = s.next.do(ctx, at)
	reply = replyForLimiter(&res)

	if res.Sent && (res.err == nil || ranOutOfTime(&res)) {
		s.latencies.Note(at.route.Endpoint(), time.Since(res.reply.Sent))
	}

	// The breaker hears first. Otherwise the rate limiter's permit could go to another call, which would be
	// sent into an outage that this reply has just shown.
	s.tellBreaker(at, breakerPermit, &res)
	return res
}

// tellBreaker passes on what res shows of the service, and adds the breaker's verdict to a failure.
func (s *admitStage) tellBreaker(at *attempt, breakerPermit breaker.Permit, res *result) {
	switch {
	case showsServiceUp(res):
		// The answer to a token exchange comes with no reply.
		sentAt := time.Now()
		if res.Sent {
			sentAt = res.reply.Sent
		}
		s.breakers.Answered(&at.breakerCall, breakerPermit, sentAt, cheapRead(at, res))

	case showsServiceDown(res) && s.waitsInOutage:
		// The attempts that the proxy has made count as our own would.
		for range 1 + res.proxy.repeats {
			res.verdict = s.breakers.Failed(&at.breakerCall, breakerPermit, failureForBreaker(at, res))
		}
		if res.verdict.IsOnlyEndpoint && res.level == outcome.ServiceLevel {
			res.level = outcome.EndpointLevel
		}
	}
}
