package outage

import (
	"github.com/linkharbor/linkharbor/internal/job"
	"github.com/linkharbor/linkharbor/internal/routes"
)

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

	job.Situation

	// Joiners counts the other calls that have asked to share this one's request.
	Joiners int

	// FirstFailure is the gate's mark of the call's first 5xx, lost reply or 429. It is 0 until
	// then. A call that repeats an earlier one may begin with that one's mark.
	FirstFailure uint64

	// failures counts the call's failed attempts.
	failures int

	// countedIn holds, for each of the call's two routes, the last streak that it has failed in.
	countedIn [breadths]uint64
}

func (c *Call) hasFailed() bool {
	return c.FirstFailure != 0
}
