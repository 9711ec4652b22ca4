package breaker

// This file has calls wait at a breaker, and gives out the turns for health checks and trials.

import (
	"container/list"
	"context"
	"time"

	"github.com/linkharbor/linkharbor/internal/roundtrip"
	"github.com/linkharbor/linkharbor/internal/waitlimit"
)

// Permit is leave to send one request. The zero Permit is that of an ordinary request, which is neither a
// health check nor a trial.
type Permit struct {
	// HealthCheck is nil, unless the call is to send this request in place of its own, and then enter again.
	HealthCheck *roundtrip.Request

	breaker    *breaker
	generation uint64

	// turns is the breaker's checks or trials, and serial names this one among them.
	turns  *turns
	serial uint64
}

// IsTurn reports whether p is for a health check or a trial, which other calls are waiting for.
func (p Permit) IsTurn() bool {
	return p.turns != nil
}

func (p Permit) isOfThisGeneration() bool {
	return p.generation == p.breaker.generation
}

func (p Permit) isLatestTurn() bool {
	return p.IsTurn() && p.turns.serial == p.serial
}

// takeTurn returns the permit for the next of t, which is the breaker's checks or its trials.
func (b *breaker) takeTurn(t *turns, now time.Time) Permit {
	t.serial++
	t.taken++
	t.lastAt = now

	permit := Permit{breaker: b, generation: b.generation, turns: t, serial: t.serial}
	if t == &b.checks {
		permit.HealthCheck = b.healthCheck()
	}
	return permit
}

// waiter is a call in the queue of a breaker. Only the one that is next watches the time for a turn.
type waiter struct {
	breaker *breaker
	place   *list.Element
	woken   chan struct{}
}

// nextWaiter returns the call that gets the next turn, or nil.
//
// While the breaker is open, the oldest goes first. Otherwise the newest goes first, because bad requests
// come in runs, and the calls that have waited since the run began are likely to be part of it.
func (b *breaker) nextWaiter() *waiter {
	place := b.waiters.Back()
	if b.state == open {
		place = b.waiters.Front()
	}

	if place == nil {
		return nil
	}
	return place.Value.(*waiter)
}

func (w *waiter) join(b *breaker) {
	if w.breaker == nil {
		*w = waiter{breaker: b, place: b.waiters.PushBack(w), woken: make(chan struct{}, 1)}
	}
}

// leave takes w out of its queue, if it is in one.
func (s *Set) leave(w *waiter) {
	s.mu.Lock()
	defer s.mu.Unlock()

	if b := w.breaker; b != nil {
		b.waiters.Remove(w.place)
		b.nextWaiter().wake()
		w.breaker = nil
	}
}

// wake has w look at its breaker again. w may be nil.
func (w *waiter) wake() {
	if w == nil {
		return
	}

	select {
	case w.woken <- struct{}{}:
	default:
	}
}

// Enter waits until c may go, or is given a health check. It fails with an *Unavailable if waitLimit does not
// allow that, and with the context's error if the call's time runs out.
//
// If c has to wait, Enter first calls announce, with no lock held.
func (s *Set) Enter(ctx context.Context, c *Call, waitLimit *waitlimit.Policy, announce func(planned time.Duration)) (Permit, error) {
	var w waiter
	defer s.leave(&w)

	for hasAnnounced := false; ; hasAnnounced = true {
		if err := waitLimit.Err(ctx); err != nil {
			return Permit{}, err
		}

		permit, wakeAt, err := s.tryEnter(c, &w, waitLimit)
		if wakeAt.IsZero() {
			return permit, err
		}

		if hasAnnounced {
			sleep(ctx, waitLimit, wakeAt, w.woken)
			continue
		}

		// announce may be slow, and would hold up the whole queue if this call were next.
		s.leave(&w)
		announce(time.Until(wakeAt))
	}
}

func sleep(ctx context.Context, waitLimit *waitlimit.Policy, until time.Time, woken <-chan struct{}) {
	ctx, cancel := waitLimit.Bound(ctx)
	defer cancel()

	select {
	case <-time.After(time.Until(until)):
	case <-woken:
	case <-ctx.Done():
	}
}

// tryEnter gives c a permit, an error, or a time at which to try again.
func (s *Set) tryEnter(c *Call, w *waiter, waitLimit *waitlimit.Policy) (permit Permit, wakeAt time.Time, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()

	now := time.Now()
	b := s.breakerOf(c)
	isOnHold := now.Before(s.hold.Until)

	if !isOnHold && b.letsThrough(c) {
		waitLimit.EndOutageWait()
		return b.permitWithoutWait(c, now), time.Time{}, nil
	}

	hasJustCome := waitLimit.BeginOutageWait()
	w.join(b)

	if isOnHold {
		if !waitLimit.Allows(waitlimit.Outage, s.hold.Until) {
			return Permit{}, time.Time{}, s.unavailable(b, c, now)
		}
		return Permit{}, s.hold.Until, nil
	}

	// If the last failure is long ago, it is not known whether there still is an outage.
	waitsFor := waitlimit.Outage
	if b.state == checking || now.Sub(b.failedAt) > idleLimit {
		waitsFor = waitlimit.FirstCheck
	}
	giveUpAt := waitLimit.Limit(waitsFor, now)
	isOutOfTime := !time.Now().Before(giveUpAt) // A call that will not wait gets the present, which is after now.

	// Even a call that will not wait at all takes a turn that is due when it comes.
	turnAt, turn := b.nextTurn(c)
	isNext := b.nextWaiter() == w
	mayTakeTurn := isNext && (hasJustCome || !isOutOfTime)

	switch {
	case mayTakeTurn && !now.Before(turnAt):
		return b.takeTurn(turn, now), time.Time{}, nil
	case isOutOfTime:
		return Permit{}, time.Time{}, s.unavailable(b, c, now)
	case isNext && turnAt.Before(giveUpAt):
		return Permit{}, turnAt, nil
	default:
		return Permit{}, giveUpAt, nil
	}
}

// permitWithoutWait returns the permit of a call that need not wait. An urgent one first gets the health
// check that is due, since there may be no waiting call to send it.
func (b *breaker) permitWithoutWait(c *Call, now time.Time) Permit {
	checkAt, wantsChecks := b.nextCheck()
	isCheckDue := wantsChecks && !now.Before(checkAt)

	if !isCheckDue || c.hasChecked {
		return Permit{}
	}

	c.hasChecked = true
	return b.takeTurn(&b.checks, now)
}

// Confirm reports, without waiting, whether c may still send with permit.
func (s *Set) Confirm(c *Call, permit Permit) bool {
	s.mu.Lock()
	defer s.mu.Unlock()

	now := time.Now()
	switch {
	case now.Before(s.hold.Until):
		return false
	case permit.HealthCheck != nil:
		return permit.isOfThisGeneration() && permit.isLatestTurn()
	default:
		return permit.isLatestTurn() || s.breakerOf(c).letsThrough(c)
	}
}
