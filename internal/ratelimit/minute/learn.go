package minute

import (
	"cmp"
	"slices"
	"time"

	"github.com/linkharbor/linkharbor/internal/ratelimit/rule"
	"github.com/linkharbor/linkharbor/internal/serverclock"
)

// Send counts the request whose serial is at.Sends. It returns when the request before
// it left, which Unsend needs.
func (m *Model) Send(urgent bool, at rule.Moment) (previous time.Time) {
	m.Adopt()
	m.unanswered = append(m.unanswered, at.Sends)
	m.opening.send(at.Sends, at.Now)
	m.savings.spend()

	if urgent {
		m.window.urgent++
	}
	if isAhead(float64(m.limit), float64(m.room()), m.timeLeft(at)) {
		m.window.sentWhileAhead++
	}

	previous = m.lastSend
	m.lastSend = at.Now
	m.lastActive = at.Now
	return previous
}

// Adopt counts a request as in flight. It is for one that left under another counter,
// and whose reply names this one.
func (m *Model) Adopt() {
	m.inFlight++
	m.window.sent++
}

// Unsend takes back a request that never left. previous is what Send returned for it.
func (m *Model) Unsend(serial uint64, previous time.Time, at rule.Moment) {
	m.Finish(serial, rule.Reply{Result: rule.Uncounted}, at)

	wasLatest := serial == at.Sends
	if wasLatest {
		m.lastSend = previous
	}
}

// Finish learns from the end of a request. It reports whether the reply told of the
// current window, and when the window that it told of ends.
func (m *Model) Finish(serial uint64, r rule.Reply, at rule.Moment) (current bool, resetAt time.Time) {
	m.inFlight--
	m.lastActive = at.Now
	m.unanswered = slices.DeleteFunc(m.unanswered, func(other uint64) bool { return other == serial })

	m.followFirstDate(r, at)
	m.Advance(at)

	rate := r.QuotaHeaders.Rate
	hasReading := rate.Limit > 0
	if hasReading {
		m.learnLimit(rate.Limit)
	}

	sentInThisWindow := serial > m.window.openedAfter
	if r.Result == rule.Throttled {
		m.learnFrom429(r, at)
		return sentInThisWindow, m.hold.Until
	}

	// A request from the last window may have arrived in this one. Only its Date can rule that out.
	answeredEarlier := !r.Date.IsZero() && m.phase.Before(r.Date, m.minute)
	mayCountHere := r.Result != rule.Uncounted && !answeredEarlier
	m.correctSent(r, sentInThisWindow, mayCountHere)

	windowEnds := at.Now.Add(m.timeLeft(at))
	if sentInThisWindow && hasReading {
		m.read(reading{serial: serial, limit: rate.Limit, remaining: rate.Remaining}, at)
		return true, windowEnds
	}

	if mayCountHere {
		m.window.noteUnseen(at.Sends)
	}
	if !hasReading {
		m.learnFromBareEnd(serial, r.Result)
	}

	lastWindowEnded := windowEnds.Add(-time.Minute)
	return false, lastWindowEnded
}

// correctSent amends the count of our requests in this window, now that r tells where one of them counted.
func (m *Model) correctSent(r rule.Reply, sentInThisWindow, mayCountHere bool) {
	// A failure with no quota headers is taken out of our count. If the server did not count it, keeping it
	// would hide a request of another program. If the server did, it now looks like another program's, which
	// only makes us hold back a little more.
	failedBare := r.Result == rule.Failed && r.QuotaHeaders.Rate.Limit <= 0

	wasCountedInVain := sentInThisWindow && (r.Result == rule.Uncounted || failedBare)
	if wasCountedInVain {
		m.window.sent--
	}

	cameFromLastWindow := !sentInThisWindow && mayCountHere && !failedBare
	if cameFromLastWindow {
		m.window.sent++
	}
}

// followFirstDate keeps the current window when the first Date header corrects our estimate of the server's
// clock into another minute. Opening a new one would discard the first reply's reading. That is right only if
// the request really did span the start of the server's minute.
func (m *Model) followFirstDate(r rule.Reply, at rule.Moment) {
	if !m.lastReading.IsZero() {
		return
	}

	minute, left := m.phase.Minute(at.Date)
	minuteAge := time.Minute - left
	sentInThatMinute := at.Now.Sub(r.Sent) <= minuteAge+time.Second // a Date is cut to the second
	if sentInThatMinute {
		m.minute = minute
	}
}

