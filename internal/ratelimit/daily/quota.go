package daily

import (
	"time"

	"github.com/linkharbor/linkharbor/internal/ratelimit/rule"
	"github.com/linkharbor/linkharbor/internal/wire"
)

const (
	// resetTolerance is how far apart two reset times can be and still end the same day.
	resetTolerance = time.Hour

	// overdueLife is how long a reading holds if its reset is due already.
	overdueLife = time.Minute
)

// quota holds the latest reading of the daily quota headers. Replies can overtake each other, so that is not
// always the last to arrive.
type quota struct {
	reading wire.Daily

	// sendsBefore is how many requests had been sent when reading arrived. A request with a higher serial
	// left after that, so its reading is surely newer.
	sendsBefore uint64

	// validUntil is when reading stops holding, on the local clock.
	validUntil time.Time

	// resetKnown says that validUntil comes from a reset that the server named, and is not
	// a guess.
	resetKnown bool

	// unseen is the cost of the requests that have finished since reading arrived, had no quota headers
	// themselves, and may have been charged.
	unseen int

	// servesBeyond says that the server has served a request although no room was left.
	servesBeyond bool
}

// hasReading reports whether reply's headers tell how much free quota is left.
func hasReading(reply rule.Reply) bool {
	return reply.QuotaHeaders.Daily.Room().Known
}

// mayHaveBeenCharged reports whether the request that reply is about may have used quota.
func mayHaveBeenCharged(reply rule.Reply) bool {
	return reply.Result == rule.Served || reply.Result == rule.Failed
}

// knownAt reports whether there is a reading, and it still holds at now.
func (q *quota) knownAt(now time.Time) bool {
	return q.reading.Room().Known && now.Before(q.validUntil)
}

// room returns the free units that are left, without regard to requests in flight. It
// means something only while knownAt reports true.
func (q *quota) room() int {
	return q.reading.Room().N - q.unseen
}

// takeReading replaces the reading with that of reply, unless the reply is a late one with nothing new in it.
// It reports whether it replaced it.
func (q *quota) takeReading(serial uint64, reply rule.Reply, at rule.Moment) (taken bool) {
	fresh := reply.QuotaHeaders.Daily

	sameDay := q.isSameDay(fresh, at.Now)
	if sameDay {
		fresh = q.completed(fresh)
	}

	surelyNewer := serial > q.sendsBefore
	if !surelyNewer && !q.isOutdatedBy(fresh) {
		return false
	}

	// A success shows that the server serves beyond the free quota if the request left when
	// there was no room, or if more than the limit has now been used.
	sentWithoutRoom := sameDay && surelyNewer && isEmpty(q.reading)
	wentBeyond := sentWithoutRoom || isOverdrawn(fresh)
	switch {
	case fresh.Room().N != 0:
		q.servesBeyond = false
	case reply.Result == rule.Served && wentBeyond:
		q.servesBeyond = true
	}

	q.reading = fresh
	q.sendsBefore = at.Sends
	q.unseen = 0
	q.setValidUntil(fresh.Reset, at)
	return true
}

// isSameDay reports whether no reset seems to lie between the known reading and fresh. A reset shows as a
// reading that has expired, as a later reset time, or as a lower Used.
func (q *quota) isSameDay(fresh wire.Daily, now time.Time) bool {
	stillValid := now.Before(q.validUntil)
	resetIsLater := q.resetShift(fresh) >= resetTolerance
	usedHasFallen := fresh.Used.N < q.reading.Used.N

	return stillValid && !resetIsLater && !usedHasFallen
}

// completed returns fresh, with the known Network and Reset if it lacks them. Their absence
// does not take back what an earlier reply of the same day said.
func (q *quota) completed(fresh wire.Daily) wire.Daily {
	if !fresh.Network.Known {
		fresh.Network = q.reading.Network
	}
	if fresh.Reset.IsZero() {
		fresh.Reset = q.reading.Reset
	}
	return fresh
}

// isOutdatedBy reports whether fresh is later than the known reading, going by their values alone. That is
// all there is to go by for two requests that were in flight together.
func (q *quota) isOutdatedBy(fresh wire.Daily) bool {
	shift := q.resetShift(fresh)

	isOfEarlierDay := shift < -resetTolerance
	if isOfEarlierDay {
		return false
	}

	isOfLaterDay := shift >= resetTolerance
	if isOfLaterDay {
		return true
	}

	// Within one day, the room only shrinks.
	return fresh.Room().N < q.reading.Room().N
}

// resetShift returns how much later the reset of fresh is than the known one. It returns 0
// if either is missing.
func (q *quota) resetShift(fresh wire.Daily) time.Duration {
	if q.reading.Reset.IsZero() || fresh.Reset.IsZero() {
		return 0
	}
	return fresh.Reset.Sub(q.reading.Reset)
}

// setValidUntil sets validUntil and resetKnown. reset is on the server's clock, and is zero
// if the server named none.
func (q *quota) setValidUntil(reset time.Time, at rule.Moment) {
	untilReset := reset.Sub(at.Date)
	q.resetKnown = untilReset > 0

	switch {
	case q.resetKnown:
		q.validUntil = at.Now.Add(min(untilReset, wire.MaxWait))
	case reset.IsZero():
		// The reset is at most a day away.
		q.validUntil = at.Now.Add(wire.MaxWait)
	default:
		// The reset is due, so this reading will soon be wrong.
		q.validUntil = at.Now.Add(overdueLife)
	}
}

// isEmpty reports whether reading says that no room is left.
func isEmpty(reading wire.Daily) bool {
	room := reading.Room()
	return room.Known && room.N == 0
}

// isOverdrawn reports whether the key or its network has used more than the limit.
func isOverdrawn(reading wire.Daily) bool {
	used := max(reading.Used.N, reading.Network.N)
	return reading.Limit.Known && used > reading.Limit.N
}
