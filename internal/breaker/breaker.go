package breaker

import (
	"container/list"
	"time"

	"github.com/linkharbor/linkharbor/internal/roundtrip"
)

const (
	failuresToTrip = 3

	// These bound the gaps between trials.
	shortestOpenGap      = time.Minute
	shortestHalfOpenGap  = 2 * time.Second
	longestHalfOpenGap   = time.Minute
	longestRepeatableGap = 10 * time.Second

	// Only calls can close a breaker, so an idle one stays open after its endpoint has recovered. It is
	// therefore reported as down only for idleLimit after its last failure, or for idleLimitIfOthersWork if
	// another request has been answered since.
	idleLimit             = 3 * time.Minute
	idleLimitIfOthersWork = 30 * time.Second
)

// state is one of the states in the package's documentation.
type state int

const (
	closed state = iota
	checking
	open
	halfOpen
)

// breaker is the state machine of one endpoint. It reads no clock and takes no lock.
type breaker struct {
	state state

	// generation counts the changes of state. A health check from an earlier generation decides nothing.
	generation uint64

	// goodGET is the endpoint's last cheap GET that worked. Its Method is empty if there is none.
	goodGET roundtrip.Request

	// pageList is the health check if there is no goodGET. It is nil for a client that has no GET.
	pageList *roundtrip.Request

	// streak is nil if nothing has failed since the last answer or change of state.
	streak *streak

	// failedWrites counts the writes that have failed since the breaker was last closed or answered.
	failedWrites int

	// lastCheckWorked says that the rest of the service is up, although the breaker is not closed.
	lastCheckWorked bool

	lastErr   error
	failedAt  time.Time
	trippedAt time.Time

	checks turns
	trials turns

	// waiters holds a *waiter for each call that waits here, with the oldest first.
	waiters list.List
}

// streak counts failures in a row.
type streak struct {
	failures int

	// lastExchange is the serial number of the last failed token exchange that was counted.
	lastExchange uint64
}

// add counts a failure of c, unless the streak has counted that call or that token exchange already.
func (s *streak) add(c *Call, f Failure) {
	if c.countedIn != s || c.CountsEachAttempt {
		c.countedIn = s
		c.counted = 0
	}

	callers := 1 + c.Sharers
	uncounted := callers - c.counted
	isCountedExchange := f.Exchange != 0 && f.Exchange == s.lastExchange
	if uncounted == 0 || isCountedExchange {
		return
	}

	s.failures += uncounted
	s.lastExchange = f.Exchange
	c.counted += uncounted
}

// turns spaces out the health checks or the trials of a breaker. A turn is leave to send one of them. It is
// due by the clock, whatever has become of the one before, so a request that hangs holds up nobody.
type turns struct {
	// serial names the latest turn. A request that has an earlier one may not leave any more.
	serial uint64

	taken  int
	lastAt time.Time
}

func (t *turns) restart(now time.Time) {
	*t = turns{serial: t.serial + 1, lastAt: now}
}

func (b *breaker) setState(next state) {
	b.state = next
	b.generation++
	b.streak = nil

	for place := b.waiters.Front(); place != nil; place = place.Next() {
		place.Value.(*waiter).wake()
	}
}

// close lets all calls go, and forgets the failures.
func (b *breaker) close() {
	b.failedWrites = 0
	b.lastCheckWorked = false
	b.setState(closed)
}

// callFailed records a failure of the call's own request, or of the token exchange that it needed.
func (b *breaker) callFailed(c *Call, f Failure, now time.Time) {
	b.lastErr = f.Err
	b.failedAt = now

	// Forget a GET that has just failed. Otherwise one bad resource would be its own health check, and look
	// like an outage.
	if f.WasSent && f.URL == b.goodGET.URL {
		b.goodGET = roundtrip.Request{}
	}

	if f.WasSent {
		c.IsRetry = true
	}
	if f.WasSent && c.IsWrite {
		b.failedWrites++
	}

	if b.state == checking || b.state == open {
		return
	}

	if b.streak == nil {
		b.streak = new(streak)
	}
	b.streak.add(c, f)

	if b.streak.failures >= failuresToTrip {
		b.trip(now)
	}
}

