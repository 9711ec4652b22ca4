// Package pacer decides when a request may be sent. docs/pacing.md explains the
// model; each rule has a file:
//
//	window.go   room: what is left of this minute
//	crowd.go    what other users spend
//	pace.go     the arithmetic of free, the line and the brake
//	ramp.go     the probe that opens a job or a window
//	bucket.go   holds, and the order in which those rules apply
//	daily.go    the daily quota
//	shared.go   a budget shared with a fleet
//	queue.go    the order of waiters; dispatch.go admits them
//	routes.go   which bucket a request falls in
//	known.go    the best known figures
package pacer

import (
	"context"
	"sync"
	"time"

	"github.com/linkharbor/linkharbor/internal/serverclock"
	"github.com/linkharbor/linkharbor/internal/wire"
)

// Config holds a client's settings.
type Config struct {
	MaxInFlight    int
	Brake, Reserve float64       // shares of the limit
	MaxHold        time.Duration // a longer hold refuses calls in place of queueing them
	SpreadDaily    bool
	FreeOnly       bool
	FreeMargin     int
	Share          ShareFunc // nil outside a fleet
}

// Request describes one attempt that wants to be sent.
type Request struct {
	Route                 Route
	Cost                  int
	Urgent, NoWait, Retry bool
	WasThrottled          bool // an earlier attempt got a 429
}

// Ticket is leave to send one request. It must be handed to Finish.
type Ticket struct {
	bucket *bucket
	route  Route
	cost   int
	serial uint64 // orders sends and replies where times would tie
	grant  grant
}

// Result says how a request ended.
type Result int

// The results that the rules tell apart.
const (
	Failed    Result = iota // it may have been counted
	Uncounted               // it was never sent, or its failure is free
	Served
	Throttled // a 429
	Exhausted // the daily quota is spent
)

// Reply is what came of a Ticket. All but Result may be zero.
type Reply struct {
	Result               Result
	Sent, Received, Date time.Time
	Cached               bool
	Figures              wire.Figures
	Wait                 time.Duration // how long the server said to stay away
	Err                  error         // shown to calls refused because of this reply
}

// Watcher is told of a wait, with no lock held, and returns what to call at its end.
type Watcher func(ctx context.Context, cause Cause, planned time.Duration) (end func())

// Pacer is safe for concurrent use, and has no goroutine or timer at rest.
type Pacer struct {
	config Config
	watch  Watcher

	mu       sync.Mutex
	clock    serverclock.Clock
	buckets  []*bucket // the first is "user"
	routes   map[Route]*bucket
	daily    daily
	known    Known
	sharing  sharing
	inFlight int
	sends    uint64
	arrivals uint64
	timer    *time.Timer
}

// New returns a Pacer that knows nothing yet.
func New(config Config, watch Watcher) *Pacer {
	return &Pacer{config: config, watch: watch, buckets: []*bucket{{name: userBucket}}, routes: map[Route]*bucket{}}
}

// Acquire waits for leave to send. It fails with a *Refusal or the context's error.
func (p *Pacer) Acquire(ctx context.Context, req Request) (Ticket, error) {
	deadline, _ := ctx.Deadline()
	p.mu.Lock()
	now := time.Now()
	b := p.bucketFor(req.Route)
	if !req.Retry {
		b.noteArrival(now, p.sends)
	}
	v := p.judge(b, req, now)
	if refusal := p.refusal(v, req, deadline, now); refusal != nil {
		p.mu.Unlock()
		return Ticket{}, refusal
	}
	if v.cause == none && b.queue.head() == nil {
		ticket := p.admit(b, req, now)
		p.mu.Unlock()
		return ticket, nil
	}
	p.arrivals++
	w := &waiter{Request: req, deadline: deadline, arrival: p.arrivals, done: make(chan struct{})}
	b.queue.push(w)
	p.dispatch(now)
	queued := w.queue != nil
	p.mu.Unlock()
	if queued {
		return p.await(ctx, w, v, now)
	}
	return w.ticket, w.err
}

// Finish returns a Ticket and learns from its reply. It returns when, on the
// local clock, the window of that reply ends.
func (p *Pacer) Finish(t Ticket, r Reply) (resetAt time.Time) {
	p.mu.Lock()
	now := time.Now()
	p.inFlight--
	t.bucket.inFlight--
	t.bucket.advance(&p.clock, now, p.sends)
	if r.Cached || p.clock.Observe(r.Date, r.Sent, r.Received) {
		r.Figures = wire.Figures{}
		if r.Result == Served {
			r.Result = Failed // an old reply says nothing of today's server
		}
	}
	b := p.learnRoute(t, r.Figures.Rate.Bucket, now)
	current := false
	if b != nil {
		current, resetAt = b.finish(t, r, &p.clock, now, p.sends)
	}
	if b == p.buckets[0] {
		p.known.learnRate(t, r, b, current, resetAt, p.sends)
	}
	p.known.learnAccount(t, r, p.sends)
	p.daily.finish(t, r, &p.clock, now, p.sends)
	report, isNews := p.noteForFleet(b, t, r, current, now)
	p.dispatch(now)
	p.mu.Unlock()
	if isNews {
		p.report(report)
	}
	return resetAt
}

// ObserveDate learns the server's clock from a reply that used no Ticket.
func (p *Pacer) ObserveDate(date, sent, received time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.clock.Observe(date, sent, received)
}

// ServerDate estimates what a Date header would say now.
func (p *Pacer) ServerDate() time.Time {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.clock.Date(time.Now())
}

// judge applies every rule to a request that is next in its bucket.
func (p *Pacer) judge(b *bucket, req Request, now time.Time) verdict {
	day := p.daily.judge(req, &p.config, now)
	if day.final {
		return day
	}
	left := b.advance(&p.clock, now, p.sends)
	shared := p.config.Share != nil && p.sharing.err == nil && !b.unmetered
	v := b.judge(req, &p.config, shared, now, left)
	switch {
	case v.firm, v.cause != none && !day.until.After(v.until):
		return v
	case day.cause != none:
		return day
	case p.inFlight >= p.config.MaxInFlight && (!req.Urgent || b.limit == 0 && !b.unmetered):
		// An urgent call needs only room, but until a reply the room is unknown.
		return verdict{cause: InFlight}
	case shared:
		return b.share.judge(req.Urgent || b.ramp.opensJob(), p.clock.Time(now), now)
	}
	return verdict{}
}

func (p *Pacer) admit(b *bucket, req Request, now time.Time) Ticket {
	p.sends++
	p.inFlight++
	b.send(now, p.sends)
	p.daily.send(req.Cost, now)
	p.retrySharing(b, now)
	return Ticket{bucket: b, route: req.Route, cost: req.Cost, serial: p.sends, grant: b.share.take()}
}
