// Package pacer decides when a request may be sent. It holds the one lock and the one
// timer; the packages below it hold the rules:
//
//	minute   one per-minute counter
//	daily    the daily quota
//	fleet    a budget shared through a store
//	rule     the words that they share
package pacer

import (
	"context"
	"errors"
	"time"

	"github.com/linkharbor/linkharbor/internal/pacer/daily"
	"github.com/linkharbor/linkharbor/internal/pacer/fleet"
	"github.com/linkharbor/linkharbor/internal/pacer/minute"
	"github.com/linkharbor/linkharbor/internal/pacer/rule"
	"github.com/linkharbor/linkharbor/internal/queue"
	"github.com/linkharbor/linkharbor/internal/routes"
	"github.com/linkharbor/linkharbor/internal/serverclock"
	"github.com/linkharbor/linkharbor/internal/wire"
)

// Config holds a client's settings.
type Config struct {
	MaxInFlight int
	MaxHold     time.Duration // a longer hold refuses calls in place of queueing them
	Minute      minute.Config
	Daily       daily.Config
	Store       fleet.Store // nil outside a fleet
}

// Pacer is safe for concurrent use, and has no goroutine or timer at rest.
type Pacer struct {
	dispatcher
	known    Known
	arrivals uint64
}

// New returns a Pacer that knows nothing yet.
func New(config Config, clock *serverclock.Clock) *Pacer {
	return &Pacer{dispatcher: dispatcher{
		maxInFlight: config.MaxInFlight, maxHold: config.MaxHold, store: config.Store, clock: clock,
		buckets: buckets{all: []*bucket{{name: userBucket, minute: minute.Model{Config: config.Minute}}}},
		daily:   daily.Model{Config: config.Daily},
	}}
}

// Acquire waits for leave to send. It fails with a *Refusal or the context's error.
// If it must wait, it first calls announce, which may be nil, holding nothing: not
// even a place in the queue, which could turn into a permit meanwhile.
func (p *Pacer) Acquire(ctx context.Context, route routes.Route, req rule.Request, announce func(rule.Verdict)) (Permit, error) {
	c := call{Request: req, route: route}
	c.deadline, _ = ctx.Deadline()
	p.mu.Lock()
	at, b := p.moment(), p.buckets.of(route)
	first := b.queue.Head() == nil
	if first && !req.Retry {
		b.minute.Arrive(at)
	}
	v := p.judge(b, req, at)
	if v.PerUnit > 0 && !req.Retry {
		v.Until = v.Until.Add(time.Duration(min(float64(v.PerUnit)*float64(b.queue.Weight()), float64(wire.MaxWait))))
	}
	if refusal := p.refusal(v, &c, at.Now); refusal != nil {
		p.mu.Unlock()
		return Permit{}, refusal
	}
	if v.Cause == rule.None && first {
		permit := p.admit(b, &c, &at)
		p.mu.Unlock()
		return permit, nil
	}
	w := p.enqueue(b, c, at)
	if w.Queued() && announce != nil {
		w.Leave()
		p.dispatch(p.moment())
		p.mu.Unlock()
		if v.Cause == rule.None {
			v.Cause = rule.InFlight
		}
		announce(v)
		p.mu.Lock()
		at, b = p.moment(), p.buckets.of(route)
		if w = p.enqueue(b, c, at); w.Queued() {
			p.turnAway(w, p.judge(b, req, at), at.Now) // it may have missed a sweep
		}
	}
	p.mu.Unlock()
	return p.await(ctx, w)
}

func (p *Pacer) enqueue(b *bucket, c call, at rule.Moment) *waiter {
	p.arrivals++
	c.done = make(chan struct{})
	w := &waiter{Value: c, Lane: queue.Plain, Arrival: p.arrivals, Impatient: c.NoWait, Weight: c.Cost}
	if c.Urgent {
		w.Lane = queue.Urgent
	} else if c.Retry && !c.Yields {
		w.Lane = queue.Retry
	}
	b.queue.Push(w)
	p.dispatch(at)
	return w
}

