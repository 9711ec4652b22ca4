package outage

import (
	"slices"
	"time"

	"github.com/linkharbor/linkharbor/internal/routes"
)

const (
	// Fewer calls than this are one call's bad luck, or two.
	callsToClose = 3
	// Where one request in ten fails by chance, five in a row do so once in 100,000.
	failuresToClose = 5
	// Failures further apart than an attempt's timeout and its backoff are not in a row.
	streakMemory = 2 * time.Minute

	firstGap, maxGap = 500 * time.Millisecond, 5 * time.Second
	// A write that probes may be lost, so writes probe that much less often.
	writeGapFactor = 3

	maxTrials       = 3  // routes that may probe at once in one outage
	maxFailedRoutes = 64 // with more, it is not one endpoint that is broken
)

// Call is one call, across its attempts.
type Call struct {
	Route                      routes.Route
	Repeatable, Urgent, NoWait bool

	countedIn uint64 // the last streak that it failed in
	held      time.Duration
}

// Evidence is a 5xx or a network error.
type Evidence struct {
	Err  error
	Wait time.Duration // the Retry-After of a 503
	// Shared names a request that many calls waited for, so that it counts once.
	Shared time.Time
}

// streak is the failures since the last answer, and the outage that they may become.
// It is pure: it reads no clock and takes no lock.
type streak struct {
	serial          uint64 // from 1
	calls, failures int
	last            Evidence
	lastAt          time.Time
	failedRoutes    []routes.Route

	closed         bool
	holdUntil      time.Time
	lastProbe      time.Time
	probes, trials int
}

func (s *streak) reset() { *s = streak{serial: s.serial + 1} }

// fail counts a failure of c, and closes if there have been enough.
func (s *streak) fail(c *Call, f Evidence, enough int, now time.Time) {
	if !s.closed && now.Sub(s.lastAt) > streakMemory {
		s.reset()
	}
	if c.countedIn != s.serial {
		c.countedIn = s.serial
		s.calls++
	}
	if f.Shared.IsZero() || !f.Shared.Equal(s.last.Shared) {
		s.failures++
	}
	s.last, s.lastAt = f, now
	if s.isUntried(c.Route) {
		s.failedRoutes = append(s.failedRoutes, c.Route)
	}
	if until := now.Add(f.Wait); f.Wait > 0 && until.After(s.holdUntil) {
		s.holdUntil = until
	}
	if !s.closed && (f.Wait > 0 || s.calls >= callsToClose && s.failures >= enough) {
		s.closed, s.lastProbe = true, now
	}
}

func (s *streak) isUntried(route routes.Route) bool {
	return len(s.failedRoutes) < maxFailedRoutes && !slices.Contains(s.failedRoutes, route)
}

// takeTrial reports whether a route may probe at once, as it may be healthy.
func (s *streak) takeTrial(route routes.Route, now time.Time) bool {
	if now.Before(s.holdUntil) || s.trials == maxTrials || !s.isUntried(route) {
		return false
	}
	s.trials++
	s.failedRoutes = append(s.failedRoutes, route)
	return true
}

// due returns when the next probe may go.
func (s *streak) due(repeatable bool) time.Time {
	if s.holdUntil.After(s.lastProbe) && s.probes == 0 {
		return s.holdUntil // the server has named the time
	}
	const doublingsToMax = 4
	gap := min(firstGap<<min(s.probes, doublingsToMax), maxGap)
	if !repeatable {
		gap *= writeGapFactor
	}
	if due := s.lastProbe.Add(gap); due.After(s.holdUntil) {
		return due
	}
	return s.holdUntil
}
