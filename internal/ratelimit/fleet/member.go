package fleet

import (
	"time"

	"github.com/linkharbor/linkharbor/internal/ratelimit/rule"
)

const (
	// A ticket, or a turn to ask for one, expires if it is not used within ticketLife.
	ticketLife = time.Second

	// minAskGap keeps a store that names no time from being asked in a tight loop.
	minAskGap = 50 * time.Millisecond
)

// Ticket is the store's permission to send one request. The zero Ticket is none.
type Ticket struct {
	number int // among the fleet's requests in this window, from 1
	room   int // the Remaining that the reply should show, or -1 if unknown
	at     time.Time
}

// goodAt reports whether a request may still leave on t.
func (t Ticket) goodAt(now time.Time) bool {
	fresh := now.Sub(t.at).Abs() < ticketLife
	ofThisWindow := !t.at.Before(now.Truncate(time.Minute))
	return t.number > 0 && fresh && ofThisWindow
}

// Member is one client's state in the fleet, for one bucket: its ticket, when to ask for the next, and what
// it has yet to report. It reads no clock and takes no lock. Its times are on the server's clock, whose whole
// minutes are the rate-limit windows, unless they are called local.
type Member struct {
	asking bool // a claim is on its way
	ticket Ticket

	nextAsk      time.Time // when to ask for a request that queues with the fleet
	booked       bool      // nextAsk is a turn that the store keeps for us
	nextSkipping time.Time // when to ask for a request that skips the fleet's queue

	unreported sighting
}

// sighting is a reading of X-RateLimit-Remaining that has not been reported to the store yet.
type sighting struct {
	at        time.Time
	ticket    int
	remaining int
}

// Judge lets a request go if the store has given a ticket. It changes nothing.
func (m *Member) Judge(skipQueue bool, now, local time.Time) rule.Verdict {
	if m.ticket.goodAt(now) {
		return rule.Verdict{}
	}
	if m.asking {
		return rule.Verdict{Cause: rule.Fleet}
	}

	next := m.nextAsk
	if skipQueue {
		next = m.nextSkipping
	}

	// The store never names a time beyond storeHorizon, so such a wait means that the clock has been set
	// back.
	wait := next.Sub(now)
	if wait <= 0 || wait > storeHorizon {
		return rule.Verdict{Cause: rule.Fleet, Ask: true}
	}

	windowEnd := now.Truncate(time.Minute).Add(time.Minute)
	return rule.Verdict{Cause: rule.Fleet, Until: local.Add(wait), Firm: !next.Before(windowEnd)}
}

// Take uses up the ticket, and returns it.
func (m *Member) Take() Ticket {
	ticket := m.ticket
	m.ticket = Ticket{}
	return ticket
}

// PutBack keeps the ticket of a request that never left for the next one.
func (m *Member) PutBack(ticket Ticket) {
	if m.ticket.number == 0 {
		m.ticket = ticket
	}
}

// AddReading adds to c the reading that the store has not heard of, and forgets it.
func (m *Member) AddReading(c Claim) Claim {
	c.SeenAt = m.unreported.at
	c.SeenTicket = m.unreported.ticket
	c.SeenRemaining = m.unreported.remaining

	m.unreported = sighting{}
	return c
}

// Ask completes a claim for a ticket, and notes that it is on its way. Answered must follow.
func (m *Member) Ask(c Claim) Claim {
	turnStillKept := m.booked && c.Now.Sub(m.nextAsk) < ticketLife
	if turnStillKept && !c.SkipQueue {
		c.Turn = m.nextAsk
	}

	m.asking = true
	return m.AddReading(c)
}

// Answered takes in the store's answer to a claim from Ask.
func (m *Member) Answered(c Claim, g Grant, err error) {
	m.asking = false
	if err != nil {
		return
	}

	m.ticket = Ticket{number: g.Ticket, room: g.Room, at: c.Now}

	gotNothing := g.Ticket <= 0 && !g.Booked
	soonest := c.Now.Add(minAskGap)
	if gotNothing && g.Next.Before(soonest) {
		g.Next = soonest
	}

	if c.SkipQueue {
		m.nextSkipping = g.Next
		return
	}
	m.nextAsk = g.Next
	m.booked = g.Booked
}

// Saw keeps the Remaining of a reply in the current window, to report it with the next claim. It reports
// whether the store should be told at once, because it expected far more room or knew of none.
func (m *Member) Saw(ticket Ticket, remaining int, now time.Time) (isNews bool) {
	m.unreported = sighting{at: now, remaining: remaining}

	sameWindow := ticket.at.Truncate(time.Minute).Equal(now.Truncate(time.Minute))
	if sameWindow {
		m.unreported.ticket = ticket.number
	}

	// A smaller difference than this is only requests overtaking each other.
	const surprise = 2

	storeKnewNothing := ticket.room < 0
	farLessThanExpected := remaining+surprise < ticket.room/2
	emptyTooSoon := remaining == 0 && ticket.room > surprise
	return storeKnewNothing || farLessThanExpected || emptyTooSoon
}
