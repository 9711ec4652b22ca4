package pacer

import (
	"time"

	"github.com/linkharbor/linkharbor/internal/serverclock"
	"github.com/linkharbor/linkharbor/internal/wire"
)

const (
	lookAgainAfter = 5 * time.Second
	// Others seen once may have left, and are forgotten. Seen this often, they are
	// taken to be there until a reading says otherwise.
	minSightings = 2
)

// bucket is the state of one of the server's counters.
type bucket struct {
	name      string
	limit     int  // 0 until a reply gives it
	unmetered bool // successes carry no headers
	inFlight  int
	minute    time.Time // the window's start, on the server's clock

	window window
	crowd  crowd
	ramp   ramp
	share  share
	queue  queue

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
func (b *bucket) advance(clock *serverclock.Clock, now time.Time, sends uint64) time.Duration {
	minute, left := clock.Minute(now)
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
func (b *bucket) reopen(sends uint64) {
	b.window = window{openedAfter: sends}
	b.ramp = ramp{beganAfter: sends, forJob: b.ramp.opensJob()}
}

func (b *bucket) noteArrival(now time.Time, sends uint64) {
	if b.queue.head() == nil && now.Sub(b.lastActive) >= idleBeforeJob {
		b.ramp = ramp{beganAfter: sends, forJob: true}
		b.offLine, b.offLineSends = true, 0
	}
}

func (b *bucket) send(now time.Time, serial uint64) {
	b.inFlight++
	b.offLineSends++
	b.window.sent++
	b.window.expected--
	b.lastSend, b.lastActive = now, now
	b.ramp.send(now, serial)
}

// judge applies the minute's rules. In a fleet, the store takes over those that
// deal with other users.
func (b *bucket) judge(req Request, config *Config, inFleet bool, now time.Time, left time.Duration) verdict {
	if now.Before(b.holdUntil) {
		return verdict{cause: Hold, until: b.holdUntil, firm: true, err: b.holdErr}
	}
	if b.unmetered {
		return verdict{}
	}
	p := pace{limit: b.limit, room: b.window.room(b.limit, b.inFlight), inFlight: b.inFlight, left: left}
	if !req.Urgent {
		p.reserve = b.reserve(config)
	}
	if b.limit > 0 && p.room <= p.reserve {
		return b.judgeEmpty(p, now)
	}
	if req.Urgent || b.ramp.needsProbe() {
		return verdict{}
	}
	if v := b.ramp.judge(now, b.inFlight); v.cause != none || !b.window.read || inFleet {
		return v
	}
	if req.WasThrottled && b.likelyDrained(p, now) {
		// A call has few retries, so it waits to be the next window's probe.
		b.drainedEarly = b.drainedEarly || left > time.Minute/2
		return verdict{cause: Line, until: now.Add(left)}
	}
	return b.judgePace(p, config.Brake, now)
}

// likelyDrained reports whether others, at their pace in this window, have taken half
// the room or more since the last reading.
func (b *bucket) likelyDrained(p pace, now time.Time) bool {
	unwatched := now.Sub(b.crowd.lastReading)
	watched := max(time.Minute-p.left-unwatched, time.Second)
	othersSpent := float64(b.limit - b.window.lowest - b.window.sent)
	return b.window.sightings >= minSightings && othersSpent*unwatched.Seconds()/watched.Seconds() >= float64(p.room)/2
}

func (b *bucket) reserve(config *Config) int { return int(config.Reserve * float64(b.limit)) }

func (b *bucket) judgeEmpty(p pace, now time.Time) verdict {
	// Requests in flight may be in the reading already, or turn out to be free.
	v := verdict{cause: Empty, until: now.Add(p.left), firm: p.room+p.inFlight <= p.reserve}
	if at := b.window.lookAgainAt; !at.IsZero() {
		if !now.Before(at) {
			return verdict{}
		}
		v.until = at
	}
	return v
}

func (b *bucket) judgePace(p pace, brake float64, now time.Time) verdict {
	asOf := now
	if b.window.sightings >= minSightings {
		asOf = b.crowd.lastReading
	}
	var othersSpent int
	othersSpent, p.crowd = b.crowd.recent(asOf)
	if p.free() < 1 {
		return verdict{cause: Line, until: now.Add(min(p.left, maxGap))}
	}
	v := verdict{cause: Brake, until: b.lastSend.Add(p.brakeGap(brake))}
	if othersSpent >= minOthersForLine && (!b.offLine || b.offLineSends >= b.limit/2) {
		delay := min(p.lineDelay(), maxGap-now.Sub(b.lastSend))
		if until := now.Add(delay); until.After(v.until) {
			v = verdict{cause: Line, until: until}
		}
	}
	if !v.until.After(now) {
		return verdict{}
	}
	return v
}

// finish learns from a reply. It reports whether that told of the current
// window, and when the reply's window ends.
func (b *bucket) finish(t Ticket, r Reply, clock *serverclock.Clock, now time.Time, sends uint64) (current bool, resetAt time.Time) {
	b.lastActive = now
	if !b.window.read {
		// The reply's Date may have moved the clock. With nothing read, there is nothing to forget.
		b.minute, _ = clock.Minute(now)
	}
	left := b.advance(clock, now, sends)
	rate := r.Figures.Rate
	if rate.Limit > 0 {
		if rate.Limit != b.limit {
			b.window.read = false // a changed limit is nobody's spending
		}
		b.limit, b.unmetered = rate.Limit, false
	}
	if r.Result == Throttled {
		current = b.window.owns(t.serial)
		b.throttle(r, clock, now, left, sends)
		return current, b.holdUntil
	}
	if !now.Before(b.window.lookAgainAt) {
		b.window.lookAgainAt = time.Time{}
	}
	current = rate.Limit > 0 && b.window.owns(t.serial)
	if current {
		b.ramp.widen(b.window.showsCompany(rate.Limit, rate.Remaining), rate.Remaining)
	}
	b.ramp.finish(t.serial, current || r.Result == Served && rate.Limit == 0)
	if r.Result == Uncounted && b.window.owns(t.serial) {
		b.window.expected++
	}
	switch {
	case current:
		return true, now.Add(b.read(t, rate.Remaining, clock, now, sends))
	case r.Result == Served && rate.Limit == 0 && !b.window.read:
		b.unmetered = true
	case r.Result != Uncounted && (r.Date.IsZero() || !clock.Before(r.Date, b.minute)):
		b.window.miss(sends)
	}
	return false, now.Add(left - time.Minute)
}

// read takes in a reading of the current window, and returns the time left in it.
func (b *bucket) read(t Ticket, remaining int, clock *serverclock.Clock, now time.Time, sends uint64) time.Duration {
	if !b.claimedReset.IsZero() && remaining > b.lastRemaining.N {
		clock.AlignTo(b.claimedReset)
		b.minute, _ = clock.Minute(now)
	}
	b.claimedReset, b.lastRemaining = time.Time{}, wire.Count{N: remaining, Known: true}
	_, left := clock.Minute(now)
	if b.window.showsReset(t.serial, remaining) {
		b.window = window{openedAfter: sends}
	}
	if !b.window.read && left > time.Minute-lookAgainAfter && remaining+b.inFlight+1 < b.limit/2 {
		b.window.lookAgainAt = now.Add(lookAgainAfter)
	}
	b.crowd.add(now, b.window.record(t.serial, b.limit, remaining, b.inFlight, sends))
	if b.window.lowest == 0 && left > time.Minute/2 {
		b.drainedEarly = true
	}
	return left
}

func (b *bucket) throttle(r Reply, clock *serverclock.Clock, now time.Time, left time.Duration, sends uint64) {
	if until := now.Add(r.Wait); until.After(b.holdUntil) {
		b.holdUntil, b.holdErr = until, r.Err
	}
	b.drainedEarly = b.drainedEarly || left > time.Minute/2
	// If our own minute ends before the wait does, a rise in Remaining proves nothing.
	if rate := r.Figures.Rate; rate.Limit > 0 && rate.Remaining == 0 && r.Wait < left && b.lastRemaining.Known {
		date := r.Date
		if date.IsZero() {
			date = clock.Date(now)
		}
		b.claimedReset = date.Add(r.Wait)
	}
	b.reopen(sends)
}
