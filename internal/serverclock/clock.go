// Package serverclock estimates where the server is in its minute.
//
// The service's counter returns to zero at each whole minute of the server's clock. No
// header says when that is, and the local clock may be wrong. So the Date header of replies
// is all there is to go by.
//
// A Date is cut to the second, and was written at some moment between the sending of a
// request and the arrival of its reply. So each reply gives a range for the offset: how far
// the server's clock is ahead of the local one. A [Clock] keeps the overlap of these ranges,
// which narrows as replies come.
//
// Say that a request leaves at 12:00:00.2, and its reply arrives at 12:00:00.3 with the Date
// 12:00:05. The offset is at least 5 - 0.3 = 4.7 s, and at most 6 - 0.2 = 5.8 s. If the next
// reply gives 5.3 s to 6.4 s, the offset lies between 5.3 s and 5.8 s.
//
// A [Phase] corrects for a Date that does not come from the clock that the counter follows.
package serverclock

import (
	"sync"
	"time"
)

const (
	// disagreementsToRestart is how many Dates in a row must fall outside the known range
	// before the Clock believes them. One or two may come from a cache. More mean that one
	// of the clocks has been set.
	disagreementsToRestart = 3

	// driftDivisor widens the known range on each side by one part in 10,000 of the time that
	// goes by. Clocks drift apart, and that must not count as a disagreement.
	driftDivisor = 10_000
)

// offsetRange holds the least and the most that the server's clock can be ahead of the local
// one. Either is negative if the server's clock can be behind.
type offsetRange struct {
	low  time.Duration
	high time.Duration
}

func (r offsetRange) widenedBy(d time.Duration) offsetRange {
	return offsetRange{low: r.low - d, high: r.high + d}
}

func (r offsetRange) overlaps(other offsetRange) bool {
	return r.low <= other.high && r.high >= other.low
}

func (r offsetRange) overlapWith(other offsetRange) offsetRange {
	return offsetRange{low: max(r.low, other.low), high: min(r.high, other.high)}
}

// Clock estimates the server's time from the Dates of its replies. The zero Clock takes it to
// be the local time. A Clock is safe for concurrent use.
type Clock struct {
	mu sync.Mutex

	// offset is the range that the Dates so far agree on.
	offset offsetRange

	// observedAt is when the latest Date arrived. It is zero before the first.
	observedAt time.Time

	// disagreements counts the Dates in a row that fell outside offset.
	disagreements int
}

// Observe updates the estimate with a reply's Date, and ignores a zero one. sent and received
// are the local times at which the request left and the reply came.
//
// It reports whether the reply seems older than its request, as one from a cache is.
func (c *Clock) Observe(date, sent, received time.Time) (isOld bool) {
	if date.IsZero() {
		return false
	}

	seen := offsetRange{
		low:  date.Sub(received),
		high: date.Add(time.Second).Sub(sent),
	}

	c.mu.Lock()
	defer c.mu.Unlock()

	isFirst := c.observedAt.IsZero()
	if isFirst {
		c.accept(seen, received)
		return false
	}

	c.allowForDrift(received)
	if seen.overlaps(c.offset) {
		c.accept(seen.overlapWith(c.offset), received)
		return false
	}

	c.disagreements++
	if c.disagreements >= disagreementsToRestart {
		c.accept(seen, received)
		return false
	}

	// The estimate stays. This Date is either too early for it or too late, and only one that
	// is too early points to a cache.
	return seen.high < c.offset.low
}

// accept makes offset the estimate as of now. c.mu must be held.
func (c *Clock) accept(offset offsetRange, now time.Time) {
	c.offset = offset
	c.observedAt = now
	c.disagreements = 0
}

// allowForDrift widens the estimate for the time since the latest Date. c.mu must be held.
func (c *Clock) allowForDrift(now time.Time) {
	elapsed := max(now.Sub(c.observedAt), 0)

	c.offset = c.offset.widenedBy(elapsed / driftDivisor)
	c.observedAt = now
}

// Date returns the earliest time that the server's clock can show at the given local time.
// It is the earliest so that nobody takes a minute to be over before it is.
func (c *Clock) Date(local time.Time) time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()

	// Round(0) drops the reading of the monotonic clock, which means nothing on the server.
	return local.Round(0).Add(c.offset.low)
}
