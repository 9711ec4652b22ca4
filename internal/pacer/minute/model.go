// Package minute models one of the server's per-minute counters. It is pure: it
// reads no clock and takes no lock.
package minute

import (
	"time"

	"github.com/linkharbor/linkharbor/internal/pacer/rule"
	"github.com/linkharbor/linkharbor/internal/serverclock"
	"github.com/linkharbor/linkharbor/internal/wire"
)

const (
	lookAgainAfter = 5 * time.Second
	// Others seen once may have left, and are forgotten. Seen this often, they are
	// taken to be there until a reading says otherwise.
	minSightings = 2
)

// Config holds shares of the limit.
type Config struct{ Brake, Reserve float64 }

// Model is the state of one counter.
type Model struct {
	Config Config

	phase     serverclock.Phase
	limit     int  // 0 until a reply gives it
	unmetered bool // successes carry no headers
	inFlight  int
	minute    time.Time // the window's start, on the server's clock

	window window
	crowd  crowd
	ramp   ramp

	lastSend, lastActive time.Time
	lastRemaining        wire.Count // of the newest reading, in any window

	// A new job, or one that was crowded out, may leave the line for a while.
	offLine      bool
	offLineSends int
	drainedEarly bool

	holdUntil time.Time
	holdErr   error
	// claimedReset is when, by Date, a 429 said that the counter would reset. It is
	// believed once Remaining has risen: not every 429 ends with the minute.
	claimedReset time.Time
}

// advance opens a new window if the server's minute has changed, and returns the
// time left in it.
func (b *Model) advance(at rule.Moment) time.Duration {
	now, sends := at.Now, at.Sends
	minute, left := b.phase.Minute(at.Date)
	if !minute.Equal(b.minute) {
		if b.window.sightings >= minSightings && minute.Sub(b.minute) == time.Minute {
			b.crowd.carryOver(now)
		}
		b.minute = minute
		if !b.ramp.opensJob() {
			b.offLine, b.offLineSends = b.drainedEarly, 0
		}
		b.drainedEarly = false
		b.reopen(sends)
	}
	return left
}

// reopen forgets the counter, so that a probe reads it afresh.
func (b *Model) reopen(sends uint64) {
	b.window = window{openedAfter: sends}
	b.ramp = ramp{beganAfter: sends, forJob: b.ramp.opensJob()}
}

// Arrive notes a new call that finds no other waiting.
func (b *Model) Arrive(at rule.Moment) {
	sends := at.Sends
	if at.Now.Sub(b.lastActive) >= idleBeforeJob {
		b.ramp = ramp{beganAfter: sends, forJob: true}
		b.offLine, b.offLineSends = true, 0
	}
}

// Send counts the request whose serial is at.Sends.
func (b *Model) Send(at rule.Moment) {
	now, serial := at.Now, at.Sends
	b.inFlight++
	b.offLineSends++
	b.window.sent++
	b.window.expected--
	b.lastSend, b.lastActive = now, now
	b.ramp.send(now, serial)
}

// Judge applies the minute's rules. In a fleet, the store takes over those that
// deal with other users.
func (b *Model) Judge(req rule.Request, inFleet bool, at rule.Moment) rule.Verdict {
	now, left := at.Now, b.advance(at)
	if now.Before(b.holdUntil) {
		return rule.Verdict{Cause: rule.Hold, Until: b.holdUntil, Firm: true, Err: b.holdErr}
	}
	if b.unmetered {
		return rule.Verdict{}
	}
	p := pace{limit: b.limit, room: b.window.room(b.limit, b.inFlight), inFlight: b.inFlight, left: left}
	if !req.Urgent {
		p.reserve = b.reserve()
	}
	if b.limit > 0 && p.room <= p.reserve {
		return b.judgeEmpty(p, now)
	}
	if req.Urgent || b.ramp.needsProbe() {
		return rule.Verdict{}
	}
	if v := b.ramp.judge(now, b.inFlight); v.Cause != rule.None || !b.window.read || inFleet {
		return v
	}
	if req.WasThrottled && b.likelyDrained(p, now) {
		// A call has few retries, so it waits to be the next window's probe.
		b.drainedEarly = b.drainedEarly || left > time.Minute/2
		return rule.Verdict{Cause: rule.Others, Until: now.Add(left)}
	}
	return b.judgePace(p, b.Config.Brake, now)
}

