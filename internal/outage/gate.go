package outage

import (
	"sync"
	"time"

	"github.com/linkharbor/linkharbor/internal/ending"
	"github.com/linkharbor/linkharbor/internal/roundtrip"
)

// Config holds a client's settings.
type Config struct {
	// Retries is how many retries a call has for a 5xx or a network failure. With none, the user
	// handles failures, and the gate never closes.
	Retries int

	// PageList is the check for a route that has no better one. It is nil if the client has no GET to check with.
	PageList *roundtrip.Request
}

// Gate decides whether a call may go on towards the wire. It is safe for concurrent use.
//
// An attempt gets a [Pass] from [Gate.Enter], and has [Gate.Confirm] look at it again after its other
// waits. It then reports with [Gate.Answered], [Gate.Throttled], [Gate.Failed] or [Gate.Unused].
type Gate struct {
	retries int

	// mu guards the fields below, and all that they point to.
	mu     sync.Mutex
	routes table

	// pageList is the check that routes share. It is nil if the client has no GET to check with.
	pageList *check

	// answeredAt is when any request last showed the service to be working.
	answeredAt time.Time

	// holdUntil is the latest time that a 503 has named, and holdErr is that 503. holdSince is when
	// the first such 503 came, since the service last worked.
	holdSince time.Time
	holdUntil time.Time
	holdErr   error

	// streaks counts the streaks that have begun.
	streaks uint64

	// mark rises with each failure. It tells whether a request left before or after one, even where
	// the clock shows the same time for both.
	mark uint64

	// changed is closed to wake all waiting calls. It is nil while none waits for it.
	changed chan struct{}
}

// New returns a gate with every route open.
func New(config Config) *Gate {
	g := &Gate{retries: config.Retries, routes: newTable()}
	if config.PageList != nil {
		g.pageList = &check{request: *config.PageList}
	}
	return g
}

// Unavailable says why calls are held. It is also the gate's no to a call that cannot wait.
type Unavailable struct {
	// Since is when the trouble began, and Until is when to come back.
	Since time.Time
	Until time.Time

	// Last is the latest failure. Request names what it came from, and is empty for the hold of a 503.
	Last    error
	Request string

	// Unconfirmed says that no check has been answered yet, so that nothing may be wrong at all.
	Unconfirmed bool

	// Fault is ending.Service, unless the rest of the service is known to work.
	Fault ending.Fault
}

func (*Unavailable) Error() string {
	return "the service is unavailable"
}

// Trouble returns what is known to be wrong, on any route, or nil. Of several, it returns the route
// that has been closed for longest.
func (g *Gate) Trouble() *Unavailable {
	g.mu.Lock()
	defer g.mu.Unlock()

	now := time.Now()
	g.routes.reopenLapsed(now)

	var oldest *route
	for r := range g.routes.closed {
		isOlder := oldest == nil || r.closure < oldest.closure
		if r.isInTrouble() && !g.isOutdated(r, now) && isOlder {
			oldest = r
		}
	}
	return g.unavailable(oldest, now)
}

// isOutdated reports whether r may be closed only because no call has come to find out otherwise.
// It stays closed, but is not worth reporting.
func (g *Gate) isOutdated(r *route, now time.Time) bool {
	if r.waiters > 0 {
		return false
	}

	// The last failure was a 503 that named a time. Until that time, the hold is reported.
	if r.streak.last.Wait > 0 {
		return true
	}

	serviceHasAnswered := g.answeredAt.After(r.usedAt)
	return serviceHasAnswered && now.Sub(r.usedAt) > reportMemory
}

// TroubleFor returns what is wrong on the routes of c, or nil. An urgent call gets the same answer.
func (g *Gate) TroubleFor(c *Call) *Unavailable {
	g.mu.Lock()
	defer g.mu.Unlock()

	now := time.Now()
	return g.unavailableFor(c, closedOf(g.routes.routesOf(c, now)), now)
}

// IsHolding reports whether trouble is known, and it is too soon to find out whether it has ended.
func (g *Gate) IsHolding() bool {
	g.mu.Lock()
	defer g.mu.Unlock()

	now := time.Now()
	for r := range g.routes.closed {
		if r.isInTrouble() && now.Before(r.nextInquiry()) {
			return true
		}
	}
	return now.Before(g.holdUntil)
}

// CheckFor returns a request that is known to work, as near to c's route as there is one. It reports
// false if the client has no GET to check with.
func (g *Gate) CheckFor(c *Call) (roundtrip.Request, bool) {
	g.mu.Lock()
	defer g.mu.Unlock()

	found := g.chooseCheck(g.routes.routesOf(c, time.Now()))
	if found == nil {
		return roundtrip.Request{}, false
	}
	return found.request, true
}

// chooseCheck returns the check for a call on these routes, or nil if the client has no GET to check with.
func (g *Gate) chooseCheck(own [breadths]*route) *check {
	for _, r := range own {
		hasWorked := r.goodRead.Method != ""
		if hasWorked && !g.isPageList(&r.goodRead) {
			return &check{request: r.goodRead}
		}
	}
	return g.pageList
}

func (g *Gate) isPageList(read *roundtrip.Request) bool {
	return g.pageList != nil && read.Key() == g.pageList.request.Key()
}

// unavailable describes a closed route, and the hold of a 503. r may be nil. It returns nil if there
// is neither.
func (g *Gate) unavailable(r *route, now time.Time) *Unavailable {
	// A caller who came back at once would make a tight loop.
	soonest := now.Add(firstCheckGap)

	if now.Before(g.holdUntil) {
		return &Unavailable{Since: g.holdSince, Until: latest(g.holdUntil, soonest), Last: g.holdErr, Fault: ending.Service}
	}
	if r == nil {
		return nil
	}

	return &Unavailable{
		Since:       r.closedAt,
		Until:       latest(r.nextInquiry(), soonest),
		Last:        r.streak.last.Err,
		Request:     r.streak.last.Request,
		Unconfirmed: !r.isInTrouble(),
		Fault:       r.fault(),
	}
}

// unavailableFor is like unavailable, for a call whose own request may be all that is wrong.
func (g *Gate) unavailableFor(c *Call, r *route, now time.Time) *Unavailable {
	trouble := g.unavailable(r, now)
	if trouble != nil && trouble.Fault == ending.Route && c.hasFailed() {
		trouble.Fault = ending.Suspect
	}
	return trouble
}

// wakeAll has every waiting call look at the gate again.
func (g *Gate) wakeAll() {
	if g.changed != nil {
		close(g.changed)
		g.changed = nil
	}
}
