package outage

import (
	"maps"
	"time"
)

// maxRoutes is how many routes the table keeps, unless calls are waiting on more.
const maxRoutes = 512

// table holds the routes that the gate knows of. It is not safe for concurrent use.
type table struct {
	byKey map[uint64]*route

	// closed holds those of them that are not open, so that they can be found without a search.
	closed map[*route]struct{}
}

func newTable() table {
	return table{byKey: map[uint64]*route{}, closed: map[*route]struct{}{}}
}

// routesOf returns the two routes of c, and adds them if they are new. It reopens one that has lapsed.
func (t *table) routesOf(c *Call, now time.Time) [breadths]*route {
	var found [breadths]*route

	for breadth, key := range keysOf(c.Route) {
		r := t.byKey[key]
		if r == nil {
			r = &route{isWrite: c.Write}
			t.byKey[key] = r
		}

		if r.phase != open && r.hasLapsed(now) {
			t.reopen(r)
		}
		found[breadth] = r
	}

	if len(t.byKey) > maxRoutes {
		t.makeRoom(found)
	}
	return found
}

// makeRoom forgets the open routes, which one reply teaches again. If that is not enough, it forgets
// the closed ones on which no call waits. It spares the routes that are in use.
func (t *table) makeRoom(inUse [breadths]*route) {
	keepsClosed := len(t.closed) < maxRoutes/2

	maps.DeleteFunc(t.byKey, func(_ uint64, r *route) bool {
		isNeeded := r == inUse[narrow] || r == inUse[wide] || r.waiters > 0
		isWorthKeeping := keepsClosed && r.phase != open
		if isNeeded || isWorthKeeping {
			return false
		}

		t.reopen(r)
		return true
	})
}

// reopenLapsed reopens every closed route that has lapsed.
func (t *table) reopenLapsed(now time.Time) {
	for r := range t.closed {
		if r.hasLapsed(now) {
			t.reopen(r)
		}
	}
}

func (t *table) reopen(r *route) {
	r.reopen()
	delete(t.closed, r)
}

// closedOf returns the one of a call's routes that holds it back, or nil if both are open.
func closedOf(own [breadths]*route) *route {
	for _, r := range own {
		if r.phase != open {
			return r
		}
	}
	return nil
}