// likelyDrained reports whether others, at their pace in this window, have taken half
// the room or more since the last reading.
func (b *Model) likelyDrained(p pace, now time.Time) bool {
	unwatched := now.Sub(b.crowd.lastReading)
	watched := max(time.Minute-p.left-unwatched, time.Second)
	othersSpent := float64(b.limit - b.window.lowest - b.window.sent)
	return b.window.sightings >= minSightings && othersSpent*unwatched.Seconds()/watched.Seconds() >= float64(p.room)/2
}

func (b *Model) reserve() int { return int(b.Config.Reserve * float64(b.limit)) }

func (b *Model) judgeEmpty(p pace, now time.Time) rule.Verdict {
	// Requests in flight may be in the reading already, or turn out to be free.
	v := rule.Verdict{Cause: rule.Empty, Until: now.Add(p.left), Firm: p.room+p.inFlight <= p.reserve}
	if at := b.window.lookAgainAt; !at.IsZero() {
		if !now.Before(at) {
			return rule.Verdict{}
		}
		v.Until = at
	}
	return v
}

func (b *Model) judgePace(p pace, brake float64, now time.Time) rule.Verdict {
	asOf := now
	if b.window.sightings >= minSightings {
		asOf = b.crowd.lastReading
	}
	var othersSpent int
	othersSpent, p.crowd = b.crowd.recent(asOf)
	if p.free() < 1 {
		return rule.Verdict{Cause: rule.Others, Until: now.Add(min(p.left, maxGap))}
	}
	v := rule.Verdict{Cause: rule.Brake, Until: b.lastSend.Add(p.brakeGap(brake))}
	if othersSpent >= minOthersForLine && (!b.offLine || b.offLineSends >= b.limit/2) {
		delay := min(p.lineDelay(), maxGap-now.Sub(b.lastSend))
		if until := now.Add(delay); until.After(v.Until) {
			v = rule.Verdict{Cause: rule.Others, Until: until}
		}
	}
	if !v.Until.After(now) {
		return rule.Verdict{}
	}
	return v
}

// Finish learns from a reply. It reports whether that told of the current
// window, and when the reply's window ends.
func (b *Model) Finish(serial uint64, r rule.Reply, at rule.Moment) (current bool, resetAt time.Time) {
	b.inFlight--
	now, sends := at.Now, at.Sends
	b.lastActive = now
	if minute, left := b.phase.Minute(at.Date); !b.window.read && now.Sub(r.Sent) <= time.Minute-left+time.Second {
		// The reply's Date may have moved the clock. With nothing read, there is nothing to forget.
		b.minute = minute
	}
	left := b.advance(at)
	rate := r.Figures.Rate
	if rate.Limit > 0 {
		if rate.Limit != b.limit {
			b.window.read = false // a changed limit is nobody's spending
		}
		b.limit, b.unmetered = rate.Limit, false
	}
	if r.Result == rule.Throttled {
		current = b.window.owns(serial)
		b.throttle(r, at, left)
		return current, b.holdUntil
	}
	if !now.Before(b.window.lookAgainAt) {
		b.window.lookAgainAt = time.Time{}
	}
	current = rate.Limit > 0 && b.window.owns(serial)
	if current {
		b.ramp.widen(b.window.showsCompany(rate.Limit, rate.Remaining), rate.Remaining)
	}
	bare := r.Result == rule.Served && rate.Limit == 0
	b.ramp.finish(serial, current || bare)
	if r.Result == rule.Uncounted && b.window.owns(serial) {
		b.window.expected++
	}
	switch {
	case current:
		return true, now.Add(b.read(serial, rate.Remaining, at))
	case bare && b.limit == 0:
		b.unmetered = true
	case r.Result != rule.Uncounted && (r.Date.IsZero() || !b.phase.Before(r.Date, b.minute)):
		b.window.miss(sends)
	}
	return false, now.Add(left - time.Minute)
}

