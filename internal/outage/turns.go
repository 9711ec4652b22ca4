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

	// shortestGapInDoubt is the least time between the trials of a doubted route.
	shortestGapInDoubt = 2 * time.Second

	// longestGapForBadWrites is the most time between them while the writes themselves are the likely
	// cause, or a trial costs only a retry. Good writes may be waiting behind the bad ones.
	longestGapForBadWrites = 10 * time.Second

	// headStart is how much sooner a call may take a trial than one that has failed once more. Only
	// mostHeadStarts failures count.
	headStart      = 10 * time.Millisecond
	mostHeadStarts = 10
)

// turns spaces out the checks of one request, or the trials of one route.
//
// Each turn is due by the clock, whatever has become of the one before. A request that hangs, or
// that waits for budget, therefore blocks nobody. A new turn replaces one that has not left yet.
type turns struct {
	// latest names the last turn that was given, and is never used for another.
	latest uint64

	// count is how many turns there have been since the last restart.
	count int

	// lastAt is when the last of them was given, or the time of that restart.
	lastAt time.Time

	// previousAt is what lastAt was before, for giveBack.
	previousAt time.Time
}

// restart forgets the turns so far, and makes any that has not left invalid.
func (t *turns) restart(now time.Time) {
	*t = turns{latest: t.latest + 1, lastAt: now}
}

// give records a new turn, and returns its name.
func (t *turns) give(now time.Time) uint64 {
	t.latest++
	t.count++
	t.previousAt = t.lastAt
	t.lastAt = now
	return t.latest
}

// giveBack undoes a turn in which nothing was sent, so that the next is due at once. It reports
// false, and changes nothing, if that turn has been replaced.
func (t *turns) giveBack(turn uint64) bool {
	if turn != t.latest {
		return false
	}

	t.latest++
	t.count--
	t.lastAt = t.previousAt
	return true
}

// check is a request that is known to work, and its turns. Routes may share one.
type check struct {
	request roundtrip.Request
	turns   turns
}

// due returns when the next check may go. The first may go at once.
func (c *check) due() time.Time {
	if c.turns.count == 0 {
		return time.Time{}
	}
	return c.turns.lastAt.Add(checkGap(c.turns.count - 1))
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
