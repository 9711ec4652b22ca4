package minute

import "time"

// Both are shares of the limit. On a limit of 600, an idle second earns two requests,
// and 18 can be saved up.
const (
	earnedPerIdleMinute = 0.2
	mostSaved           = 0.03
)

// savings tells a light caller, such as a web service, from a job. A job always has a
// call ready, and a light caller is idle most of the time. Idle time earns requests that
// need not give way to other users: jobs hold back room for just such a caller, and it
// must not leave that room to them in turn.
type savings struct {
	requests    float64
	earnedUntil time.Time // a call that was refused ends no idle time, which must not count twice
}

// earn adds what the time since the client was last active is worth.
func (s *savings) earn(lastActive, now time.Time, limit int) {
	idle := min(now.Sub(lastActive), now.Sub(s.earnedUntil))
	earned := idle.Minutes() * earnedPerIdleMinute * float64(limit)

	s.requests = min(s.requests+earned, mostSaved*float64(limit))
	s.earnedUntil = now
}

// spend takes off one request.
func (s *savings) spend() { s.requests = max(s.requests-1, 0) }

func (s *savings) coverOne() bool { return s.requests >= 1 }
