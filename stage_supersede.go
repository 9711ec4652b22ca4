package linkharbor

import (
	"context"
	"fmt"

	"github.com/linkharbor/linkharbor/internal/retry"
)

// supersedeStage keeps an ingest event that was delayed from putting an old state back on the page.
// Once a newer state has gone out, it sends the event without its state. The event itself still
// goes, because it may fire push rules.
type supersedeStage struct {
	next  stage
	order *stateOrder
}

func (s *supersedeStage) do(ctx context.Context, req *request) result {
	if req.state == nil {
		return s.next.do(ctx, req)
	}

	res, sent := s.sendWithState(ctx, req)
	if sent {
		return res
	}
	if err := ctx.Err(); err != nil {
		return result{err: fmt.Errorf("linkharbor: waiting for an earlier state to land: %w", err)}
	}

	req.state.superseded = true
	req.http.Body = req.state.bodyWithout
	return s.next.do(ctx, req)
}

// sendWithState sends the whole event when its turn comes. It sends nothing if its state is outdated,
// or if ctx ends first.
func (s *supersedeStage) sendWithState(ctx context.Context, req *request) (res result, sent bool) {
	sent = s.order.sendInTurn(ctx, req.state.number, func(sendCtx context.Context) {
		res = s.next.do(sendCtx, req)

		// If a newer state cancelled the request, the service is not at fault. As Stale, the
		// failure is repeated at once and is no sign of an outage.
		cancelledByNewer := sendCtx.Err() != nil && ctx.Err() == nil
		if res.Class == retry.Transient && cancelledByNewer {
			res.Class = retry.Stale
		}
	})
	return res, sent
}
