package outage

import (
	"net/url"
	"time"

	"github.com/linkharbor/linkharbor/internal/ending"
	"github.com/linkharbor/linkharbor/internal/patience"
	"github.com/linkharbor/linkharbor/internal/roundtrip"
)

// Memory is how long the gate remembers a closed route that no call uses.
const Memory = 3 * time.Minute

// reportMemory is how long such a route still counts as trouble, once other requests get answers.
const reportMemory = 30 * time.Second

// phase is what the gate believes of a route. The package's documentation explains each.
type phase int

const (
	open phase = iota
	checking
	down
	onTrial
)

// route is the gate's state for one endpoint, or for a family of them. It reads no clock and takes
// no lock.
type route struct {
	isWrite bool
	phase   phase
	streak  streak

	// goodRead is the last cheap GET that worked, and spareRead the last one with another URL. Their
	// Method is empty if there has been none.
	goodRead  roundtrip.Request
	spareRead roundtrip.Request

	// servedAfter is the gate's mark at which the route's latest successful request left.
	servedAfter uint64

	// outages counts the times that the route has come back after a check had failed.
	outages int

	// The rest is for a route that is closed, which means in any phase but open.

	closedAt time.Time

	// closure is the gate's mark when the route closed. It tells which requests left later.
	closure uint64

	// check is nil if the client has no GET to check with.
	check  *check
	trials inquiries

	// waiters counts the calls that are asleep on this route. usedAt is when one last woke, or failed.
	waiters int
	usedAt  time.Time
}

// noteGoodRead records a cheap GET that has worked.
func (r *route) noteGoodRead(read *roundtrip.Request) {
	if read.URL != r.goodRead.URL {
		r.spareRead = r.goodRead
	}
	r.goodRead = *read
}

// noteFailedURL replaces goodRead with the spare if it has just failed. A row that has gone bad
// would otherwise be its own check, and pass for an outage of all rows.
func (r *route) noteFailedURL(failed *url.URL) {
	hasSpare := r.spareRead.Method != ""
	if hasSpare && *failed == r.goodRead.URL {
		r.goodRead = r.spareRead
		r.spareRead = roundtrip.Request{}
	}
}

// close stops the route's calls. c is the check that is to judge it, and may be nil.
func (r *route) close(c *check, closure uint64, now time.Time) {
	r.phase = checking
	if c == nil {
		r.phase = down
	}

	r.closedAt = now
	r.closure = closure
	r.check = c
	r.trials.restart(now)
}

// reopen lets the route's calls go, and forgets its failures.
func (r *route) reopen() {
	wasShownDown := r.phase == down && r.check != nil
	if wasShownDown {
		r.outages++
	}

	r.phase = open
	r.streak = streak{}
	r.check = nil
}

// hasLapsed reports whether the route has been left alone for so long that nothing is known of it.
func (r *route) hasLapsed(now time.Time) bool {
	return r.waiters == 0 && now.Sub(r.usedAt) > Memory
}

// isInTrouble reports whether something is known to be wrong. A route that awaits its first check may well have had
// only bad requests, unless it is one that stays closed whatever its check shows.
func (r *route) isInTrouble() bool {
	if r.phase == checking {
		return r.needsTrialToOpen()
	}
	return r.phase != open
}

// needsTrialToOpen reports whether a first check that works leaves the route on trial. A read cannot
// show that writing works.
func (r *route) needsTrialToOpen() bool {
	return r.isWrite && r.streak.mayBeRoute
}

// blames reports whether the failures of c are its own. That is so once a request that left after c
// first failed has got through on r.
func (r *route) blames(c *Call) bool {
	othersGotThrough := r.servedAfter >= c.FirstFailure
	return c.hasFailed() && (othersGotThrough || c.IsKnownBad)
}

// explains reports whether a failure of c has another likely cause than the route.
func (r *route) explains(c *Call, e Evidence) bool {
	isExchange := e.Exchange != 0

	// The service's own 500 points to the request. Where no other write can be tried meanwhile, one
	// that is safe to repeat uses up its retries as a read does.
	isHarmlessBadRequest := e.FromService && c.Repeatable && !c.CanMakeWay

	return isExchange || isHarmlessBadRequest || r.blames(c)
}

// fault returns where the fault lies while r is closed.
func (r *route) fault() ending.Fault {
	if r.phase == onTrial {
		return ending.Route
	}
	return ending.Service
}

// waitOf returns what c waits for while r is closed.
func (r *route) waitOf(c *Call) patience.Wait {
	switch {
	case r.phase == checking:
		return patience.FirstCheck
	case r.phase == onTrial && c.hasFailed():
		return patience.Suspect
	default:
		return patience.Outage
	}
}

// checkDue returns when the next check may go. It reports false if the route has no use for one.
func (r *route) checkDue() (time.Time, bool) {
	switch {
	case r.check == nil:
		return time.Time{}, false
	case r.phase != onTrial:
		return r.check.due(), true
	default:
		// The rest of the service may have gone down since. But once a write is lost, checks stop:
		// one that fails by chance marks the route down, and the next good one opens it untested.
		return r.check.inquiries.lastAt.Add(checkGapOnTrial), !r.streak.hasLostWrite
	}
}

// trialDue returns when the next trial may go.
func (r *route) trialDue() time.Time {
	return r.trials.lastAt.Add(r.trialGap())
}

// trialGap returns the time from the last trial to the next. Each trial can cost a write, so the gaps
// grow with the time that has been waited: a long outage then costs few more than a short one.
func (r *route) trialGap() time.Duration {
	if r.check == nil {
		return checkGap(r.trials.count)
	}

	waited := r.trials.lastAt.Sub(r.closedAt)
	if r.phase != onTrial {
		return max(waited/2, shortestGapWhileDown)
	}

	gap := max(waited/4, shortestGapOnTrial)
	holdsUpJobForNothing := r.streak.holdsUpJob && !r.streak.hasLostWrite

	switch {
	case r.streak.last.FromService || holdsUpJobForNothing:
		return min(gap, longestGapForBadWrites)
	case !r.streak.hasLostWrite:
		return min(gap, longestGapForRepeatables)
	default:
		return gap
	}
}

// nextInquiry returns when the next check or trial may go.
func (r *route) nextInquiry() time.Time {
	return r.inquiryBefore(r.trialDue())
}

// nextInquiryFor returns when c may send the next check or trial. The calls that have failed least get
// a head start for a trial, because they have more retries left and are less likely to be bad requests.
// A bad request would fail its trial and keep the route closed.
func (r *route) nextInquiryFor(c *Call) time.Time {
	failures := c.failures
	if c.hasFailed() {
		failures = max(failures, 1) // It was an earlier call of the same item that failed.
	}

	lag := time.Duration(min(failures, mostHeadStarts)) * headStart
	return r.inquiryBefore(r.trialDue().Add(lag))
}

// inquiryBefore returns trialAt, or when the next check may go if that is sooner.
func (r *route) inquiryBefore(trialAt time.Time) time.Time {
	checkDue, usesChecks := r.checkDue()
	if !usesChecks {
		return trialAt
	}
	return earliest(checkDue, trialAt)
}
