// Package serverclock estimates where the server is in its minute. The service
// sends no reset header, so the Date header is all there is to go by.
package serverclock

import (
	"sync"
	"time"
)

const (
	disagreementsToRestart = 3
	// Bounds loosen by 100 ppm, so that drift does not count as disagreement.
	driftDivisor = 10_000
)

// Clock bounds the server's offset from the local clock. The zero Clock takes
// the two as equal. It is safe for concurrent use.
type Clock struct {
	mu            sync.Mutex
	low, high     time.Duration
	observedAt    time.Time
	disagreements int
}

// Observe takes in a reply's Date, and reports whether the reply is older than
// its request, as a cached one is.
func (c *Clock) Observe(date, sent, received time.Time) (stale bool) {
	if date.IsZero() {
		return false
	}
	low, high := date.Sub(received), date.Add(time.Second).Sub(sent)
	c.mu.Lock()
	defer c.mu.Unlock()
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
func (c *Clock) Date(local time.Time) time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	return local.Round(0).Add(c.low)
}
