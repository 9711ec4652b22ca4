package linkharbor

import (
	"context"
	"errors"
	"fmt"

	"github.com/linkharbor/linkharbor/internal/card"
	"github.com/linkharbor/linkharbor/internal/ending"
	"github.com/linkharbor/linkharbor/internal/retry"
)

// heartbeatName is the name of the event that sends an unchanged state again. Push rules match on the
// name, so it is not the one that a change has.
const heartbeatName = "heartbeat"

// supersedeStage keeps an ingest event that was delayed from putting an old state back on the page.
// Each attempt waits until it may leave, and leaves with the newest state that the client has been given.
// card.Order has the rules.
type supersedeStage struct {
	next  stage
	order *card.Order
}

func (s *supersedeStage) do(ctx context.Context, req *request) result {
	if req.state == nil {
		return s.next.do(ctx, req)
	}

	sendCtx, cancel := context.WithCancel(ctx)
	defer cancel()

	bounded, release := req.patience.Bound(ctx)
	flight, err := s.order.AwaitFlight(bounded, req.state, cancel)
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

	req.http.Body, err = bodyWith(req.state, flight.State)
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
// because those who wait for the flight must know before the decode stage does.
func (s *supersedeStage) noteLanding(req *request, res result) {
	var reply IngestReply
	if err := reply.decodeReply(res.reply); err != nil {
		return
	}

	accepted := card.Reply{EventID: string(reply.EventID), EventType: reply.EventType, Duplicate: reply.Duplicate}
	number := req.state.LandedNumber(accepted, req.eventIDIsRandom)
	if number > 0 {
		s.order.NoteLanding(number, accepted)
	}
}

// bodyWith returns the event's body with state in it, and records that an attempt carries it.
//
// An event that is near the size limit may have room for its own state, but not for a newer one.
// It then goes with none, because it may still fire push rules.
func bodyWith(e *card.Event, state card.State) ([]byte, error) {
	// A heartbeat that carries a newer state has become a change, and is not named a heartbeat.
	fields := e.Fields
	if e.IsHeartbeat && state.Number == e.Number {
		fields = fields.With("event", heartbeatName)
	}

	body, err := encodeEvent(fields, state.JSON)
	if errors.Is(err, ErrTooLarge) {
		e.NoteCarried(0)
		return encodeWithoutState(e.Fields)
	}
	if err != nil {
		return nil, err
	}

	e.NoteCarried(state.Number)
	return body, nil
}
