package daily

import (
	"time"

	"github.com/linkharbor/linkharbor/internal/ratelimit/rule"
	"github.com/linkharbor/linkharbor/internal/wire"
)

const (
	// settleTime is the least time for which a request that got no reply is assumed to be still on its way to
	// the server. It applies to a request with a shorter timeout too, since that makes the server no quicker.
	settleTime = 30 * time.Second

	// firstReadingWait is how long a call waits for the day's first quota headers. A reply that takes longer
	// may take minutes, and another request will bring them sooner.
	firstReadingWait = time.Second

	// longestReplyWait is how long a call waits for the replies that may show room for it.
	longestReplyWait = 30 * time.Second

	// recountUnits is the room that a batch leaves for recounts while some cost is unsure. It is
	// more than one unit, since the reply to a recount can be lost too.
	recountUnits = 8

	dayLength = 24 * time.Hour
)

// guard keeps a client within the free quota, so that it never spends credits.
//
// The room is the free quota that is left, and a reading is what one reply's quota headers say of it.
//
// The hard case is a request that brings no reading, as when its reply is lost. The server may have charged
// it or not. The guard takes it to have been charged, and calls its cost unsure. That ends with a recount: a
// later request whose reading shows what was really charged.
//
// Say that the room is 100, and the reply to a batch of 60 is lost. Only 40 units are now sure. A batch of 30
// may go, but a batch of 50 may not. It waits until the lost request can no longer reach the server, and is
// then refused with rule.NeedsRecount. Package call answers that with a request of one unit, and tries the
// batch again.
type guard struct {
	// unsure is the cost of the requests that brought no reading and may have been charged.
	unsure int

	// sendsBefore is how many requests had been sent when the unsure cost last grew. Only a request
	// with a higher serial can be a recount.
	sendsBefore uint64

	// settledAt is when the server has surely finished with all the unsure requests. A
	// request that leaves earlier could overtake one of them, and so is no recount.
	settledAt time.Time

	// settledUnsure is the older part of unsure, which the server had surely finished with by settledBy. A
	// request that leaves later brings a reading that includes this part, even if the newer unsure cost keeps
	// it from being a recount.
	settledUnsure int
	settledBy     time.Time

	// dayEnds is when the quota next resets. The Model sets it from each reading that it keeps. When none
	// comes, advanceDay moves it on by whole days.
	dayEnds time.Time

	// noHeadersUntil is set when a success has no quota headers and no earlier reading holds. The server then
	// seems not to send any, and calls are refused until this time.
	noHeadersUntil time.Time
}

// account is what the guard is told of the quota.
type account struct {
	// room is as the server last gave it. It is unknown at first, and once its day has ended.
	room wire.Count

	// limit is the size of the whole quota. It stays known after a reset.
	limit wire.Count

	// margin is how many free units must stay unspent.
	margin int

	// inFlight is the cost of the requests that have been sent and have not finished.
	inFlight int

	// lastSent is when the latest request left.
	lastSent time.Time
}

// spendable returns the most units that could still be spent today, above the margin. After a reset, and
// until a new reading comes, it goes by the whole limit. known is false if neither the room nor the limit is
// known.
func (a account) spendable() (units int, known bool) {
	most := a.room
	if !most.Known {
		most = a.limit
	}
	return most.N - a.margin, most.Known
}

// advanceDay moves dayEnds on until it is after now. It drops the unsure cost if the unsure
// requests had settled before a reset, since they were then charged to a day that is over.
func (g *guard) advanceDay(now time.Time) {
	if g.dayEnds.IsZero() {
		return
	}

	for !now.Before(g.dayEnds) {
		if g.settledAt.Before(g.dayEnds) {
			g.unsure = 0
			g.settledUnsure = 0
		}
		g.dayEnds = g.dayEnds.Add(dayLength)
	}
}

// judge says whether a request of the given cost can be sent without the risk of spending
// credits. It changes nothing. The caller runs advanceDay first.
func (g *guard) judge(cost int, a account, now time.Time) rule.Verdict {
	spendable, known := a.spendable()

	// sure is what is left if every unsure request was charged.
	sure := spendable - g.unsure

	// The request is refused for the day if it does not fit at best. It is also refused if
	// the unsure cost can never end: no unit is sure for a recount, and no reply is on its way.
	cannotFit := spendable < cost
	cannotRecount := sure < 1 && a.inFlight == 0
	isHopeless := cannotFit || cannotRecount
	if known && isHopeless {
		return rule.Verdict{Cause: rule.FreeSpent, Until: g.dayEnds, Final: true}
	}

	// Without quota headers, the guard cannot tell whether a request is free.
	if !a.room.Known && now.Before(g.noHeadersUntil) {
		return rule.Verdict{Cause: rule.NoQuotaHeaders, Final: true}
	}

	// The request goes beside those in flight only if today's room surely holds them all.
	needed := cost + g.unitsKeptForRecounts(cost)
	fitsBesideOthers := a.room.Known && sure-a.inFlight >= needed
	if a.inFlight > 0 && !fitsBesideOthers {
		return g.judgeBesideOthers(cost, a, now)
	}

	if g.unsure == 0 {
		return rule.Verdict{}
	}

	// The unsure cost does not matter if the request fits even so.
	if known && sure >= needed {
		return rule.Verdict{}
	}

	// If there has never been a reading, risking one unit is the only way to get one.
	if !known && cost == 1 {
		return rule.Verdict{}
	}

	return g.judgeUnsure(cost, now)
}

