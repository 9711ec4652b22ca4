package minute

import "time"

// Both are shares of the limit. On a limit of 600, an idle second earns two requests,
// and 18 can be saved up.
const (
	earnedPerIdleMinute = 0.2
	mostSaved           = 0.03
)

// Calls that come at random bunch in threes and fours, however few they are. So even on a small limit, enough
// can be saved for a bunch, but no more than bunchShare of the limit.
const (
	bunch      = 5
	bunchShare = 0.1
)

// shortestRest is how long a client must have been idle to show that it is not a bulk job.
const shortestRest = time.Second

// savings is a token bucket that tells a light caller, such as a web service, from a bulk job. A job always
// has a call ready, and a light caller is idle most of the time. Idle time earns requests that need not give
// way to other users. Jobs hold back budget for just such a caller, and it would go unused if the caller held
// back too.
type savings struct {
	requests    float64
	earnedUntil time.Time // idle time before this has been counted, even if the call that ended it was refused
	hasRested   bool      // the client has been idle since it learnt the limit
}

// earn adds what the time since the client was last active is worth.
func (s *savings) earn(lastActive, now time.Time, limit int) {
	idle := min(now.Sub(lastActive), now.Sub(s.earnedUntil))
	earned := idle.Minutes() * earnedPerIdleMinute * float64(limit)

	// A new client was idle before its first call too. It gets full savings for that at its first rest, which
	// shows that it is not a job.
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
