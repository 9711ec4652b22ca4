package pacer

import (
	"sync"
	"time"

	"github.com/linkharbor/linkharbor/internal/pacer/daily"
	"github.com/linkharbor/linkharbor/internal/pacer/fleet"
	"github.com/linkharbor/linkharbor/internal/pacer/rule"
	"github.com/linkharbor/linkharbor/internal/serverclock"
)

// Refusal is the pacer's no.
type Refusal struct {
	rule.Verdict
	Expired error // the context's, if its deadline ended the wait
}

func (r *Refusal) Error() string { return string(r.Cause) }

// dispatcher puts the rules together, and admits waiters by them. Its methods need
// mu held, unless they take it.
type dispatcher struct {
	maxInFlight int
	maxHold     time.Duration
	store       fleet.Store
	clock       *serverclock.Clock

	mu       sync.Mutex
	buckets  buckets
	daily    daily.Model
	health   fleet.Health
	inFlight int
	sends    uint64
	timer    *time.Timer
}

func (d *dispatcher) moment() rule.Moment {
	now := time.Now()
	return rule.Moment{Now: now, Date: d.clock.Date(now), Sends: d.sends}
}

// judge applies every rule to a request that is next in its bucket.
func (d *dispatcher) judge(b *bucket, req rule.Request, at rule.Moment) rule.Verdict {
	day := d.daily.Judge(req, at.Now)
	if day.Final {
		return day
	}
	inFleet := d.store != nil && d.health.Err == nil
	v := b.minute.Judge(req, inFleet, at)
	switch {
	case v.Firm && !day.Firm, v.Cause != rule.None && !day.Until.After(v.Until):
		return v
	case day.Cause != rule.None:
		return day
	case d.inFlight < d.maxInFlight && !inFleet:
		return rule.Verdict{}
	}
	switch status := b.minute.Status(at); {
	case d.inFlight >= d.maxInFlight && (!req.Urgent || status.Limit == 0 && !status.Unmetered):
		// An urgent call needs only room, but until a reply the room is unknown.
		return rule.Verdict{Cause: rule.InFlight}
	case inFleet && !status.Unmetered:
		return b.share.Judge(req.Urgent || status.OpensJob, status.Time, at.Now)
	}
	return rule.Verdict{}
}

// refusal returns nil if c may wait out v.
func (d *dispatcher) refusal(v rule.Verdict, c *call, now time.Time) error {
	pastDeadline := v.Firm && !c.deadline.IsZero() && !v.Until.Before(c.deadline)
	tooLong := v.Cause == rule.Hold && v.Until.Sub(now) > d.maxHold
	if v.Final || pastDeadline || tooLong || c.NoWait && v.ForBudget() {
		return &Refusal{Verdict: v}
	}
	return nil
}

func (d *dispatcher) admit(b *bucket, c *call, at *rule.Moment) Permit {
	d.sends++
	d.inFlight++
	at.Sends = d.sends
	t := Permit{bucket: b, route: c.route, cost: c.Cost, serial: d.sends, pass: b.share.Take()}
	t.minuteBefore = b.minute.Send(c.Urgent, *at)
	t.dailyBefore = d.daily.Send(c.Cost, at.Now)
	d.retryStore(b, *at)
	return t
}

// dispatch admits every waiter that may go, and sets the one timer for the rest.
func (d *dispatcher) dispatch(at rule.Moment) {
	var wake time.Time
	for {
		var next *waiter
		var from *bucket
		wake = time.Time{}
		for _, b := range d.buckets.all {
			switch w, v := d.settleHead(b, at); {
			case w == nil:
			case v.Cause == rule.None:
				if next == nil || w.Before(next) {
					next, from = w, b
				}
			case !v.Until.IsZero() && (wake.IsZero() || v.Until.Before(wake)):
				wake = v.Until
			}
		}
		if next == nil {
			break
		}
		answer(next, d.admit(from, &next.Value, &at), nil)
	}
	if d.timer != nil {
		d.timer.Stop()
		d.timer = nil
	}
	if !wake.IsZero() {
		d.timer = time.AfterFunc(wake.Sub(at.Now), d.wake)
	}
}

func (d *dispatcher) wake() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.dispatch(d.moment())
}

// settleHead turns away the waiters that cannot wait, and judges the first that can.
func (d *dispatcher) settleHead(b *bucket, at rule.Moment) (*waiter, rule.Verdict) {
	for w := b.queue.Head(); w != nil; w = b.queue.Head() {
		v := d.judge(b, w.Value.Request, at)
		if d.turnAway(w, v, at.Now) {
			continue
		}
		if v.Ask {
			d.ask(b, w.Value.Urgent, at)
		}
		d.sweep(b, v, at.Now)
		if v.Cause == rule.Others && d.health.Err != nil { // the store, once back, would have a turn for it
			d.retryStore(b, at)
			if d.health.RetryAt.Before(v.Until) {
				v.Until = d.health.RetryAt
			}
		}
		return w, v
	}
	return nil, rule.Verdict{}
}

// sweep applies the head's verdict to those behind it, who can go no sooner.
func (d *dispatcher) sweep(b *bucket, v rule.Verdict, now time.Time) {
	if v.ForBudget() {
		for w := range b.queue.Impatient() {
			d.turnAway(w, v, now)
		}
	}
	if !v.Firm || v.Until.Sub(b.sweptFor).Abs() < time.Second {
		return
	}
	b.sweptFor = v.Until
	for w := range b.queue.All() {
		d.turnAway(w, v, now)
	}
}

func (d *dispatcher) turnAway(w *waiter, v rule.Verdict, now time.Time) bool {
	refusal := d.refusal(v, &w.Value, now)
	if refusal != nil {
		answer(w, Permit{}, refusal)
	}
	return refusal != nil
}

// ask gets the store's answer for the head of the queue.
func (d *dispatcher) ask(b *bucket, urgent bool, at rule.Moment) {
	c, status := b.claim(at), b.minute.Status(at)
	if c.SkipQueue = urgent || status.OpensJob; !urgent {
		c.Reserve = status.Reserve
	}
	d.trip(b, b.share.Ask(c))
}

// retryStore tries a failed store again when that is due. No call waits for it.
func (d *dispatcher) retryStore(b *bucket, at rule.Moment) {
	if d.health.TakeRetry(at.Now) {
		d.report(b, at)
	}
}

// report tells the store what this client has learnt.
func (d *dispatcher) report(b *bucket, at rule.Moment) (done <-chan struct{}) {
	c := b.claim(at)
	c.ReportOnly = true
	return d.trip(b, b.share.Tell(c))
}

// trip calls the store in the background.
func (d *dispatcher) trip(b *bucket, c fleet.Claim) <-chan struct{} {
	done := make(chan struct{})
	go func() {
		defer close(done)
		g, err := d.store.Trip(c)
		d.mu.Lock()
		defer d.mu.Unlock()
		at := d.moment()
		if d.health.Note(err, at.Now); !c.ReportOnly {
			b.share.Answered(c, g, err)
		}
		d.dispatch(at)
	}()
	return done
}
