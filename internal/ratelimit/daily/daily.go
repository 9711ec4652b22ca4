// Package daily is the rate limiter's model of the daily quota, which all requests draw on.
//
// The quota is a number of free units a day. A request costs one unit, or more if it is a batch. Once the
// free units are gone, the server charges prepaid credits or refuses the request. The model learns all this
// from the quota headers of replies. What one reply's headers say is a reading, and the free units that are
// left are the room.
//
// [Model.Judge] applies three rules to a request, in this order:
//
//  1. After the server has said that the quota is spent, calls are refused without being
//     sent. One request a minute goes out as a retest, since credits can be bought at any
//     time (spent.go).
//  2. With [Config.FreeOnly], a guard refuses or delays each call that could spend credits
//     (guard.go).
//  3. Requests are spaced out as the room shrinks. By default a brake slows them over the
//     last tenth of the quota. With [Config.Spread], the room is spread evenly over the
//     time until the reset (gap.go).
//
// The package reads no clock and takes no lock. The rate limiter gives it the time, and holds its own lock
// around every method.
package daily

import (
	"time"

	"github.com/linkharbor/linkharbor/internal/ratelimit/rule"
	"github.com/linkharbor/linkharbor/internal/wire"
)

// Config holds a client's settings for the daily quota.
type Config struct {
	// Spread spreads the room evenly until the reset, in place of the brake.
	Spread bool

	// FreeOnly refuses calls that could spend credits.
	FreeOnly bool

	// FreeMargin is how many free units FreeOnly leaves unspent.
	FreeMargin int
}

// Model is what one client knows of the daily quota. It needs only its Config to be set.
// It is not safe for concurrent use.
//
// The rate limiter asks [Model.Judge] whether a request may go, and calls [Model.Send] when it does. It then
// calls either [Model.Finish] with the reply, or [Model.Unsend].
//
// The rate limiter numbers the requests that it sends, from 1. That number is a request's serial.
type Model struct {
	Config Config

	quota quota
	spent spent

	// guard is used only with Config.FreeOnly.
	guard guard

	// hasCredits says that the last balance seen was above zero.
	hasCredits bool

	// inFlight is the cost of the requests that have been sent and have not finished.
	inFlight int

	// last is the latest request that was sent. The gap before the next is measured from it.
	last Send
}

// Send is the record of a request that was sent.
type Send struct {
	at   time.Time
	cost int
}

// Judge says whether req may be sent at now. The zero Verdict lets it go.
//
// Judge counts nothing, so it can be asked about the same request many times. It changes
// state in one case: with Config.FreeOnly, it moves the guard on to a new day once the old
// one has ended.
func (m *Model) Judge(req rule.Request, now time.Time) rule.Verdict {
	if verdict := m.spent.judge(m.last.at, now); verdict.Cause != rule.None {
		return verdict
	}

	if m.Config.FreeOnly {
		m.guard.advanceDay(now)

		verdict := m.guard.judge(req.Cost, m.account(now), now)
		if verdict.Cause != rule.None {
			return verdict
		}
	}

	return m.judgeGap(req, now)
}

// account returns what the guard needs to know of the quota at now.
func (m *Model) account(now time.Time) account {
	// The guard keeps its own count of the requests that brought no quota headers, so it gets the room as the
	// server gave it.
	room := wire.Count{
		N:     m.quota.reading.Room().N,
		Known: m.quota.knownAt(now),
	}

	return account{
		room:     room,
		limit:    m.quota.reading.Limit,
		margin:   m.Config.FreeMargin,
		inFlight: m.inFlight,
		lastSent: m.last.at,
	}
}

// judgeGap holds req back until enough time has gone by since the last request.
func (m *Model) judgeGap(req rule.Request, now time.Time) rule.Verdict {
	if req.Urgent || !m.quota.knownAt(now) || m.goesOnBeyondQuota() {
		return rule.Verdict{}
	}

	room := m.quota.room() - m.inFlight

	var verdict rule.Verdict
	canSpread := m.quota.resetKnown && room > 0
	if m.Config.Spread && canSpread {
		verdict = m.spreadVerdict(room)
	} else {
		verdict = m.brakeVerdict(room)
	}

	gapIsOver := !verdict.Until.After(now)
	if gapIsOver {
		return rule.Verdict{}
	}
	return verdict
}

// goesOnBeyondQuota reports whether calls will still work when the free quota is gone.
// There is then no reason to slow them down.
func (m *Model) goesOnBeyondQuota() bool {
	// This client will not spend credits, and has asked for its free quota to last the day.
	if m.Config.FreeOnly && m.Config.Spread {
		return false
	}
	return m.hasCredits || m.quota.servesBeyond
}

// brakeVerdict returns the wait that the brake puts after the last request.
func (m *Model) brakeVerdict(room int) rule.Verdict {
	gap := brakeGap(room, m.quota.reading.Limit.N)
	return rule.Verdict{Cause: rule.DailyBrake, Until: m.last.at.Add(gap)}
}

// spreadVerdict returns the wait that spreads room evenly until the reset.
func (m *Model) spreadVerdict(room int) rule.Verdict {
	reset := m.quota.validUntil

	gap := spreadGap(room, m.last.cost, reset.Sub(m.last.at))
	due := m.last.at.Add(gap)

	// Firm and PerUnit let the rate limiter work out when a call that joins the queue would go, and refuse it
	// at once if that is past its deadline.
	return rule.Verdict{
		Cause:   rule.DailyBrake,
		Until:   due,
		Firm:    true,
		PerUnit: spreadGap(room, 1, reset.Sub(due)),
	}
}

// Send counts a request as in flight. It returns the record of the request before it, which
// [Model.Unsend] needs.
func (m *Model) Send(cost int, now time.Time) (before Send) {
	before = m.last

	m.inFlight += cost
	m.last = Send{at: now, cost: cost}

	return before
}

// Unsend takes back a request that was counted but never left. before is what [Model.Send]
// returned for it.
func (m *Model) Unsend(serial uint64, cost int, before Send, at rule.Moment) {
	m.inFlight -= cost

	// If another request has been sent since, the next gap is still measured from that one.
	isLatest := serial == at.Sends
	if isLatest {
		m.last = before
	}
}

// Finish counts a request as no longer in flight, and learns from what came of it.
func (m *Model) Finish(serial uint64, cost int, reply rule.Reply, at rule.Moment) {
	m.inFlight -= cost

	if reply.QuotaHeaders.Credits != "" {
		m.hasCredits = reply.QuotaHeaders.Credits.Positive()
	}

	if m.Config.FreeOnly {
		m.guard.learn(serial, cost, reply, m.quota.knownAt(at.Now), at)
	}

	if hasReading(reply) {
		taken := m.quota.takeReading(serial, reply, at)
		if taken {
			m.guard.dayEnds = m.quota.validUntil
		}
	} else if mayHaveBeenCharged(reply) {
		m.quota.unseen += cost
	}

	m.spent.learn(serial, reply, at)
	if reply.Result == rule.Exhausted {
		m.quota.servesBeyond = false
	}
}

// Reading returns the latest reading of the daily quota, and until when it holds on the local clock.
func (m *Model) Reading() (wire.Daily, time.Time) {
	return m.quota.reading, m.quota.validUntil
}
