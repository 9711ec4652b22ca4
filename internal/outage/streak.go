package outage

import (
	"net/url"
	"slices"
	"time"
)

const (
	// callsToClose is how many calls must have failed, outside a job. One or two just use up their
	// own retries.
	callsToClose = 3

	// failuresToClose is the usual length of a streak that closes a route. Where one request in
	// ten fails by chance, five in a row do so once in 100,000.
	failuresToClose = 5

	// costlyFailuresToClose is for failures that cost more than a check does. Those are writes that
	// are left with an unknown outcome, and the attempts of a job, whose items must not run out of retries.
	costlyFailuresToClose = 3

	// endpointsToClose is how many endpoints of a wide route must have failed before it closes.
	endpointsToClose = 3

	// streakMemory is how far apart the failures of different calls can be, and still be in a row.
	streakMemory = 2 * time.Minute
)

// Evidence is a 5xx or a network failure.
type Evidence struct {
	// Err is the failure, as other calls get to see it.
	Err error

	// Request names what failed, such as "POST /v1/rows/7".
	Request string

	// URL is the whole of what was asked for. It may hold secrets, and is only compared.
	URL url.URL

	// MayHaveRun says that the server may have acted on the request.
	MayHaveRun bool

	// FromService says that the service itself answered, with a 500. Any other failure may come
	// from a gateway or the network.
	FromService bool

	// Wait is the Retry-After of a 503.
	Wait time.Duration

	// Exchange is 0, unless what failed is a token exchange. It is then that exchange's serial
	// number, so that it counts once however many calls were waiting for it.
	Exchange uint64
}

// streak is the failures of a route since it was last answered.
type streak struct {
	// serial tells this streak from all others of the gate. It is 0 until the first failure.
	serial uint64

	calls    int
	failures int

	// endpoints holds the narrow routes that have failed, up to endpointsToClose of them.
	endpoints []uint64

	// mayBeRoute says that one of the failures has no explanation but that the route is broken.
	mayBeRoute bool

	// holdsUpJob says that the last call to fail is that of a job's only worker.
	holdsUpJob bool

	// hasLostWrite says that one of the failures has left the outcome of a write unknown.
	hasLostWrite bool

	last   Evidence
	lastAt time.Time
}

// isOver reports whether the last failure is too long ago for another call's to follow on from it.
func (s *streak) isOver(now time.Time) bool {
	return now.Sub(s.lastAt) > streakMemory
}

// add counts a failure of c. isNewCall says that c is not in the streak yet.
func (s *streak) add(c *Call, e Evidence, isNewCall bool, now time.Time) {
	if isNewCall {
		s.calls++
	}

	isSameExchange := e.Exchange != 0 && e.Exchange == s.last.Exchange
	if !isSameExchange {
		s.failures++
	}

	endpoint := c.Route.Endpoint()
	if len(s.endpoints) < endpointsToClose && !slices.Contains(s.endpoints, endpoint) {
		s.endpoints = append(s.endpoints, endpoint)
	}

	if e.MayHaveRun && !c.Repeatable {
		s.hasLostWrite = true
	}

	s.holdsUpJob = c.IsAlone
	s.last = e
	s.lastAt = now
}

// isLongEnough reports whether the streak, in which c has just failed, is reason for a check.
// A call has the given number of retries, and the check must come before it has used them up.
func (s *streak) isLongEnough(c *Call, retries int) bool {
	if s.hasLostWrite {
		return s.failures >= costlyFailuresToClose
	}

	if c.InJob {
		return s.failures >= min(costlyFailuresToClose, retries)
	}

	return s.calls+c.Joiners >= callsToClose && s.failures >= min(failuresToClose, retries+1)
}
