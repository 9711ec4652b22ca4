package linkharbor

import (
	"context"
	"fmt"

	"github.com/linkharbor/linkharbor/internal/ending"
	"github.com/linkharbor/linkharbor/internal/job"
	"github.com/linkharbor/linkharbor/internal/roundtrip"
)

// jobStage tells a bulk job of each write that one of its items makes, before and after. That is how
// the job knows whether an item can safely be started again.
type jobStage struct {
	next stage
}

func (s *jobStage) do(ctx context.Context, req *request) result {
	if req.item == nil || roundtrip.IsRead(req.http.Method) {
		return s.next.do(ctx, req)
	}

	write := job.Write{
		Idempotent: req.http.Repeatable && !req.eventIDIsRandom,
		Timeout:    req.http.Timeout,
	}
	if err := req.item.BeforeWrite(write); err != nil {
		refusal := fmt.Errorf("linkharbor: not sent: %w", err)
		return failedOnce(&req.http, newFailure(ending.Invalid, refusal))
	}

	// If a hook panics, the job still hears of the write, as one that may have landed.
	effect := job.MayHaveLanded
	defer func() { req.item.AfterWrite(write, effect) }()

	res := s.next.do(ctx, req)
	effect = effectOf(res)
	return res
}

// effectOf says what a write whose call ended with res has done on the server.
func effectOf(res result) job.Effect {
	end, hasFailed := ending.Of(res.err)

	switch {
	case !hasFailed && res.attempts == 0:
		return job.NotLanded
	case !hasFailed, end.Reason == ending.Undecodable:
		return job.Landed
	case end.MayHaveRun:
		return job.MayHaveLanded
	default:
		return job.NotLanded
	}
}
