// Package minute models one of the server's per-minute counters. It is pure: it reads no
// clock and takes no lock. Each rule's comment gives its name and its reason.
package minute

import (
	"cmp"
	"math"
	"time"

	"github.com/linkharbor/linkharbor/internal/pacer/rule"
	"github.com/linkharbor/linkharbor/internal/serverclock"
)

const (
	staleAfter    = time.Second // a dozen round trips, in which the room can go
	bareToUnmeter = 4           // more replies in a row than a passing proxy strips
)

// Config holds shares of the limit.
type Config struct{ Brake, Reserve float64 }

// Model is the state of one counter.
type Model struct {
	Config Config

	limit, inFlight int // limit is 0 until a reply gives it
	bare            int // successes in a row that had no figures
	phase           serverclock.Phase
	minute          time.Time // the window's start, by phase
	window          window
	probe           probe
	others          others
	hold            rule.Verdict
	claimedReset    time.Time // by Date, according to a 429
	firstWindow     bool      // of the job

	jobBegan, lastSend, lastActive, lastReading, lastReset time.Time
}

// Status describes the counter.
func (m *Model) Status(at rule.Moment) rule.Counter {
	return rule.Counter{Limit: m.limit, Reserve: m.reserve(), Lowest: m.window.lowest, Unmetered: m.unmetered(), OpensJob: m.probe.opensJob(), HoldUntil: m.hold.Until, Time: m.phase.Time(at.Date)}
}

func (m *Model) unmetered() bool { return m.bare >= bareToUnmeter && !m.window.read }

func (m *Model) reserve() int { return int(m.Config.Reserve * float64(m.limit)) }

// advance opens a new window if the server's minute has changed, and returns the time left in it.
func (m *Model) advance(at rule.Moment) time.Duration {
	minute, left := m.phase.Minute(at.Date)
	if !minute.Equal(m.minute) {
		if m.others = m.others.next(float64(m.window.urgent)); minute.Sub(m.minute).Abs() > 2*time.Minute {
			m.others = others{} // we have slept through a whole window, and then some
		}
		m.minute, m.firstWindow = minute, m.probe.opensJob()
		m.reopen(at.Sends)
	}
	return left
}

// reopen forgets the counter, so that a probe reads it afresh.
func (m *Model) reopen(sends uint64) {
	m.window, m.probe = window{openedAfter: sends, lowest: m.window.lowest}, probe{beganAfter: sends, forJob: m.probe.opensJob()}
}

// Arrive notes a new call that finds no other waiting. After a rest, it begins a job.
func (m *Model) Arrive(at rule.Moment) {
	if at.Now.Sub(m.lastActive) >= staleAfter {
		m.probe, m.jobBegan, m.firstWindow = probe{beganAfter: at.Sends, forJob: true}, at.Now, true
	}
}

// Restart begins again with a probe, and with no allowance for a new job.
func (m *Model) Restart(at rule.Moment) {
	m.probe, m.firstWindow, m.lastActive = probe{beganAfter: at.Sends}, false, at.Now
}

// Judge applies the rules in order. In a fleet, the store takes over those of share.go.
func (m *Model) Judge(req rule.Request, inFleet bool, at rule.Moment) rule.Verdict {
	now, left, w := at.Now, m.advance(at), &m.window
	if now.Before(m.hold.Until) {
		return m.hold // hold: the server has ordered it
	}
	room, reserve := w.room(m.limit, m.inFlight), m.reserve()
	if req.Urgent {
		reserve = 0
	}
	empty := m.limit > 0 && room <= reserve
	if m.unmetered() || empty && !w.lookAgainAt.IsZero() && !now.Before(w.lookAgainAt) {
		return rule.Verdict{}
	}
	if empty { // requests in flight may be in the reading already, or turn out to be free
		return rule.Verdict{Cause: rule.Empty, Until: cmp.Or(w.lookAgainAt, now.Add(left)), Firm: room+m.inFlight <= reserve}
	}
	if req.Urgent || m.probe.isDue() {
		return rule.Verdict{}
	}
	if v := m.probe.judge(m.inFlight, now); v.Cause != rule.None || !w.read || inFleet {
		return v
	}
	// second chance: a call has few retries, so after a 429 it does not trust a stale reading.
	if req.WasThrottled && m.others.eager && now.Sub(m.lastReading) > staleAfter {
		return rule.Verdict{Cause: rule.Others, Until: now.Add(left)}
	}
	s := share{
		limit: float64(m.limit), room: float64(room), reserve: float64(reserve), inFlight: float64(m.inFlight), brake: m.Config.Brake,
		urgent: float64(w.urgent), ahead: float64(w.ahead), left: left, jobAge: now.Sub(m.jobBegan), sinceSend: now.Sub(m.lastSend),
		firstWindow: m.firstWindow, others: &m.others, rolling: now.Sub(m.lastReset) < time.Minute,
	}
	return s.judge(now)
}

// Send counts the request whose serial is at.Sends, and returns when the one before it left.
func (m *Model) Send(urgent bool, at rule.Moment) (before time.Time) {
	w := &m.window
	if m.Adopt(); urgent {
		w.urgent++
	}
	if isAhead(float64(m.limit), float64(w.room(m.limit, m.inFlight)), m.advance(at), 0) {
		w.ahead++
	}
	if m.probe.isDue() {
		m.probe.serial, m.probe.sent = at.Sends, at.Now
	}
	before, m.lastSend, m.lastActive = m.lastSend, at.Now, at.Now
	return before
}

