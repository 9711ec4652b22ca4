package outage

import (
	"context"
	"time"

	"github.com/linkharbor/linkharbor/internal/roundtrip"
)

// Pass is leave to go on towards the wire.
type Pass struct {
	// Check is nil, unless the call is to send this request in place of its own, and then enter again.
	Check *roundtrip.Request

	// AfterOutage says that an outage has ended since the call last got a pass. What went wrong
	// before then says nothing about the call.
	AfterOutage bool

	// Yield asks a retry not to go before other calls. Only they can tell its bad luck from an outage.
	Yield bool

	// turns and turn say which check or trial this is. turns is nil for any other pass.
	turns *turns
	turn  uint64

	// check is set together with Check.
	check *check

	// closures is the gate's count of closures when the pass was last looked at.
	closures uint64
}

// IsTurn reports whether p is for a check or a trial, which other calls are waiting for.
func (p Pass) IsTurn() bool {
	return p.turns != nil
}

// sleep is what a call that can neither go nor give up does next.
type sleep struct {
	until   time.Time
	changed <-chan struct{}

	// route is the closed route that the call is counted as waiting on. It may be nil.
	route *route
}

// Enter waits until c may go, or until it is c's turn for a check or a trial. It fails with an
// *Unavailable if c cannot wait that long, and with the context's error if that ends first.
//
// If c has to wait, Enter first calls announce, with no lock held.
func (g *Gate) Enter(ctx context.Context, c *Call, announce func(planned time.Duration)) (Pass, error) {
	deadline, _ := ctx.Deadline()

	for ctx.Err() == nil {
		pass, s, err := g.tryEnter(c, deadline)
		if s == nil {
			return pass, err
		}

		g.sleep(ctx, s, announce)
		announce = nil
	}
	return Pass{}, ctx.Err()
}

// tryEnter gives c a pass, an error or a time to sleep. deadline is zero if c has none.
func (g *Gate) tryEnter(c *Call, deadline time.Time) (Pass, *sleep, error) {
	g.mu.Lock()
	defer g.mu.Unlock()

	now := time.Now()
	own := g.routes.routesOf(c, now)
	closed := closedOf(own)
	isOnHold := now.Before(g.holdUntil)

	mayGo := closed == nil || c.Urgent
	if mayGo && !isOnHold {
		return g.ordinaryPass(c, own, now), nil, nil
	}

	hasWaited := !c.heldSince.IsZero()
	if !hasWaited {
		c.heldSince = now
	}

	if isOnHold {
		limit := c.limit(g.maxWait, down)
		passesDeadline := !deadline.IsZero() && !g.holdUntil.Before(deadline)
		if g.holdUntil.After(limit) || passesDeadline {
			return Pass{}, nil, g.unavailable(closed, now)
		}
		return Pass{}, g.startSleep(closed, g.holdUntil), nil
	}

	// Even a call that will not wait at all takes a turn that is due when it arrives.
	limit := c.limit(g.maxWait, closed.phase)
	isOutOfTime := !now.Before(limit)
	mayTakeTurn := !isOutOfTime || !hasWaited

	turnAt := closed.nextTurnFor(c)
	if mayTakeTurn && !now.Before(turnAt) {
		return g.giveTurn(closed, now), nil, nil
	}
	if isOutOfTime {
		return Pass{}, nil, g.unavailable(closed, now)
	}
	return Pass{}, g.startSleep(closed, earliest(turnAt, limit)), nil
}

// ordinaryPass ends the wait of c, if it had one, and returns its pass.
func (g *Gate) ordinaryPass(c *Call, own [breadths]*route, now time.Time) Pass {
	c.endWait(now)

	outages := own[narrow].outages + own[wide].outages
	afterOutage := outages > c.outagesSeen
	c.outagesSeen = outages

	current := &own[narrow].streak
	return Pass{
		AfterOutage: afterOutage,
		Yield:       current.failures > 1 && c.countedIn[narrow] == current.serial,
		closures:    g.closures,
	}
}

// giveTurn returns a pass for the trial or the check that is due on r.
func (g *Gate) giveTurn(r *route, now time.Time) Pass {
	r.usedAt = now

	// A suspected route is checked first, however long it has been closed.
	checkDue, usesChecks := r.checkDue()
	isCheckDue := usesChecks && !now.Before(checkDue)
	isTrialDue := !now.Before(r.trialDue())
	prefersCheck := r.phase == suspected || !isTrialDue

	if isCheckDue && prefersCheck {
		return Pass{
			Check:    &r.check.request,
			check:    r.check,
			turns:    &r.check.turns,
			turn:     r.check.turns.give(now),
			closures: g.closures,
		}
	}
	return Pass{turns: &r.trials, turn: r.trials.give(now), closures: g.closures}
}

// startSleep counts a call as waiting on r, which may be nil. g.mu must be held.
func (g *Gate) startSleep(r *route, until time.Time) *sleep {
	if r != nil {
		r.waiters++
	}
	if g.changed == nil {
		g.changed = make(chan struct{})
	}
	return &sleep{until: until, changed: g.changed, route: r}
}

// sleep calls announce, unless that is nil. It then waits until it is worth looking at the gate
// again, or ctx ends.
func (g *Gate) sleep(ctx context.Context, s *sleep, announce func(planned time.Duration)) {
	defer g.endSleep(s)

	if announce != nil {
		announce(time.Until(s.until))
	}

	select {
	case <-time.After(time.Until(s.until)):
	case <-s.changed:
	case <-ctx.Done():
	}
}

func (g *Gate) endSleep(s *sleep) {
	if s.route == nil {
		return
	}

	g.mu.Lock()
	defer g.mu.Unlock()

	s.route.waiters--
	s.route.usedAt = time.Now()
}

// Confirm reports, without waiting, whether c may still send with pass. If so, it returns the pass
// to report with.
func (g *Gate) Confirm(c *Call, pass Pass) (Pass, bool) {
	g.mu.Lock()
	defer g.mu.Unlock()

	now := time.Now()
	if now.Before(g.holdUntil) {
		return pass, false
	}
	pass.closures = g.closures

	hasTheTurn := pass.IsTurn() && pass.turn == pass.turns.latest
	if hasTheTurn {
		return pass, true
	}

	// A check that has lost its turn is dropped. A trial can still go if its route has opened.
	if pass.Check != nil {
		return pass, false
	}

	isOpen := len(g.routes.closed) == 0 || closedOf(g.routes.routesOf(c, now)) == nil
	return pass, isOpen || c.Urgent
}

// Unused takes back a pass with which nothing was sent. If it was a turn, the next is due at once.
func (g *Gate) Unused(pass Pass) {
	if !pass.IsTurn() {
		return
	}

	g.mu.Lock()
	defer g.mu.Unlock()

	if pass.turns.giveBack(pass.turn) {
		g.wakeAll()
	}
}
