package outage

import (
	"time"

	"github.com/linkharbor/linkharbor/internal/routes"
)

// noWaitPatience is how long a NoWait call waits for the first check of a suspected route. Until
// that is answered, it is not known that there is anything to wait for.
const noWaitPatience = time.Second

// Each call is on two routes, because the client cannot tell for sure which parts of a path are ids.
// For /v1/pages/home/links they are:
//
//	narrow  /v1/pages/*/links
//	wide    /v1/pages/*/*
//
// The narrow one keeps a broken endpoint from holding up its neighbours. The wide one closes only
// when several narrow ones fail together, as they do if "links" is in fact an id.
const (
	narrow = iota
	wide
	breadths
)

func keysOf(r routes.Route) [breadths]uint64 {
	return [breadths]uint64{narrow: r.Endpoint(), wide: r.Family()}
}

// Call is what the gate knows of one call, across its attempts.
type Call struct {
	Route routes.Route

	Write      bool // its method is not a read
	Repeatable bool // it may be sent again even if it has taken effect
	Urgent     bool
	NoWait     bool
	InJob      bool

	// Joiners counts the other calls that have asked to share this one's request.
	Joiners int

	// WaitUntil, if it is set, lets the call wait until then, beyond the gate's own limit.
	WaitUntil time.Time

	// heldSince is when the present wait began, and is zero if the call is not held. The checks
	// and trials that the call sends are part of that wait.
	heldSince time.Time

	// heldBefore is the sum of the call's earlier waits.
	heldBefore time.Duration

	// countedIn holds, for each of the call's two routes, the last streak that it has failed in.
	countedIn [breadths]uint64

	// failures counts the call's failed attempts. firstFailure is when the first was, or zero.
	failures     int
	firstFailure time.Time

	// outagesSeen is how many outages had ended on the call's routes when it last got a pass.
	outagesSeen int
}

// ContinueWaitOf has c take over from other, with the time that it has waited and may still wait.
func (c *Call) ContinueWaitOf(other *Call) {
	c.WaitUntil = other.WaitUntil
	c.heldSince = other.heldSince
	c.heldBefore = other.heldBefore
}

// limit returns the time after which c waits no longer. c must be held.
func (c *Call) limit(maxWait time.Duration, p phase) time.Time {
	if c.NoWait && p == suspected {
		return c.heldSince.Add(min(noWaitPatience, maxWait))
	}
	if c.NoWait {
		return c.heldSince
	}

	ownLimit := c.heldSince.Add(maxWait - c.heldBefore)
	return latest(ownLimit, c.WaitUntil)
}

// endWait records that c is no longer held.
func (c *Call) endWait(now time.Time) {
	if c.heldSince.IsZero() {
		return
	}

	c.heldBefore += now.Sub(c.heldSince)
	c.heldSince = time.Time{}
}
