package token

import (
	"slices"
	"time"

	"github.com/linkharbor/linkharbor/internal/routes"
)

const (
	// rejectingFor is how long the list of rejecting routes lasts, from its first entry.
	rejectingFor = time.Minute

	// maxRejectingRoutes is how many routes may each cost an exchange in that time. A full list
	// covers every route, since the fault then most likely lies with the key.
	maxRejectingRoutes = 4
)

// rejectingRoutes lists the routes on which a new token has lately got a 401 too. Another
// exchange would not help their calls. It may still help those of other routes, since a
// route can refuse every token while the key is good.
//
// The zero value is an empty list. It is not safe for concurrent use.
type rejectingRoutes struct {
	endpoints []uint64
	until     time.Time
}

// covers reports whether a new token is known not to help on route.
func (r *rejectingRoutes) covers(route routes.Route, now time.Time) bool {
	if r.hasLapsed(now) {
		return false
	}

	isFull := len(r.endpoints) >= maxRejectingRoutes
	return isFull || slices.Contains(r.endpoints, route.Endpoint())
}

// add records that a new token got a 401 on route. It never makes the list last longer, or
// steady calls would keep a dead token in use.
func (r *rejectingRoutes) add(route routes.Route, now time.Time) {
	if r.hasLapsed(now) {
		r.endpoints = nil
		r.until = now.Add(rejectingFor)
	}

	if !r.covers(route, now) {
		r.endpoints = append(r.endpoints, route.Endpoint())
	}
}

func (r *rejectingRoutes) hasLapsed(now time.Time) bool {
	return !now.Before(r.until)
}
