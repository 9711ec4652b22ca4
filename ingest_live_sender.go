package linkharbor

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/linkharbor/linkharbor/internal/timebox"
)

// errNotDelivered begins the error of a Close that failed.
var errNotDelivered = errors.New("linkharbor: the last state was not delivered")

// liveSender makes the calls of a LiveCard, when its schedule says. It keeps no state of the card's:
// it compares the client's newest state with the one that has landed; see stateOrder.
type liveSender struct {
	client *IngestClient

	// mu guards the rest. Close takes over from the loop, and may have to while a hook holds that up.
	mu       sync.Mutex
	schedule liveSchedule

	// unconfirmed is the event of the last try, if that failed. It may have landed all the same.
	unconfirmed *eventState
}

// keepCurrent sends changes and heartbeats until loopCtx ends. The calls get callCtx.
func (s *liveSender) keepCurrent(loopCtx, callCtx context.Context, report func(error)) {
	for loopCtx.Err() == nil {
		record, changed := s.client.order.watch()
		schedule := s.readSchedule()

		wait := time.Until(schedule.due(record))
		if wait > 0 {
			awaitSignal(loopCtx, changed, wait)
			continue
		}

		if err := s.try(callCtx, record); err != nil {
			report(err)
		}
	}
}

// deliverLast returns once the state that is now the newest has landed, or a newer one. It gives up
// when ctx ends or the server refuses.
func (s *liveSender) deliverLast(ctx context.Context) error {
	last := s.client.order.read().newest.number
	hurryAt := time.Now().Add(atMostHalfOfDeadline(ctx, minLiveGap))
	isFirst := true

	// Close has little time, so its pauses begin short again.
	s.mu.Lock()
	s.schedule.pause = 0
	s.mu.Unlock()

	for {
		record, changed := s.client.order.watch()
		schedule := s.readSchedule()

		if record.landed.number >= last {
			return nil
		}
		if ctx.Err() != nil {
			return outOfTimeToDeliver(ctx.Err(), schedule.last.err)
		}

		wait := time.Until(schedule.dueForClose(record, isFirst, hurryAt))
		if wait > 0 {
			awaitSignal(ctx, changed, wait)
			continue
		}

		isFirst = false
		err := s.try(ctx, record)
		if refusesSender(err) || refusesState(err) {
			return fmt.Errorf("%w: %w", errNotDelivered, err)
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

func (s *liveSender) readSchedule() liveSchedule {
	s.mu.Lock()
	defer s.mu.Unlock()

	return s.schedule
}

// try makes one call with the newest state, and tells the schedule of it.
func (s *liveSender) try(ctx context.Context, record stateRecord) error {
	event := s.takeEvent(record)

	began := time.Now()
	err := s.call(ctx, event)
	retryAt, _ := RetryAt(err)

	s.mu.Lock()
	defer s.mu.Unlock()

	if err != nil {
		s.unconfirmed = event
	}

	// A call that was cut short says nothing of the server, so the failure before it still stands.
	if err != nil && ctx.Err() != nil {
		s.schedule.last.ended = time.Now()
		return err
	}

	s.schedule.note(liveTry{began: began, ended: time.Now(), before: record, err: err, retryAt: retryAt})
	return err
}

// takeEvent returns the event for a try. As long as nothing has changed, that is the event of the try
// that failed. It has the same id, so a reply that was lost does not make a push rule fire twice.
func (s *liveSender) takeEvent(record stateRecord) *eventState {
	s.mu.Lock()
	earlier := s.unconfirmed
	s.unconfirmed = nil
	s.mu.Unlock()

	canRepeat := earlier != nil &&
		earlier.number == record.newest.number &&
		earlier.landingsBefore == record.landed.serial
	if canRepeat {
		return earlier
	}

	return &eventState{
		number:         record.newest.number,
		fields:         Event{ID: rand.Text()}.fields(),
		hasOnlyState:   true,
		isLive:         true,
		isHeartbeat:    record.isCurrent(),
		landingsBefore: record.landed.serial,
	}
}

// call sends event. The card spaces its own tries, so that the client's options cannot make them too
// rare or too many. That is why the call is not repeated, and does not wait for an outage to end.
func (s *liveSender) call(ctx context.Context, event *eventState) (err error) {
	// Hooks and the transport are the user's, and on the loop's goroutine nobody else could recover.
	defer timebox.Recover(func(panicErr error) {
		err = fmt.Errorf("linkharbor: sending the live card: %w", panicErr)
	})

	timeout := min(s.client.chain.attemptTimeout, maxLivePause)
	req, err := s.client.newRequest([]CallOption{Urgent(), AttemptTimeout(timeout)})
	if err != nil {
		return err
	}
	req.state = event
	req.eventIDIsRandom = true
	req.noRetries = true

	_, err = s.client.deliver(ctx, req)
	return err
}