// await blocks until w is answered or its context ends.
func (p *Pacer) await(ctx context.Context, w *waiter) (Permit, error) {
	select {
	case <-w.Value.done:
	case <-ctx.Done():
	}
	if ctx.Err() == nil {
		return w.Value.permit, w.Value.err
	}
	err := ctx.Err()
	p.mu.Lock()
	if w.Queued() {
		at := p.moment()
		if v := p.judge(p.buckets.of(w.Value.route), w.Value.Request, at); v.ForBudget() && errors.Is(err, context.DeadlineExceeded) {
			err = &Refusal{Verdict: v, Expired: err}
		}
		w.Leave()
		p.dispatch(at)
	}
	p.mu.Unlock()
	if w.Value.permit.bucket != nil {
		p.Return(w.Value.permit)
	}
	return Permit{}, err
}

// Restart has every bucket begin again with one request, as after an outage, when
// other clients are starting too.
func (p *Pacer) Restart() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, b := range p.buckets.all {
		b.minute.Restart(p.moment())
	}
}

// Return takes back a Permit that was not used. The next request need not wait for it.
func (p *Pacer) Return(t Permit) {
	p.mu.Lock()
	defer p.mu.Unlock()
	at := p.moment()
	p.inFlight--
	t.bucket.minute.Unsend(t.serial, t.minuteBefore, at)
	t.bucket.share.PutBack(t.pass)
	p.daily.Unsend(t.serial, t.cost, t.dailyBefore, at)
	p.dispatch(at)
}

// Finish takes back a Permit and learns from its reply. It returns when, on the
// local clock, the window of that reply ends. News that a fleet must hear at once
// has been passed on by then, unless ctx ended first.
func (p *Pacer) Finish(ctx context.Context, t Permit, r rule.Reply) (resetAt time.Time) {
	resetAt, reported := p.finish(t, r)
	if reported != nil {
		select {
		case <-reported:
		case <-ctx.Done():
		}
	}
	return resetAt
}

func (p *Pacer) finish(t Permit, r rule.Reply) (resetAt time.Time, reported <-chan struct{}) {
	p.mu.Lock()
	defer p.mu.Unlock()
	at := p.moment()
	p.inFlight--
	if b := p.buckets.settle(t, r.Figures.Rate.Bucket, at); b != nil {
		var current bool
		current, resetAt = b.minute.Finish(t.serial, r, at)
		status := b.minute.Status(at)
		if b == p.buckets.all[0] {
			p.known.learnRate(t.serial, r, current, status.Lowest, resetAt, at.Sends)
		}
		if b != t.bucket {
			t.pass = fleet.Pass{} // it was for another bucket
		}
		if p.store != nil && current && (r.Result == rule.Throttled || b.share.Saw(t.pass, r.Figures.Rate.Remaining, status.Time)) && p.health.Err == nil {
			reported = p.report(b, at)
		}
	}
	p.known.SharingErr = p.health.Tell()
	p.known.learnAccount(t.serial, r, at.Sends)
	p.daily.Finish(t.serial, t.cost, r, at)
	p.dispatch(at)
	return resetAt, reported
}

// Known returns a copy of the best known figures.
func (p *Pacer) Known() Known {
	p.mu.Lock()
	defer p.mu.Unlock()
	known := p.known
	known.Figures.Daily, known.dayEnds = p.daily.Figures()
	return known
}

// Waiting returns the cause of a hold, or of a queue's wait for budget.
func (p *Pacer) Waiting() rule.Cause {
	p.mu.Lock()
	defer p.mu.Unlock()
	at := p.moment()
	for _, b := range p.buckets.all {
		if b.minute.Status(at).HoldUntil.After(at.Now) {
			return rule.Hold
		}
		if w := b.queue.Head(); w != nil {
			if v := p.judge(b, w.Value.Request, at); v.ForBudget() {
				return v.Cause
			}
		}
	}
	return rule.None
}
