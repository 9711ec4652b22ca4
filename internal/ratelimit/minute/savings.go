package minute

import "time"

// Both are shares of the limit. On a limit of 600, an idle second earns two requests,
// and 18 can be saved up.
const (
	earnedPerIdleMinute = 0.2
	mostSaved           = 0.03
)

// Calls that come at random bunch in threes and fours, however few they are. So on a small
// limit there is room to save for a bunch, unless that is over bunchShare of the limit.
const (
	bunch      = 5
	bunchShare = 0.1
)

// shortestRest is how long a client must have been idle to show that it is no job.
const shortestRest = time.Second

// savings tells a light caller, such as a web service, from a job. A job always has a
// call ready, and a light caller is idle most of the time. Idle time earns requests that
// need not give way to other users: jobs hold back room for just such a caller, and it
// must not leave that room to them as well.
type savings struct {
	requests    float64
	earnedUntil time.Time // a call that was refused ends no idle time, which must not count twice
	hasRested   bool      // the client has been idle since it learnt the limit
}

// earn adds what the time since the client was last active is worth.
func (s *savings) earn(lastActive, now time.Time, limit int) {
	idle := min(now.Sub(lastActive), now.Sub(s.earnedUntil))
	earned := idle.Minutes() * earnedPerIdleMinute * float64(limit)

	// A new client was idle before its first call too. That counts once it has shown, by
	// resting, that it is no job.
	isFirstRest := !s.hasRested && limit > 0 && idle >= shortestRest
	if isFirstRest {
		s.hasRested = true
		earned = fullSavings(limit)
	}

	s.requests = min(s.requests+earned, fullSavings(limit))
	s.earnedUntil = now
}

// fullSavings returns the most requests that can be saved up.
func fullSavings(limit int) float64 {
	forABunch := min(bunch, bunchShare*float64(limit))
	return max(mostSaved*float64(limit), forABunch)
}

// spend takes off one request.
func (s *savings) spend() { s.requests = max(s.requests-1, 0) }

func (s *savings) coverOne() bool { return s.requests >= 1 }