// Adopt counts a request that has left already, under another counter.
func (m *Model) Adopt() { m.inFlight, m.window.sent = m.inFlight+1, m.window.sent+1 }

// Unsend takes back a request that never left, given what Send returned for it.
func (m *Model) Unsend(serial uint64, before time.Time, at rule.Moment) {
	if m.Finish(serial, rule.Reply{Result: rule.Uncounted}, at); serial == at.Sends {
		m.lastSend = before
	}
}

// Finish learns from a reply. It reports whether that told of the current window, and
// when the reply's window ends.
func (m *Model) Finish(serial uint64, r rule.Reply, at rule.Moment) (current bool, resetAt time.Time) {
	m.inFlight, m.lastActive = m.inFlight-1, at.Now
	if minute, left := m.phase.Minute(at.Date); m.lastReading.IsZero() && at.Now.Sub(r.Sent) <= time.Minute-left+time.Second {
		m.minute = minute // the first Date may have moved the clock
	}
	left, w, rate := m.advance(at), &m.window, r.Figures.Rate
	if rate.Limit > 0 {
		w.read, m.limit, m.bare = w.read && rate.Limit == m.limit, rate.Limit, 0 // a changed limit is nobody's spending
	}
	if current = serial > w.openedAfter; r.Result == rule.Throttled {
		m.throttle(r, at, left)
		return current, m.hold.Until
	}
	if !at.Now.Before(w.lookAgainAt) {
		w.lookAgainAt = time.Time{}
	}
	counted := r.Result != rule.Uncounted && (r.Date.IsZero() || !m.phase.Before(r.Date, m.minute))
	if current && r.Result == rule.Uncounted {
		w.sent--
	} else if !current && counted {
		w.sent++
	}
	if current && rate.Limit > 0 {
		return true, at.Now.Add(m.read(serial, rate.Remaining, at))
	}
	if counted {
		w.unseen, w.unseenAfter = w.unseen+1, at.Sends
	}
	width := 0
	if r.Result == rule.Served && rate.Limit == 0 {
		m.bare, width = m.bare+1, blindWidth
	}
	m.probe.finish(serial, width)
	return false, at.Now.Add(left - time.Minute)
}

// read takes in a reading of the current window, and returns the time left in it.
func (m *Model) read(serial uint64, remaining int, at rule.Moment) (left time.Duration) {
	w, o, limit := &m.window, &m.others, float64(m.limit)
	// phase: where Date is wrong, a 429 names the reset, but not every 429 ends with the minute.
	if !m.claimedReset.IsZero() && remaining > w.lowest {
		m.phase = serverclock.PhaseOf(m.claimedReset)
	}
	m.minute, left = m.phase.Minute(at.Date)
	// reset: Remaining rose on a later request, so the counter keeps other windows than we thought.
	if w.read && remaining > w.lowest && serial > w.lowestAfter {
		*w, m.lastReset = window{openedAfter: at.Sends, sent: 1 + m.inFlight}, at.Now
	}
	spent, first := w.record(serial, at.Sends, m.limit, remaining)
	if !first { // what was spent before we looked tells of no rate, and may be our own
		if o.note(float64(spent), at.Now.Sub(m.lastReading).Minutes(), limit, float64(w.sent)); isAhead(limit, float64(w.lowest), left, o.crowd()) {
			o.ahead += float64(spent)
		}
	}
	// look again: a drained counter may be about to refill, if it has done so early or our clock is fast.
	if first && left > time.Minute-lookAgainAfter && remaining+m.inFlight+1 < m.limit/2 || remaining == 0 && at.Now.Sub(m.lastReset) < time.Minute {
		w.lookAgainAt = at.Now.Add(lookAgainAfter)
	}
	// slow start: others that are starting too are not yet in any reading.
	width := math.MaxInt / 2
	if w.foreign > 0 || o.eager {
		width = 1
	}
	m.probe.finish(serial, width)
	m.claimedReset, m.lastReading = time.Time{}, at.Now
	return left
}

func (m *Model) throttle(r rule.Reply, at rule.Moment, left time.Duration) {
	if until := at.Now.Add(r.Wait); until.After(m.hold.Until) {
		m.hold = rule.Verdict{Cause: rule.Hold, Until: until, Firm: true, Err: r.Err}
	}
	if rate := r.Figures.Rate; rate.Limit > 0 && rate.Remaining == 0 && !m.lastReading.IsZero() {
		if w := &m.window; w.read { // a 429 is a reading too: others took all that we saw
			m.others.note(float64(w.lowest), at.Now.Sub(m.lastReading).Minutes(), float64(m.limit), float64(w.sent))
		}
		if r.Wait < left { // if our own minute ends first, a rise in Remaining proves nothing
			m.claimedReset = cmp.Or(r.Date, at.Date).Add(r.Wait)
		}
	}
	m.jobBegan = at.Now // no patience: beside a user that drains the window, holding back gets nothing
	m.reopen(at.Sends)
}
