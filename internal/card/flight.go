package card

import (
	"context"
	"time"
)

// A request with a state gets some time to finish before a newer state cancels it. If it were
// cancelled at once, it might still reach the server after the newer one. That time is its leeway.
//
// On a link that is slower than the leeway, a steady flow of new states would cancel every request.
// So the leeway is twice as long as the last request took, or was allowed to take, within these limits.
const (
	minLeeway = time.Second
	maxLeeway = 32 * time.Second
)

// flights is the part of an Order that says which requests may be under way together: only those
// that carry the same state.
type flights struct {
	underWay []*Flight
	waiting  []*Event
	leeway   time.Duration // zero stands for minLeeway
}

// Flight is one request with a state that is under way.
type Flight struct {
	State  State // the state that the request carries
	began  time.Time
	leeway time.Duration
	cancel context.CancelFunc

	// overdue cancels the request at the end of its leeway. It is nil until a newer state is given.
	overdue *time.Timer
}

func (f *Flight) leewayEnds() time.Time {
	return f.began.Add(f.leeway)
}
