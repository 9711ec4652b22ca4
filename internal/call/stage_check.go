package call

import (
	"context"
	"fmt"

	"github.com/linkharbor/linkharbor/internal/retry"
	"github.com/linkharbor/linkharbor/internal/routes"
)

// checkStage sends the GETs that the client makes by itself. One goes before a call's own request:
//
//   - as a health check, when the circuit breaker has to know whether the service works;
//   - to read the daily quota, when lost replies may have made the rate limiter's count too high.
//
// A check that fails is the failure of the call's attempt, whose own request stays unsent. Only an
// urgent call goes on after a health check has failed.
type checkStage struct {
	next stage
}

func (s *checkStage) do(ctx context.Context, at *attempt) result {
	hasReadQuota := false

	for {
		res := s.next.do(ctx, at)
		if res.wantsCheck == nil {
			return res
		}

		// The daily quota is read only once. If the fresh reading has not helped, the rate limiter's refusal
		// stands.
		isHealthCheck := res.wantsCheck.permit.IsTurn()
		if !isHealthCheck && hasReadQuota {
			return res
		}
		hasReadQuota = hasReadQuota || !isHealthCheck

		checked := s.send(ctx, at, res.wantsCheck)
		goesRegardless := isHealthCheck && at.Urgent
		if hasFailed(&checked) && !goesRegardless {
			return asUnsent(checked)
		}
	}
}

// send makes one attempt at c on behalf of the call, whose wait limit it shares.
func (s *checkStage) send(ctx context.Context, at *attempt, c *check) result {
	read := firstAttempt(&Request{
		HTTP:      c.get,
		Urgent:    at.Urgent,
		Cost:      1,
		route:     routes.Of(c.get.Method, c.get.URL.Path),
		waitLimit: at.waitLimit,
	})
	read.pace.Retry = at.pace.Retry
	read.pace.WasThrottled = at.pace.WasThrottled
	read.replay = at.replay
	read.check = c

	// This goes through do, and not straight to the next stage, because a read of the daily quota waits at
	// the circuit breaker like any request, and may be told to send a health check first. It goes no deeper:
	// a health check has its permit already, and no check asks for a read of the quota.
	return s.do(ctx, &read)
}

// hasFailed reports whether a check has met something that the call's own request would meet too.
// A final answer such as a 404 is only about the check.
func hasFailed(checked *result) bool {
	wasAnswered := checked.Sent && checked.reply.Status != 0
	gotFinalAnswer := wasAnswered && checked.Kind == retry.Final
	return checked.err != nil && !gotFinalAnswer
}

// asUnsent turns the failure of a check into that of the call's attempt.
func asUnsent(checked result) result {
	if checked.Sent {
		checked.err = fmt.Errorf("linkharbor: a GET of the client's own failed: %w", checked.err)
	}

	checked.Sent = false
	checked.MayHaveRun = false
	checked.answer = nil
	checked.reply = nil
	return checked
}
