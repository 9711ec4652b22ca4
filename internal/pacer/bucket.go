package pacer

import (
	"time"

	"github.com/linkharbor/linkharbor/internal/pacer/daily"
	"github.com/linkharbor/linkharbor/internal/pacer/fleet"
	"github.com/linkharbor/linkharbor/internal/pacer/minute"
	"github.com/linkharbor/linkharbor/internal/pacer/rule"
	"github.com/linkharbor/linkharbor/internal/queue"
	"github.com/linkharbor/linkharbor/internal/routes"
)

const (
	userBucket = "user"
	maxBuckets = 16
)

// Permit is leave to send one request. It must be handed to Finish or Return.
type Permit struct {
	bucket *bucket
	route  routes.Route
	cost   int
	serial uint64 // orders sends and replies where times would tie
	pass   fleet.Pass

	// What Return restores.
	minuteBefore time.Time
	dailyBefore  daily.Send
}

// call is an attempt that waits, and then its answer.
type call struct {
	rule.Request
	route    routes.Route
	deadline time.Time

	done   chan struct{}
	permit Permit
	err    error
}

type waiter = queue.Waiter[call]

func answer(w *waiter, permit Permit, err error) {
	w.Leave()
	w.Value.permit, w.Value.err = permit, err
	close(w.Value.done)
}

// bucket is one of the server's counters, and the calls that wait for it.
type bucket struct {
	name     string
	minute   minute.Model
	share    fleet.Share
	queue    queue.Queue[call]
	sweptFor time.Time // the firm wait that its waiters have been checked against
}

// claim starts a claim on the fleet's store.
func (b *bucket) claim(at rule.Moment) fleet.Claim {
	status := b.minute.Status(at)
	c := fleet.Claim{Bucket: b.name, Now: status.Time, Limit: status.Limit}
	if hold := status.HoldUntil.Sub(at.Now); hold > 0 {
		c.HoldUntil = c.Now.Add(min(hold, time.Minute))
	}
	return c
}

// buckets holds the counters that replies have named. The first is "user".
type buckets struct {
	all    []*bucket
	routes routes.Table[*bucket]
}

func (bs *buckets) of(route routes.Route) *bucket {
	if b, found := bs.routes.Find(route); found {
		return b
	}
	return bs.all[0]
}

// named returns nil if there is no space for one more.
func (bs *buckets) named(name string) *bucket {
	for _, b := range bs.all {
		if b.name == name {
			return b
		}
	}
	if len(bs.all) == maxBuckets {
		return nil
	}
	b := &bucket{name: name, minute: minute.Model{Config: bs.all[0].minute.Config}}
	bs.all = append(bs.all, b)
	return b
}

// settle returns the bucket that the reply to t names, or nil, and moves t's request
// and the waiters of routes like its own there.
func (bs *buckets) settle(t Permit, name string, at rule.Moment) *bucket {
	if name == "" || name == t.bucket.name {
		return t.bucket
	}
	t.bucket.minute.Finish(t.serial, rule.Reply{Result: rule.Uncounted}, at)
	b := bs.named(name)
	if b == nil {
		return nil
	}
	b.minute.Adopt()
	if bs.of(t.route) != b {
		bs.routes.Learn(t.route, b)
		for w := range t.bucket.queue.All() {
			if bs.of(w.Value.route) == b {
				w.Leave()
				b.queue.Push(w)
			}
		}
	}
	return b
}
