// Package serverclock estimates where the server is in its minute. The service
// sends no reset header, so the Date header is all there is to go by.
package serverclock

import "time"

const (
	disagreementsToRestart = 3
	// Bounds loosen by 100 ppm, so that drift does not count as disagreement.
	driftDivisor = 10_000
)

// Clock bounds the server's offset from the local clock. The zero Clock takes
// the two as equal. It is not safe for concurrent use.
type Clock struct {
	low, high     time.Duration
	observedAt    time.Time
	disagreements int
	// phase is how far past the whole minute, by Date, the counter resets. It is
	// not zero when Date comes from a proxy or is missing.
	phase time.Duration
}

// Observe takes in a reply's Date, and reports whether the reply is older than
// its request, as a cached one is.
func (c *Clock) Observe(date, sent, received time.Time) (stale bool) {
	if date.IsZero() {
		return false
	}
	low, high := date.Sub(received), date.Add(time.Second).Sub(sent)
	if !c.observedAt.IsZero() {
		drift := max(received.Sub(c.observedAt), 0) / driftDivisor
		c.low, c.high, c.observedAt = c.low-drift, c.high+drift, received
		if low <= c.high && high >= c.low {
			low, high = max(low, c.low), min(high, c.high)
		} else if c.disagreements++; c.disagreements < disagreementsToRestart {
			return high < c.low
		}
	}
	c.low, c.high, c.observedAt, c.disagreements = low, high, received, 0
	return false
}

// Date returns the earliest that a Date header could say at local.
func (c *Clock) Date(local time.Time) time.Time { return local.Round(0).Add(c.low) }

// Time is like Date, on a clock whose whole minutes are the counter's resets.
func (c *Clock) Time(local time.Time) time.Time { return c.Date(local).Add(-c.phase) }

// Minute returns the start, by Time, of the window that has surely begun at
// local, and how long that window has left at most.
func (c *Clock) Minute(local time.Time) (start time.Time, left time.Duration) {
	now := c.Time(local)
	start = now.Truncate(time.Minute)
	return start, time.Minute - now.Sub(start)
}

// AlignTo records that the counter resets at the moment which Date calls reset.
func (c *Clock) AlignTo(reset time.Time) { c.phase = reset.Sub(reset.Round(time.Minute)) }

// Before reports whether the whole second of a Date lies before a moment given by Time.
func (c *Clock) Before(date, moment time.Time) bool {
	return !date.Add(time.Second - c.phase).After(moment)
}
