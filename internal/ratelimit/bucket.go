package ratelimit

import (
	"time"

	"github.com/linkharbor/linkharbor/internal/ratelimit/daily"
	"github.com/linkharbor/linkharbor/internal/ratelimit/fleet"
	"github.com/linkharbor/linkharbor/internal/ratelimit/minute"
	"github.com/linkharbor/linkharbor/internal/ratelimit/rule"
	"github.com/linkharbor/linkharbor/internal/routes"
	"github.com/linkharbor/linkharbor/internal/waitlimit"
)

const (
	userBucket = "user"
	maxBuckets = 16
)

// Permit allows one request to be sent. It must be handed to [Limiter.Finish] or [Limiter.Return].
type Permit struct {
	bucket *bucket
	route  routes.Route
	cost   int
	serial uint64
	ticket fleet.Ticket

	// The previous request, as the minute's and the day's models knew it. Return restores these.
	minuteBefore time.Time
	dailyBefore  daily.Send
}

// call is an attempt that waits in a queue.
type call struct {
	rule.Request
	route     routes.Route
	program   *Program // nil outside the proxy
	waitLimit *waitlimit.Policy

	// expectsMore says that more calls like this one are likely, so the limiter leaves room for them.
	expectsMore bool

	wantsNews bool       // its caller is to be told why it waits
	told      rule.Cause // what the caller was told last

	// done is closed once the call has left the queue. One of the three fields below then says why.
	done    chan struct{}
	permit  Permit
	refusal error
	news    rule.Verdict // a wait to tell its caller of, who then queues again
}

type waiter = place[call]

// release takes w out of its queue, and wakes its caller.
func release(w *waiter) {
	w.Leave()
	close(w.call.done)
}

// bucket is one of the server's per-minute counters, and the calls that wait for it.
type bucket struct {
	name   string
	minute minute.Model
	member fleet.Member
	queue  queue[call]

	// verdict is why the head of the queue waits, and with it all behind it.
	verdict rule.Verdict

	// causeSince is when the verdict's cause began to hold the queue.
	causeSince time.Time

	// These two save walking a long queue again for the same verdict.
	checkedUntil time.Time  // the end of the last firm wait that all waiters were checked against
	allTold      rule.Cause // the cause that all waiters have been told of
}

// claim returns a claim for the fleet's shared store, filled in with what is known of this bucket.
func (b *bucket) claim(at rule.Moment) fleet.Claim {
	status := b.minute.Status(at)
	c := fleet.Claim{Bucket: b.name, Now: status.Time, Limit: status.Limit}

	// One client's 429 holds back the whole fleet, so no more than a minute of its wait is passed on. After
	// that, the other clients find out from their own replies.
	hold := status.HoldUntil.Sub(at.Now)
	if hold > 0 {
		c.HoldUntil = c.Now.Add(min(hold, time.Minute))
	}
	return c
}

// buckets holds the counters that replies have named, and which routes fall in each.
type buckets struct {
	all    []*bucket // the user bucket is first
	routes routes.Table[*bucket]
}

func (bs *buckets) user() *bucket { return bs.all[0] }

// of returns the bucket of a route. Until a reply says otherwise, that is the user bucket.
func (bs *buckets) of(route routes.Route) *bucket {
	if b, found := bs.routes.Find(route); found {
		return b
	}
	return bs.user()
}

// named finds a bucket or adds it. It returns nil if there is no space for one more.
func (bs *buckets) named(name string) *bucket {
	for _, b := range bs.all {
		if b.name == name {
			return b
		}
	}
	if len(bs.all) == maxBuckets {
		return nil
	}

	b := &bucket{name: name, minute: minute.Model{Config: bs.user().minute.Config}}
	bs.all = append(bs.all, b)
	return b
}

// settle returns the bucket that the reply to a request has named, or nil if there is no
// space for it. If the request left under another bucket, settle moves it over, together
// with the waiters whose routes are like its own.
func (bs *buckets) settle(p Permit, name string, at rule.Moment) *bucket {
	guessed := p.bucket
	if name == "" || name == guessed.name {
		return guessed
	}

	guessed.minute.Finish(p.serial, rule.Reply{Result: rule.Uncounted}, at)
	actual := bs.named(name)
	if actual == nil {
		return nil
	}
	actual.minute.Adopt()

	if bs.of(p.route) != actual {
		bs.routes.Learn(p.route, actual)
		bs.moveWaiters(guessed, actual)
	}
	return actual
}

func (bs *buckets) moveWaiters(from, to *bucket) {
	for w := range from.queue.All() {
		if bs.of(w.call.route) == to {
			w.Leave()
			to.queue.Push(w)
		}
	}
	to.allTold = rule.None
}
