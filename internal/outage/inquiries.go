package outage

import (
	"time"

	"github.com/linkharbor/linkharbor/internal/roundtrip"
)

const (
	// The gap between checks doubles from firstCheckGap to longestCheckGap.
	firstCheckGap   = 500 * time.Millisecond
	longestCheckGap = 5 * time.Second

	// shortestGapWhileDown is the least time between the trials of a route that is down.
	shortestGapWhileDown = time.Minute

	// checkGapOnTrial is the time between the checks of a route that is on trial.
	checkGapOnTrial = time.Minute

	// shortestGapOnTrial is the least time between the trials of a route that is on trial.
	shortestGapOnTrial = 2 * time.Second

	// longestGapForBadWrites is the most time between them while the service itself answers 500, or
	// while a job's only worker waits with a write that is safe to repeat.
	longestGapForBadWrites = 10 * time.Second

	// longestGapForRepeatables is the most for other such writes. Each trial uses up one of a call's
	// retries, and the retries of a few calls must outlast the outage.
	longestGapForRepeatables = 30 * time.Second

	// headStart is how much sooner a call may take a trial than one that has failed once more. Only
	// mostHeadStarts failures count.
	headStart      = 10 * time.Millisecond
	mostHeadStarts = 10
)

// inquiries spaces out the checks of one request, or the trials of one route. Each of those is an inquiry.
//
// Each inquiry is due by the clock, whatever has become of the one before. A request that hangs, or
// that waits for budget, therefore blocks nobody. A new inquiry replaces one that has not left yet.
type inquiries struct {
	// latest names the last inquiry that was given, and is never used for another.
	latest uint64

	// count is how many inquiries there have been since the last restart.
	count int

	// lastAt is when the last of them was given, or the time of that restart.
	lastAt time.Time

	// previousAt is what lastAt was before, for giveBack.
	previousAt time.Time
}

// restart forgets the inquiries so far, and makes any that has not left invalid.
func (q *inquiries) restart(now time.Time) {
	*q = inquiries{latest: q.latest + 1, lastAt: now}
}

// give records a new inquiry, and returns its name.
func (q *inquiries) give(now time.Time) uint64 {
	q.latest++
	q.count++
	q.previousAt = q.lastAt
	q.lastAt = now
	return q.latest
}

// giveBack undoes an inquiry in which nothing was sent, so that the next is due at once. It reports
// false, and changes nothing, if that inquiry has been replaced.
func (q *inquiries) giveBack(inquiry uint64) bool {
	if inquiry != q.latest {
		return false
	}

	q.latest++
	q.count--
	q.lastAt = q.previousAt
	return true
}

// check is a request that is known to work, and its inquiries. Routes may share one.
type check struct {
	request   roundtrip.Request
	inquiries inquiries
}

// due returns when the next check may go. The first may go at once.
func (c *check) due() time.Time {
	if c.inquiries.count == 0 {
		return time.Time{}
	}
	return c.inquiries.lastAt.Add(checkGap(c.inquiries.count - 1))
}

// checkGap returns firstCheckGap, doubled as often as given, up to longestCheckGap.
func checkGap(doublings int) time.Duration {
	const enoughForLongest = 4
	return min(firstCheckGap<<min(doublings, enoughForLongest), longestCheckGap)
}

func latest(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

func earliest(a, b time.Time) time.Time {
	if a.Before(b) {
		return a
	}
	return b
}
