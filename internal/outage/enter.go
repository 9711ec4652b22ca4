package outage

import (
	"context"
	"time"

	"github.com/linkharbor/linkharbor/internal/patience"
	"github.com/linkharbor/linkharbor/internal/roundtrip"
)

// Pass is leave to go on towards the wire.
type Pass struct {
	// Check is nil, unless the call is to send this request in place of its own, and then enter again.
	Check *roundtrip.Request

	// Outages counts the outages that have ended on the call's routes. What went wrong before the
	// count rose says nothing about the call.
	Outages int

	// Yield asks a retry not to go before other calls. Only they can tell its bad luck from an outage.
	Yield bool

	// inquiries and inquiry say which check or trial this is. inquiries is nil for any other pass.
	inquiries *inquiries
	inquiry   uint64

	// check is set together with Check.
	check *check

	// mark is the gate's mark when the pass was last looked at.
	mark uint64
}

// IsInquiry reports whether p is for a check or a trial, which other calls are waiting for.
func (p Pass) IsInquiry() bool {
	return p.inquiries != nil
}

// sleep is what a call that can neither go nor give up does next.
type sleep struct {
	until   time.Time
	changed <-chan struct{}

	// route is the closed route that the call is counted as waiting on. It may be nil.
	route *route
}

// Enter waits until c may go, or until it is given a check or a trial. It fails with an
// *Unavailable if limits does not allow that, and with the context's error if the call's time runs out.
//
// If c has to wait, Enter first calls announce, with no lock held.
func (g *Gate) Enter(ctx context.Context, c *Call, limits *patience.Patience, announce func(planned time.Duration)) (Pass, error) {
	for {
		if err := limits.Err(ctx); err != nil {
			return Pass{}, err
		}

		pass, s, err := g.tryEnter(c, limits)
		if s == nil {
			return pass, err
		}

		bounded, cancel := limits.Bound(ctx)
		g.sleep(bounded, s, announce)
		cancel()
		announce = nil
	}
}

// tryEnter gives c a pass, an error or a time to sleep.
func (g *Gate) tryEnter(c *Call, limits *patience.Patience) (Pass, *sleep, error) {
	g.mu.Lock()
	defer g.mu.Unlock()

	now := time.Now()
	own := g.routes.routesOf(c, now)
	closed := closedOf(own)
	isOnHold := now.Before(g.holdUntil)

	if !isOnHold && mayPass(c, closed) {
		limits.EndOutageWait()
		return g.ordinaryPass(c, own), nil, nil
	}

	hasJustCome := limits.BeginOutageWait()

	if isOnHold {
		if !limits.Allows(patience.Outage, g.holdUntil) {
			return Pass{}, nil, g.unavailable(closed, now)
		}
		return Pass{}, g.startSleep(closed, g.holdUntil), nil
	}

	dueAt := latest(closed.nextInquiryFor(c), now)
	limit := limits.Limit(closed.waitOf(c), dueAt)
	isOutOfTime := !now.Before(limit)

	// Even a call that will not wait at all takes an inquiry that is due when it arrives.
	mayTakeInquiry := !isOutOfTime || hasJustCome
	if mayTakeInquiry && dueAt.Equal(now) {
		return g.giveInquiry(closed, now), nil, nil
	}

	if isOutOfTime {
		return Pass{}, nil, g.unavailableFor(c, closed, now)
	}
	return Pass{}, g.startSleep(closed, earliest(dueAt, limit)), nil
}

// mayPass reports whether c need not wait for its closed route, which may be nil.
func mayPass(c *Call, closed *route) bool {
	if closed == nil || c.Urgent {
		return true
	}

	// A bad request would show nothing as a trial. It may as well use up its retries.
	return closed.phase == onTrial && closed.blames(c)
}

func (g *Gate) ordinaryPass(c *Call, own [breadths]*route) Pass {
	current := &own[narrow].streak
	return Pass{
		Outages: own[narrow].outages + own[wide].outages,
		Yield:   current.failures > 1 && c.countedIn[narrow] == current.serial,
		mark:    g.mark,
	}
}

// giveInquiry returns a pass for the trial or the check that is due on r.
func (g *Gate) giveInquiry(r *route, now time.Time) Pass {
	r.usedAt = now

	// A route gets its first check before any trial, however long it has been closed.
	checkDue, usesChecks := r.checkDue()
	isCheckDue := usesChecks && !now.Before(checkDue)
	isTrialDue := !now.Before(r.trialDue())
	prefersCheck := r.phase == checking || !isTrialDue

	if isCheckDue && prefersCheck {
		return Pass{
			Check:     &r.check.request,
			check:     r.check,
			inquiries: &r.check.inquiries,
			inquiry:   r.check.inquiries.give(now),
			mark:      g.mark,
		}
	}
	return Pass{inquiries: &r.trials, inquiry: r.trials.give(now), mark: g.mark}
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
	pass.mark = g.mark

	hasTheInquiry := pass.IsInquiry() && pass.inquiry == pass.inquiries.latest
	if hasTheInquiry {
		return pass, true
	}

	// A check that has lost its inquiry is dropped. A trial can still go if its route has opened.
	if pass.Check != nil {
		return pass, false
	}

	allAreOpen := len(g.routes.closed) == 0
	return pass, allAreOpen || mayPass(c, closedOf(g.routes.routesOf(c, now)))
}

// Unused takes back a pass with which nothing was sent. If it was an inquiry, the next is due at once.
func (g *Gate) Unused(pass Pass) {
	if !pass.IsInquiry() {
		return
	}

	g.mu.Lock()
	defer g.mu.Unlock()

	if pass.inquiries.giveBack(pass.inquiry) {
		g.wakeAll()
	}
}
