package linkharbor

import (
	"context"

	"github.com/linkharbor/linkharbor/internal/ending"
	"github.com/linkharbor/linkharbor/internal/outage"
	"github.com/linkharbor/linkharbor/internal/retry"
)

// throttleStage tells a job's item that always gets a 429 from a budget that is spent.
//
// It acts on a call in a job that has used up its retries on 429s. The job would wait out more of
// them, but not if this one request always gets one. So a check goes first. While that gets a 429
// too, the budget is at fault.
type throttleStage struct {
	next stage
	gate *outage.Gate
}

func (s *throttleStage) do(ctx context.Context, req *request) result {
	if !req.hasUsedUp429RetriesInJob() {
		return s.next.do(ctx, req)
	}

	known, hasCheck := s.gate.CheckFor(&req.atGate)
	if !hasCheck {
		return s.next.do(ctx, req)
	}

	checked := s.next.do(ctx, newCheck(known, req))
	if checked.fault == ending.Budget {
		// As a final failure it uses no retry, and the job decides how long to wait.
		checked.Class = retry.Final
		return withoutOwnRequest(checked)
	}

	res := s.next.do(ctx, req)

	checkGotThrough := checked.Sent && showsServiceUp(&checked)
	isThrottledAgain := res.Sent && res.Class == retry.Throttled
	if checkGotThrough && isThrottledAgain {
		res.fault = ending.Request
	}
	return res
}

// hasUsedUp429RetriesInJob reports whether r is a call in a job that has no retry left for another
// 429. Each start of its item that has ended with one counts as a retry.
func (r *request) hasUsedUp429RetriesInJob() bool {
	if r.item == nil {
		return false
	}

	used := r.attempt.retries[retry.Throttled] + r.item.ThrottledStarts()
	return used > 0 && used >= r.attempt.limits[retry.Throttled]
}