// read takes in a reading of the current window, and returns the time left in it.
func (b *Model) read(serial uint64, remaining int, at rule.Moment) time.Duration {
	now, sends := at.Now, at.Sends
	if !b.claimedReset.IsZero() && remaining > b.lastRemaining.N {
		b.phase = serverclock.PhaseOf(b.claimedReset)
		b.minute, _ = b.phase.Minute(at.Date)
	}
	b.claimedReset, b.lastRemaining = time.Time{}, wire.Count{N: remaining, Known: true}
	_, left := b.phase.Minute(at.Date)
	if b.window.showsReset(serial, remaining) {
		b.window = window{openedAfter: sends}
	}
	if !b.window.read && left > time.Minute-lookAgainAfter && remaining+b.inFlight+1 < b.limit/2 {
		b.window.lookAgainAt = now.Add(lookAgainAfter)
	}
	b.crowd.add(now, b.window.record(serial, b.limit, remaining, b.inFlight, sends))
	if b.window.lowest == 0 && left > time.Minute/2 {
		b.drainedEarly = true
	}
	return left
}

func (b *Model) throttle(r rule.Reply, at rule.Moment, left time.Duration) {
	now, sends := at.Now, at.Sends
	if until := now.Add(r.Wait); until.After(b.holdUntil) {
		b.holdUntil, b.holdErr = until, r.Err
	}
	b.drainedEarly = b.drainedEarly || left > time.Minute/2
	// If our own minute ends before the wait does, a rise in Remaining proves nothing.
	if rate := r.Figures.Rate; rate.Limit > 0 && rate.Remaining == 0 && r.Wait < left && b.lastRemaining.Known {
		date := r.Date
		if date.IsZero() {
			date = at.Date
		}
		b.claimedReset = date.Add(r.Wait)
	}
	b.reopen(sends)
}

// Restart begins again with a probe, and with no allowance for a new job.
func (b *Model) Restart(at rule.Moment) {
	b.ramp, b.offLine, b.lastActive = ramp{beganAfter: at.Sends}, false, at.Now
}

// Adopt counts a request that was sent under another counter, and turned out to be this one's.
func (b *Model) Adopt() {
	b.inFlight++
	b.window.expected--
}

// Unsend takes back a request that never left. before is what LastSend said before it.
func (b *Model) Unsend(serial uint64, before time.Time, at rule.Moment) {
	b.inFlight--
	b.offLineSends--
	b.ramp.finish(serial, false)
	if b.window.owns(serial) {
		b.window.sent--
		b.window.expected++
	}
	if serial == at.Sends {
		b.lastSend = before
	}
}

// LastSend returns when the latest request left.
func (b *Model) LastSend() time.Time { return b.lastSend }

// Status is what the pacer's other parts need to know of a counter.
type Status struct {
	Limit, Reserve, Lowest int // Limit is 0 until a reply gives it
	Unmetered, OpensJob    bool
	HoldUntil              time.Time
	Time                   time.Time // on the clock whose whole minutes are the windows
}

// Status describes the counter.
func (b *Model) Status(at rule.Moment) Status {
	return Status{
		Limit: b.limit, Reserve: b.reserve(), Lowest: b.window.lowest, Unmetered: b.unmetered, OpensJob: b.ramp.opensJob(),
		HoldUntil: b.holdUntil, Time: b.phase.Time(at.Date),
	}
}
