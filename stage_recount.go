package linkharbor

import (
	"context"
	"errors"
	"fmt"

	"github.com/linkharbor/linkharbor/internal/roundtrip"
)

// recountStage spends one unit to read the daily quota, where a batch would else be
// refused for what lost requests may have cost.
type recountStage struct {
	next stage
	look roundtrip.Request // a cheap read
}

func (s *recountStage) do(ctx context.Context, req *request) result {
	res := s.next.do(ctx, req)
	if !errors.Is(res.err, errInDoubt) {
		return res
	}
	look := &request{http: s.look, atGate: req.atGate, pace: req.pace, attempt: req.attempt}
	look.pace.Cost, look.attempt.number = 1, 1
	seen := s.next.do(ctx, look)
	if req.atGate = look.atGate; seen.err == nil || seen.Sent && seen.reply.Figures.Daily.Room().Known {
		return s.next.do(ctx, req)
	}
	// To the call, that is an attempt which failed before it left.
	res = result{Outcome: seen.Outcome, err: fmt.Errorf("linkharbor: reading the daily quota: %w", seen.err)}
	res.Sent, res.MayHaveRun = false, false
	return res
}
