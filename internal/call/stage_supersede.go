package call

import (
	"context"
	"fmt"

	"github.com/linkharbor/linkharbor/internal/card"
	"github.com/linkharbor/linkharbor/internal/outcome"
	"github.com/linkharbor/linkharbor/internal/retry"
	"github.com/linkharbor/linkharbor/internal/roundtrip"
)

// supersedeStage keeps an ingest event that was delayed from putting an old state back on the page.
// Each attempt waits until it may leave, and leaves with the newest state that the client has been given.
// card.Order has the rules.
type supersedeStage struct {
	next      stage
	order     *card.Order
	readReply func(*roundtrip.Reply) (card.Reply, error)
}

func (s *supersedeStage) do(ctx context.Context, at *attempt) result {
	if at.State == nil {
		return s.next.do(ctx, at)
	}

	sendCtx, cancel := context.WithCancel(ctx)
	defer cancel()

	bounded, release := at.waitLimit.Bound(ctx)
	flight, err := s.order.AwaitFlight(bounded, at.State, cancel)
	release()
	if err != nil {
		return interrupted("waiting for an earlier state to land", err)
	}

	// Another request has delivered the state.
	if flight == nil {
		return result{}
	}

	// The flight ends even if the transport panics.
	answered := false
	defer func() { s.order.EndFlight(flight, answered) }()

	at.out.Body, err = at.State.BodyWith(flight.State)
	if err != nil {
		return result{failure: newFailure(outcome.Invalid, fmt.Errorf("linkharbor: encoding the event: %w", err))}
	}

	res := s.next.do(sendCtx, at)
	answered = res.reply.Status != 0
	if res.err == nil {
		s.noteLanding(at, res)
	}

	// If a newer state cancelled the request, the service is not to blame. As Stale, the failure is repeated
	// at once and is no sign of an outage.
	cancelledByNewer := sendCtx.Err() != nil && ctx.Err() == nil
	if res.Kind == retry.Transient && cancelledByNewer {
		res.Kind = retry.Stale
		res.class = outcome.NoAnswer
	}
	return res
}

// noteLanding tells the order which state a 2xx has put on the page, if any. It reads the reply itself,
// because those who wait for the flight must know before the decode stage does.
func (s *supersedeStage) noteLanding(at *attempt, res result) {
	accepted, err := s.readReply(res.reply)
	if err != nil {
		return
	}

	number := at.State.LandedNumber(accepted)
	if number > 0 {
		s.order.NoteLanding(number, accepted)
	}
}
