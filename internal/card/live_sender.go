package card

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync"
	"time"
)

// errNotDelivered begins the error of a Close that failed.
var errNotDelivered = errors.New("linkharbor: the last state was not delivered")

// Sender makes the calls of a live card, when its schedule says. It keeps no state of the card's:
// it compares the client's newest state with the one that has landed; see Order.
type Sender struct {
	order *Order
	send  SendFunc

	// mu guards the rest. Close takes over from the loop, and may have to while a hook holds that up.
	mu       sync.Mutex
	schedule schedule

	// unconfirmed is the event of the last call, if that failed. It may have landed all the same.
	unconfirmed *Event
}

// SendFunc makes one call with event, and does not repeat it.
type SendFunc func(ctx context.Context, event *Event) Outcome

// NewSender returns a Sender for the states of order. It sends an unchanged state again after heartbeat.
func NewSender(order *Order, heartbeat time.Duration, send SendFunc) *Sender {
	return &Sender{order: order, send: send, schedule: schedule{heartbeat: heartbeat}}
}

// keepCurrent sends changes and heartbeats until loopCtx ends. The calls get callCtx.
func (s *Sender) keepCurrent(loopCtx, callCtx context.Context, report func(error)) {
	for loopCtx.Err() == nil {
		record, changed := s.order.Watch()
		schedule := s.readSchedule()

		wait := time.Until(schedule.due(record))
		if wait > 0 {
			awaitSignal(loopCtx, changed, wait)
			continue
		}

		outcome := s.call(callCtx, record)
		if outcome.Err != nil {
			report(outcome.Err)
		}
	}
}

// DeliverLast returns once the state that is now the newest has landed, or a newer one. It gives up
// when ctx ends or the server refuses.
func (s *Sender) DeliverLast(ctx context.Context) error {
	last := s.order.Read().Newest.Number
	hurryAt := time.Now().Add(atMostHalfOfDeadline(ctx, MinGap))
	isFirst := true

	// Close has little time, so its pauses begin short again.
	s.mu.Lock()
	s.schedule.pause = 0
	s.mu.Unlock()

	for {
		record, changed := s.order.Watch()
		schedule := s.readSchedule()

		if record.Landed.Number >= last {
			return nil
		}
		if ctx.Err() != nil {
			return outOfTimeToDeliver(ctx.Err(), schedule.last.Err)
		}

		wait := time.Until(schedule.dueForClose(record, isFirst, hurryAt))
		if wait > 0 {
			awaitSignal(ctx, changed, wait)
			continue
		}

		isFirst = false
		outcome := s.call(ctx, record)
		if outcome.RefusesSender || outcome.RefusesState {
			return fmt.Errorf("%w: %w", errNotDelivered, outcome.Err)
		}
	}
}

// outOfTimeToDeliver returns the error of a Close whose context has ended. lastFailure may be nil.
func outOfTimeToDeliver(ctxErr, lastFailure error) error {
	if lastFailure == nil {
		return fmt.Errorf("%w: %w", errNotDelivered, ctxErr)
	}
	return fmt.Errorf("%w: %w; the last failure: %w", errNotDelivered, ctxErr, lastFailure)
}

func (s *Sender) readSchedule() schedule {
	s.mu.Lock()
	defer s.mu.Unlock()

	return s.schedule
}

// call makes one call with the newest state, and tells the schedule of it.
func (s *Sender) call(ctx context.Context, record Record) Outcome {
	event := s.takeEvent(record)

	began := time.Now()
	outcome := s.send(ctx, event)

	s.mu.Lock()
	defer s.mu.Unlock()

	if outcome.Err != nil {
		s.unconfirmed = event
	}

	// A call that was cut short says nothing of the server, so the failure before it still stands.
	if outcome.Err != nil && ctx.Err() != nil {
		s.schedule.last.ended = time.Now()
		return outcome
	}

	s.schedule.note(pastCall{began: began, ended: time.Now(), before: record, Outcome: outcome})
	return outcome
}

// takeEvent returns the event for a call. As long as nothing has changed, that is the event of the call
// that failed. It has the same id, so a reply that was lost does not make a push rule fire twice.
func (s *Sender) takeEvent(record Record) *Event {
	s.mu.Lock()
	earlier := s.unconfirmed
	s.unconfirmed = nil
	s.mu.Unlock()

	canRepeat := earlier != nil &&
		earlier.Number == record.Newest.Number &&
		earlier.LandingsBefore == record.Landed.Serial
	if canRepeat {
		return earlier
	}

	fields := NewFields("").With("event_id", rand.Text())
	return &Event{
		Number:         record.Newest.Number,
		Fields:         fields,
		HasRandomID:    true,
		HasOnlyState:   true,
		IsLive:         true,
		IsHeartbeat:    record.IsCurrent(),
		LandingsBefore: record.Landed.Serial,
	}
}
