package call

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/linkharbor/linkharbor/internal/breaker"
	"github.com/linkharbor/linkharbor/internal/outcome"
	"github.com/linkharbor/linkharbor/internal/ratelimit"
	"github.com/linkharbor/linkharbor/internal/ratelimit/rule"
	"github.com/linkharbor/linkharbor/internal/roundtrip"
)

// busyWait is when to come back for a call that only waited for other calls, for a token or for its reply.
const busyWait = time.Second

// shortestOutageWait keeps a caller who comes back at RetryAt from making a tight loop.
const shortestOutageWait = 500 * time.Millisecond

// waitErrors makes the failures of calls that were held up for too long, by an outage or for budget.
type waitErrors struct {
	breakers *breaker.Set
	limiter  *ratelimit.Limiter

	// pageList is nil if the client has no GET with which to read the daily quota.
	pageList *roundtrip.Request
}

// outageFailure returns the failure of a call that an outage has ended. cause is how the call's own
// deadline showed, or nil if the breaker refused the call before that.
func outageFailure(down *breaker.Unavailable, cause error) failure {
	err := outcome.ErrUnavailable
	if down.IsOnlyEndpoint {
		err = fmt.Errorf("%w: the service answers, but one endpoint keeps failing", err)
	}
	if cause != nil {
		err = fmt.Errorf("%w: %w", err, cause)
	}

	f := newFailure(outcome.Unavailable, fmt.Errorf("%w; the last failure: %w", err, down.Last))
	f.retryAt = time.Now().Add(max(time.Until(down.Until), shortestOutageWait))
	if down.IsOnlyEndpoint {
		f.level = outcome.EndpointLevel
	}
	return f
}

// refusedByBreaker returns the result of an attempt for which the breaker gave err in place of a permit.
func (w waitErrors) refusedByBreaker(err error, at *attempt) result {
	var down *breaker.Unavailable
	if !errors.As(err, &down) {
		return interrupted(at.unsentFate(), err)
	}

	// The first health check may only be waiting for budget, while the service is well.
	if down.Unconfirmed {
		if v, isShort := w.limiter.Shortage(at.route, at.pace); isShort {
			return result{failure: shortageFailure(v, at)}
		}
	}
	return result{failure: outageFailure(down, nil)}
}

// refusedByLimiter returns the result of an attempt for which the rate limiter gave err in place of a permit.
func (w waitErrors) refusedByLimiter(err error, at *attempt) result {
	var refusal *ratelimit.Refusal
	if !errors.As(err, &refusal) {
		return interrupted("waiting for budget", err)
	}

	if refusal.Expired != nil {
		res := interrupted("waiting for budget", refusal.Expired)
		res.level = outcome.BudgetLevel
		res.retryAt = refusal.Until
		return res
	}

	res := result{failure: shortageFailure(refusal.Verdict, at)}

	// A fresh reading of the daily quota may show that there is room after all.
	if refusal.Cause == rule.NeedsRecount && w.pageList != nil && at.check == nil {
		res.wantsCheck = &check{get: *w.pageList}
	}
	return res
}

// shortageFailure returns the failure of a call that cannot wait out the rate limiter's verdict.
func shortageFailure(v rule.Verdict, at *attempt) failure {
	fate := at.unsentFate()

	var f failure
	if v.Final {
		err := fmt.Errorf("%w: %s, as %s", outcome.ErrQuotaExhausted, fate, v.Cause)
		f = newFailure(outcome.QuotaExhausted, err)
	} else {
		wait := time.Until(v.Until).Round(time.Millisecond)
		err := fmt.Errorf("%w: %s, as there is no budget for %v (%s)", outcome.ErrRateLimited, fate, wait, v.Cause)
		f = newFailure(outcome.RateLimited, err)
	}

	if v.Err != nil {
		f.err = fmt.Errorf("%w; before that: %w", f.err, v.Err)
	}
	f.retryAt = v.Until
	return f
}

// ranOutOfTime reports whether res was ended by the call's deadline, or by its wait limit shortly before
// that.
func ranOutOfTime(res *result) bool {
	return res.class == outcome.Interrupted && errors.Is(res.err, context.DeadlineExceeded)
}

// explain returns res with an outage or a lack of budget as its failure, if the call has run out of
// time during one. It may have been anywhere by then, even waiting for another call. explain returns
// any other result unchanged.
func (w waitErrors) explain(at *attempt, res result) result {
	isLostWrite := res.MayHaveRun && !at.out.Repeatable
	if !ranOutOfTime(&res) || isLostWrite {
		return res
	}

	down := w.breakers.TroubleFor(&at.breakerCall)
	if down != nil && !down.Unconfirmed {
		res.failure = outageFailure(down, res.err)
		return res
	}

	// The reply was too slow, and the next one may well be quicker.
	if res.Sent {
		res.retryAt = time.Now().Add(busyWait)
		return res
	}

	// The rate limiter has blamed the budget already.
	if res.level == outcome.BudgetLevel {
		return res
	}

	if v, isShort := w.limiter.Shortage(at.route, at.pace); isShort {
		res.failure = lateForBudget(v, at, res.failure)
	} else if down != nil {
		res.failure = outageFailure(down, res.err)
	} else {
		res.retryAt = time.Now().Add(busyWait)
	}
	return res
}

// lateForBudget blames the budget for a deadline that passed outside the rate limiter's queue. late is the
// failure that the deadline has caused.
func lateForBudget(v rule.Verdict, at *attempt, late failure) failure {
	// The call could not have got budget anyway if the rate limiter refuses it outright (Final), or if no
	// reply can shorten the wait (Firm). So it fails as rate limited, or as out of quota.
	isShortageCertain := v.Firm || v.Final
	if isShortageCertain {
		f := shortageFailure(v, at)
		f.err = fmt.Errorf("%w: %w", f.err, late.err)
		return f
	}

	// A reply might have ended the wait in time, so the error stays that of the deadline.
	late.level = outcome.BudgetLevel
	late.retryAt = v.Until
	return late
}