// trip holds the calls until a health check has decided.
func (b *breaker) trip(now time.Time) {
	if b.state == closed {
		b.trippedAt = now
		b.trials.restart(now)
	}
	b.checks.restart(now)

	if b.pageList == nil {
		b.setState(open)
	} else {
		b.setState(checking)
	}
}

func (b *breaker) checkWorked() {
	// A read cannot show that writing works.
	if b.state == checking && b.failedWrites >= failuresToTrip {
		b.lastCheckWorked = true
		b.setState(halfOpen)
		return
	}
	b.close()
}

func (b *breaker) checkFailed(f Failure, now time.Time) {
	b.lastErr = f.Err
	b.failedAt = now
	b.lastCheckWorked = false
	if b.state != open {
		b.setState(open)
	}
}

// healthCheck returns the request to check with.
func (b *breaker) healthCheck() *roundtrip.Request {
	if b.goodGET.Method == "" {
		return b.pageList
	}

	check := b.goodGET
	return &check
}

// letsThrough reports whether c may go without waiting to be a trial.
func (b *breaker) letsThrough(c *Call) bool {
	isRetryOnItsOwnCount := b.state == halfOpen && c.IsRetry
	return b.state == closed || c.IsUrgent || isRetryOnItsOwnCount
}

// isDown reports whether something is known to be wrong. Before the first health check that is so
// only for failed writes, which keep the breaker from closing whatever the check shows.
func (b *breaker) isDown() bool {
	if b.state == checking {
		return b.failedWrites >= failuresToTrip
	}
	return b.state != closed
}

// nextCheck returns when the next health check may go. It reports false if none is wanted.
func (b *breaker) nextCheck() (time.Time, bool) {
	wantsChecks := b.pageList != nil && (b.state == checking || b.state == open)
	return b.checks.lastAt.Add(checkGap(b.checks.taken)), wantsChecks
}

// nextTrial returns when c may go as a trial. It reports false if the state has no trials.
//
// Each trial can leave a write in doubt. The gaps grow, so that a long outage costs few more than a
// short one.
func (b *breaker) nextTrial(c *Call) (time.Time, bool) {
	// A gap is a share of the time from the trip to the gap's end. For a half, it is as long as the time
	// before it. For a quarter, it is a third of that time.
	timeBefore := b.trials.lastAt.Sub(b.trippedAt)

	var gap time.Duration
	switch {
	case b.pageList == nil:
		gap = checkGap(b.trials.taken + 1)
	case b.state == open:
		gap = max(timeBefore, shortestOpenGap)
	case c.IsRepeatable:
		gap = min(max(timeBefore/3, shortestHalfOpenGap), longestRepeatableGap)
	default:
		gap = min(max(timeBefore/3, shortestHalfOpenGap), longestHalfOpenGap)
	}
	return b.trials.lastAt.Add(gap), b.state == open || b.state == halfOpen
}

// nextTurn returns when c may send a health check or go as a trial, and which. The breaker must not be closed.
func (b *breaker) nextTurn(c *Call) (time.Time, *turns) {
	checkAt, wantsChecks := b.nextCheck()
	trialAt, hasTrials := b.nextTrial(c)

	isTrialFirst := hasTrials && (!wantsChecks || trialAt.Before(checkAt))
	if isTrialFirst {
		return trialAt, &b.trials
	}
	return checkAt, &b.checks
}

// checkGap returns the gap that follows so many health checks. The first goes at once.
func checkGap(checks int) time.Duration {
	gaps := [...]time.Duration{0, time.Second / 2, time.Second, 2 * time.Second, 4 * time.Second, 5 * time.Second}
	return gaps[min(checks, len(gaps)-1)]
}