// judgeBesideOthers judges a request that may not fit beside those in flight. It waits for their replies,
// which will bring readings, but only for a time. Such a wait has the cause rule.Probe.
func (g *guard) judgeBesideOthers(cost int, a account, now time.Time) rule.Verdict {
	spendable, known := a.spendable()
	unclaimed := spendable - g.unsure - a.inFlight
	oneUnitFits := !known || unclaimed >= 1+g.unitsKeptForRecounts(1)

	if !a.room.Known && oneUnitFits {
		return judgeBeforeFirstReading(cost, a.lastSent, now)
	}

	// No other request can show whether those in flight have been charged yet.
	giveUpAt := a.lastSent.Add(longestReplyWait)
	if now.Before(giveUpAt) {
		return rule.Verdict{Cause: rule.Probe, Until: giveUpAt}
	}

	// Their replies may still show room, so the call is told to come back soon.
	return rule.Verdict{Cause: rule.FreeSpent, Until: now.Add(longestReplyWait), Final: true}
}

// judgeBeforeFirstReading judges a request while the day's first reading is on its way. If that is slow to
// come, one request of one unit may go each second to fetch another.
func judgeBeforeFirstReading(cost int, lastSent, now time.Time) rule.Verdict {
	fetchAt := lastSent.Add(firstReadingWait)
	if now.Before(fetchAt) {
		return rule.Verdict{Cause: rule.Probe, Until: fetchAt}
	}

	// A batch might not fit, so a recount of one unit has to fetch the reading for it.
	if cost > 1 {
		return rule.Verdict{Cause: rule.NeedsRecount, Until: now.Add(longestReplyWait), Final: true}
	}
	return rule.Verdict{}
}

// unitsKeptForRecounts returns how much room a request of the given cost must leave, so that a recount can
// still be sent after it.
func (g *guard) unitsKeptForRecounts(cost int) int {
	switch {
	case g.unsure <= 0:
		return 0
	case cost > 1:
		return recountUnits
	default:
		return 1
	}
}

// judgeUnsure judges a request that the unsure cost leaves too little room for. Only a recount
// can help it.
func (g *guard) judgeUnsure(cost int, now time.Time) rule.Verdict {
	// A recount would prove nothing while an unsure request may still reach the server.
	if now.Before(g.settledAt) {
		return rule.Verdict{Cause: rule.DailyBrake, Until: g.settledAt}
	}

	// A batch might not fit, so something smaller has to do the recount.
	if cost > 1 {
		return rule.Verdict{Cause: rule.NeedsRecount, Until: g.dayEnds, Final: true}
	}

	// One unit is sure, so this request can be the recount.
	return rule.Verdict{}
}

// learn updates the guard with what came of a request. roomKnown says whether the Model had a reading that
// still held when this reply came.
func (g *guard) learn(serial uint64, cost int, reply rule.Reply, roomKnown bool, at rule.Moment) {
	if hasReading(reply) {
		g.noHeadersUntil = time.Time{}

		// This reading includes the settled part of the unsure cost, which must not be counted twice.
		if reply.Sent.After(g.settledBy) {
			g.unsure -= g.settledUnsure
			g.settledUnsure = 0
		}

		isRecount := serial > g.sendsBefore && !reply.Sent.Before(g.settledAt)
		if isRecount {
			g.unsure = 0
			g.settledUnsure = 0
		}
		return
	}

	if reply.Result == rule.Served && !roomKnown {
		g.noHeadersUntil = at.Now.Add(wire.MaxWait)
	}

	if mayHaveBeenCharged(reply) {
		g.addUnsure(cost, reply, at)
	}
}

// addUnsure counts a request that brought no reading as charged.
func (g *guard) addUnsure(cost int, reply rule.Reply, at rule.Moment) {
	earlierHadSettled := !reply.Sent.Before(g.settledAt)
	if earlierHadSettled {
		g.settledUnsure = g.unsure
		g.settledBy = reply.Sent
	}

	g.unsure += cost
	g.sendsBefore = at.Sends

	settledAt := whenSettled(reply, at.Now)
	if settledAt.After(g.settledAt) {
		g.settledAt = settledAt
	}
}

// whenSettled returns when the server has surely finished with a request that ended at now.
func whenSettled(reply rule.Reply, now time.Time) time.Time {
	if reply.Settled {
		return now
	}

	// A caller who gave the request a long time limit expects the server to need that long.
	timeLimitLeft := reply.Sent.Add(reply.Timeout).Sub(now)
	return now.Add(max(settleTime, timeLimitLeft))
}
