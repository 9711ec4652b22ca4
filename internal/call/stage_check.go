package call

import (
	"context"
	"fmt"

	"github.com/linkharbor/linkharbor/internal/ending"
	"github.com/linkharbor/linkharbor/internal/outage"
	"github.com/linkharbor/linkharbor/internal/retry"
	"github.com/linkharbor/linkharbor/internal/routes"
)

// checkStage sends all checks. One goes before a call's own request:
//
//   - when the outage gate has to know whether the service works;
//   - when the pacer's count of the daily quota may be too high, because replies were lost;
//   - when a call of a job keeps getting 429s, which may be meant for all requests or for this one.
//
// A check that fails is the failure of the call's attempt, whose own request stays unsent.
//
// One also follows the last 401 of a job's call, so that the job stops only if the key is at fault.
type checkStage struct {
	next stage
	gate *outage.Gate
}

func (s *checkStage) do(ctx context.Context, at *attempt) result {
	if at.isOftenThrottled {
		checked, wasMade := s.checkNear(ctx, at, at.replay)
		if wasMade && hasFailed(&checked) {
			return asUnsent(checked)
		}
	}

	res := s.sendAfterChecks(ctx, at)

	isLast401 := res.Sent && res.reason == ending.Unauthorized && res.Class == retry.Final
	if isLast401 && at.item != nil {
		return s.judge401(ctx, at, res)
	}
	return res
}

// sendAfterChecks sends the request, and before it the checks that the stages below ask for.
func (s *checkStage) sendAfterChecks(ctx context.Context, at *attempt) result {
	hasReadQuota := false

	for {
		res := s.next.do(ctx, at)
		if res.wantsCheck == nil {
			return res
		}

		// If fresh figures have not helped, the pacer's refusal stands.
		isForQuota := !res.wantsCheck.pass.IsInquiry()
		if isForQuota && hasReadQuota {
			return res
		}
		hasReadQuota = hasReadQuota || isForQuota

		checked := s.send(ctx, at, res.wantsCheck, at.replay)
		if hasFailed(&checked) {
			return asUnsent(checked)
		}
	}
}

// judge401 puts the blame for a 401 on the request, unless a check shows that the key is refused too.
// If the check shows nothing, that costs one item, and the next item's check will tell.
func (s *checkStage) judge401(ctx context.Context, at *attempt, res result) result {
	checked, wasMade := s.checkNear(ctx, at, replay{})

	// The check may have carried a token that has just expired. Try once more with a new one.
	if checked.Class == retry.Unauthorized {
		checked, _ = s.checkNear(ctx, at, replay{isReplay: true, isLast: true})
	}

	keyIsRefused := checked.reason == ending.Unauthorized || checked.reason == ending.KeyLocked
	if !wasMade || keyIsRefused {
		return res
	}

	hasOtherToken := checked.Sent && checked.authorization != res.authorization
	if hasOtherToken {
		res.Class = retry.Unauthorized
	}

	res.fault = ending.Request
	res.err = res.answer.err
	return res
}

// checkNear sends a check as near to the call's route as there is one. It reports false if the client
// has no GET to check with.
func (s *checkStage) checkNear(ctx context.Context, at *attempt, tries replay) (result, bool) {
	get, hasRead := s.gate.CheckFor(&at.gateCall)
	if !hasRead {
		return result{}, false
	}
	return s.send(ctx, at, &check{get: get}, tries), true
}

// send makes one attempt at c on behalf of the call, whose patience it shares.
func (s *checkStage) send(ctx context.Context, at *attempt, c *check, tries replay) result {
	read := firstAttempt(&Request{
		HTTP:     c.get,
		Urgent:   at.Urgent,
		Cost:     1,
		route:    routes.Of(c.get.Method, c.get.URL.Path),
		patience: at.patience,
	})
	read.pace.Retry = at.pace.Retry
	read.pace.WasThrottled = at.pace.WasThrottled
	read.replay = tries
	read.check = c

	return s.sendAfterChecks(ctx, &read)
}

// hasFailed reports whether a check has met something that the call's own request would meet too.
// A final answer such as a 404 is only about the check.
func hasFailed(checked *result) bool {
	wasAnswered := checked.Sent && checked.reply.Status != 0
	gotFinalAnswer := wasAnswered && checked.Class == retry.Final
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
	checked.outagesEnded = 0
	return checked
}