func (m *Model) learnLimit(limit int) {
	// Remaining jumps when the limit changes, and the jump must not be taken for other programs' requests.
	if limit != m.limit {
		m.window.read = false
	}

	m.limit = limit
	m.bareReplies = 0
}

// learnFromBareEnd takes in a request that ended with no quota headers.
func (m *Model) learnFromBareEnd(serial uint64, result rule.Result) {
	if result == rule.Served {
		m.bareReplies++
		m.opening.widen(serial, widthWithNoQuota)
		return
	}

	if result == rule.Failed {
		m.window.noteBareFailure()
	}
	m.opening.learnNothing(serial)
}

// read takes in a reading of the current window.
func (m *Model) read(r reading, at rule.Moment) {
	// Where Date is wrong or missing, a 429 tells when the counter resets. Not every 429
	// ends with the minute, so it is believed only once Remaining has risen.
	if !m.claimedReset.IsZero() && r.remaining > m.window.lowest {
		m.phase = serverclock.PhaseOf(m.claimedReset)
		m.minute, _ = m.phase.Minute(at.Date)
	}
	m.claimedReset = time.Time{}

	if m.window.showsRefill(r.serial, r.remaining) {
		m.window = window{openedAfter: at.Sends, sent: 1 + m.inFlight}
		m.hints.noteRefill(at.Now)
	}

	isFirst := !m.window.read
	othersSpent := m.window.record(r, at.Sends)
	if isFirst {
		// A window's first reading is not used to measure others. We do not know over what time the missing
		// requests were made, and they may be our own.
		m.noteIfDrained(r, at)
	} else {
		isProbe := r.serial == m.opening.probe
		m.watchOthers(othersSpent, m.window.lowest, isProbe, at)
	}

	width := widthAlone
	if m.window.foreign > 0 || m.others.eager {
		width = widthBesideOthers
	}
	m.opening.widen(r.serial, width)

	m.unanswered = slices.DeleteFunc(m.unanswered, func(other uint64) bool { return other < r.serial })
	m.lastReading = at.Now
}

// noteIfDrained notes a window that is over half spent as soon as it begins.
func (m *Model) noteIfDrained(first reading, at rule.Moment) {
	justBegan := m.timeLeft(at) > time.Minute-longestLookGap
	leftBeforeOurs := first.remaining + m.inFlight + 1
	if justBegan && leftBeforeOurs < m.limit/2 {
		m.hints.drainedAt = at.Now
	}
}

// watchOthers passes on what others have spent since the last reading.
func (m *Model) watchOthers(spent, remaining int, afterRest bool, at rule.Moment) {
	limit := float64(m.limit)

	// Others who only keep to an even pace can be ahead of it by what they spend between two of our readings.
	// That much is added back, so that they are not taken to be racing.
	ahead := isAhead(limit, float64(remaining)+m.others.crowd(), m.timeLeft(at))

	m.others.note(sighting{
		spent:     float64(spent),
		minutes:   at.Now.Sub(m.lastReading).Minutes(),
		afterRest: afterRest,
		ahead:     ahead,
		limit:     limit,
		remaining: float64(remaining),
		ours:      float64(m.window.sent),
	})
}

func (m *Model) learnFrom429(r rule.Reply, at rule.Moment) {
	until := at.Now.Add(r.Wait)
	if until.After(m.hold.Until) {
		m.hold = rule.Verdict{Cause: rule.Hold, Until: until, Firm: true, Err: r.Err}
	}

	rate := r.QuotaHeaders.Rate
	showsEmptyCounter := rate.Limit > 0 && rate.Remaining == 0

	// The 429 is a reading too: others have taken all the room that we last saw.
	if showsEmptyCounter && m.window.read {
		m.watchOthers(m.window.lowest, 0, false, at)
	}

	// The end of the wait may be when the counter really resets, which read checks by a rise in Remaining. If
	// our own minute ends before the wait does, such a rise will prove nothing.
	endsBeforeOurMinute := r.Wait < m.timeLeft(at)
	if showsEmptyCounter && endsBeforeOurMinute && !m.lastReading.IsZero() {
		m.claimedReset = cmp.Or(r.Date, at.Date).Add(r.Wait)
	}

	// A long burst gives way to other users more than a short one. That gains nothing beside a user who
	// drains the window, so a 429 makes the burst count as young again.
	m.burst.began = at.Now
	m.reopen(at.Sends)
}
