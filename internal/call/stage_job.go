package call

import (
	"context"
	"fmt"

	"github.com/linkharbor/linkharbor/internal/job"
	"github.com/linkharbor/linkharbor/internal/outcome"
	"github.com/linkharbor/linkharbor/internal/roundtrip"
)

// jobStage tells a bulk job of each write that one of its items makes, before and after. That is how
// the job knows whether an item can safely be started again.
type jobStage struct {
	next callStage
}

func (s *jobStage) do(ctx context.Context, c *Call) result {
	if c.item == nil || roundtrip.IsRead(c.HTTP.Method) {
		return s.next.do(ctx, c)
	}

	write := job.Write{
		Idempotent: c.HTTP.Repeatable && !c.HasRandomID,
		Timeout:    c.HTTP.Timeout,
	}
	if err := c.item.BeforeWrite(write); err != nil {
		refusal := fmt.Errorf("linkharbor: not sent: %w", err)
		return failedOnce(&c.HTTP, newFailure(outcome.Invalid, refusal))
	}

	// If a hook panics, the job still hears of the write, as one that may have landed.
	effect := job.MayHaveLanded
	defer func() { c.item.AfterWrite(write, effect) }()

	res := s.next.do(ctx, c)
	effect = effectOf(res)
	return res
}

// effectOf says what a write whose call ended with res has done on the server.
func effectOf(res result) job.Effect {
	callOutcome, hasFailed := outcome.Of(res.err)

	switch {
	case !hasFailed && res.attempts == 0:
		return job.NotLanded
	case !hasFailed, callOutcome.Class == outcome.Undecodable:
		return job.Landed
	case callOutcome.MayHaveRun:
		return job.MayHaveLanded
	default:
		return job.NotLanded
	}
}
