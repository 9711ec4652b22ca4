package linkharbor

import (
	"context"
	"fmt"

	"github.com/linkharbor/linkharbor/internal/ending"
	"github.com/linkharbor/linkharbor/internal/retry"
)

// supersedeStage keeps an ingest event that was delayed from putting an old state back on the page.
// Each attempt waits for its turn, and leaves with the newest state that the client has been given.
// stateOrder has the rules.
type supersedeStage struct {
	next  stage
	order *stateOrder
}

func (s *supersedeStage) do(ctx context.Context, req *request) result {
	if req.state == nil {
		return s.next.do(ctx, req)
	}

	sendCtx, cancel := context.WithCancel(ctx)
	defer cancel()

	turn, err := s.order.awaitTurn(ctx, req.state, cancel)
	if err != nil {
		return interrupted("waiting for an earlier state to land", err)
	}

	// The turn ends even if the transport panics.
	answered := false
	defer func() { s.order.endTurn(turn, answered) }()

	req.http.Body, err = req.state.bodyWith(turn.state)
	if err != nil {
		return result{failure: newFailure(ending.Invalid, fmt.Errorf("linkharbor: encoding the event: %w", err))}
	}

	res := s.next.do(sendCtx, req)
	answered = res.reply.Status != 0
	if res.err == nil {
		s.noteLanding(req, res)
	}

	// If a newer state cancelled the request, the service is not at fault. As Stale, the
	// failure is repeated at once and is no sign of an outage.
	cancelledByNewer := sendCtx.Err() != nil && ctx.Err() == nil
	if res.Class == retry.Transient && cancelledByNewer {
		res.Class = retry.Stale
		res.reason = ending.NoAnswer
	}
	return res
}

// noteLanding tells the order which state a 2xx has put on the page, if any. It reads the reply itself,
// because those who wait for the turn must know before the decode stage does.
func (s *supersedeStage) noteLanding(req *request, res result) {
	var reply IngestReply
	if err := reply.decodeReply(res.reply); err != nil {
		return
	}

	number := req.state.landedNumber(reply, req.eventIDIsRandom)
	if number > 0 {
		s.order.noteLanding(number, reply)
	}
}
