package minute

import (
	"time"

	"github.com/linkharbor/linkharbor/internal/ratelimit/rule"
	"github.com/linkharbor/linkharbor/internal/serverclock"
)

const (
	// freshFor is how long a reading of the counter is trusted. It is about a dozen round trips, in which
	// others can take all that is left.
	freshFor = time.Second

	// After this many successes in a row without quota headers, the server is taken to
	// send none. A proxy that strips them now and then does not get that far.
	bareRepliesToUnmeter = 4
)

// Config holds a client's settings. Both are shares of the limit.
type Config struct {
	Brake   float64 // the client slows down when less than this is left
	Reserve float64 // only urgent calls may spend this
}

// Model is what a client knows of one counter. Only Judge and Status leave it unchanged.
type Model struct {
	Config Config

	limit    int // 0 until a reply gives it
	inFlight int

	phase  serverclock.Phase
	minute time.Time // when the current window began, on the clock that phase gives

	window  window
	opening opening
	others  others
	hints   hints
	burst   burst
	savings savings

	// unanswered holds the serials of the requests in flight that left after the
	// request which brought the latest reading. The more there are, the older that
	// reading is. A slow upload that later replies have overtaken is not among them.
	unanswered []uint64

	hold         rule.Verdict // the wait that a 429 ordered
	claimedReset time.Time    // when that 429 said the counter would reset, by the Date header
	bareReplies  int          // successes in a row that had no quota headers

	lastSend    time.Time
	lastActive  time.Time // the last send or reply
	lastReading time.Time
}

// burst is a run of calls with no rest between them. A bulk job is one long burst.
type burst struct {
	began         time.Time
	inFirstWindow bool
}

// Status describes the counter to the rest of the rate limiter.
func (m *Model) Status(at rule.Moment) rule.Counter {
	return rule.Counter{
		Limit:      m.limit,
		Reserve:    m.reserve(),
		Lowest:     m.window.lowest,
		Unmetered:  m.unmetered(),
		OpensBurst: m.opening.opensBurst(),
		HoldUntil:  m.hold.Until,
		Time:       m.phase.Time(at.Date),
	}
}

func (m *Model) unmetered() bool {
	return m.bareReplies >= bareRepliesToUnmeter && !m.window.read
}

func (m *Model) reserve() int {
	return int(m.Config.Reserve * float64(m.limit))
}

func (m *Model) room() int {
	return m.window.room(m.limit, m.inFlight)
}

// timeLeft returns how long the current window still lasts.
func (m *Model) timeLeft(at rule.Moment) time.Duration {
	_, left := m.phase.Minute(at.Date)
	return left
}

// Advance opens a new window if the server's minute has changed. It must be called
// before Judge and Send, with the same moment.
func (m *Model) Advance(at rule.Moment) {
	minute, _ := m.phase.Minute(at.Date)
	if minute.Equal(m.minute) {
		return
	}

	// What was learnt before a long rest says nothing of who is there today.
	rested := minute.Sub(m.minute).Abs() > 2*time.Minute
	if rested {
		m.others = others{}
	} else {
		m.others = m.others.nextWindow(float64(m.window.urgent))
	}

	m.minute = minute
	m.burst.inFirstWindow = m.opening.opensBurst()
	m.reopen(at.Sends)
}

// reopen forgets the counter's state, so that the next request goes alone and reads it afresh.
func (m *Model) reopen(sends uint64) {
	m.window = window{openedAfter: sends, lowest: m.window.lowest}
	m.opening = opening{beganAfter: sends, forBurst: m.opening.opensBurst()}
	m.hints.newWindow()
}

// Arrive notes a new call that finds no other call waiting. After a rest, it begins a burst.
func (m *Model) Arrive(at rule.Moment) {
	m.savings.earn(m.lastActive, at.Now, m.limit)

	if at.Now.Sub(m.lastActive) < freshFor {
		return
	}

	m.opening = opening{beganAfter: at.Sends, forBurst: true}
	m.burst = burst{began: at.Now, inFirstWindow: true}
}
