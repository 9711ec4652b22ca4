package ratelimit

import (
	"sync"
	"time"

	"github.com/linkharbor/linkharbor/internal/ratelimit/fleet"
	"github.com/linkharbor/linkharbor/internal/ratelimit/rule"
	"github.com/linkharbor/linkharbor/internal/serverclock"
)

// A waiting call is told of a new cause only if that will hold it for at least this long. The causes of
// shorter waits change with every reply.
const newsworthyWait = time.Second

// dispatcher lets the waiting calls of all buckets go when the rate-limit rules allow it. Its methods need mu
// held, unless they take it.
type dispatcher struct {
	clock *serverclock.Clock

	mu sync.Mutex
	rules
	buckets buckets
	sends   uint64
	timer   *time.Timer // nil unless a call waits for a time
}

func (d *dispatcher) moment() rule.Moment {
	now := time.Now()
	return rule.Moment{Now: now, Date: d.clock.Date(now), Sends: d.sends}
}

// admit counts a request as sent, and returns its permit.
func (d *dispatcher) admit(b *bucket, c *call, at rule.Moment) Permit {
	d.sends++
	d.inFlight++
	at.Sends = d.sends

	permit := Permit{bucket: b, route: c.route, cost: c.Cost, serial: d.sends}
	permit.ticket = b.member.Take()
	permit.minuteBefore = b.minute.Send(c.Urgent || c.expectsMore, at)
	permit.dailyBefore = d.daily.Send(c.Cost, at.Now)

	if c.program != nil {
		d.endTurn(c.program, at.Now)
	}

	d.retryStore(b, at)
	return permit
}

// endTurn puts the waiters of a program that has just been served behind those of the others.
func (d *dispatcher) endTurn(program *Program, now time.Time) {
	program.lastSerial = d.sends
	program.lastSent = now

	for _, b := range d.buckets.all {
		b.queue.Reorder()
	}
}

// dispatch admits every waiter that may go, and sets the one timer for the rest.
func (d *dispatcher) dispatch(at rule.Moment) {
	for {
		b := d.nextToGo(at)
		if b == nil {
			break
		}

		w := b.queue.Head()
		w.call.permit = d.admit(b, &w.call, at)
		release(w)
		at.Sends = d.sends
	}

	d.setTimer(at.Now)
}

// nextToGo judges the head of each queue. Of those that may go, it returns the bucket of
// the one that came first, or nil.
func (d *dispatcher) nextToGo(at rule.Moment) *bucket {
	var next *bucket
	for _, b := range d.buckets.all {
		verdict := d.judgeHead(b, at)
		if verdict.Cause != b.verdict.Cause {
			b.causeSince = at.Now
		}
		b.verdict = verdict

		if d.waitsBecauseStoreIsDown(b) {
			d.retryStore(b, at)
		}

		head := b.queue.Head()
		if head == nil || b.verdict.Waits() {
			continue
		}
		if next == nil || head.Before(next.queue.Head()) {
			next = b
		}
	}
	return next
}

// judgeHead turns away the waiters of b that cannot wait, and returns the verdict on the
// first one that can.
func (d *dispatcher) judgeHead(b *bucket, at rule.Moment) rule.Verdict {
	for w := b.queue.Head(); w != nil; w = b.queue.Head() {
		v := d.judge(b, w.call.Request, at)
		if turnAway(w, v) {
			continue
		}

		if v.Ask {
			d.askStore(b, w.call.Urgent, at)
		}

		// The calls behind the head can go no sooner than it, so its verdict applies to them too.
		turnAwayOthers(b, v)
		tellNews(b, v, at.Now)
		return v
	}
	return rule.Verdict{}
}

// turnAway refuses w if it cannot wait out v, and reports whether it did.
func turnAway(w *waiter, v rule.Verdict) bool {
	w.call.refusal = refusalOf(v, w.call.waitLimit)
	if w.call.refusal == nil {
		return false
	}

	release(w)
	return true
}

func turnAwayOthers(b *bucket, v rule.Verdict) {
	if v.ForBudget() {
		for w := range b.queue.NoWaitCalls() {
			turnAway(w, v)
		}
	}

	// The queue is walked once for each firm wait. The end of a wait shifts a little with each better
	// estimate of the server's clock, so ends within a second of each other count as the same.
	checkedAlready := v.Until.Sub(b.checkedUntil).Abs() < time.Second
	if !v.Firm || checkedAlready {
		return
	}

	b.checkedUntil = v.Until
	for w := range b.queue.All() {
		turnAway(w, v)
	}
}

// tellNews wakes the waiters who were told of another cause than the one that holds them.
func tellNews(b *bucket, v rule.Verdict, now time.Time) {
	newsworthy := v.ForBudget() && v.Until.Sub(now) >= newsworthyWait
	if !newsworthy || v.Cause == b.allTold {
		return
	}

	b.allTold = v.Cause
	for w := range b.queue.All() {
		if w.call.wantsNews && w.call.told != v.Cause {
			w.call.news = v
			release(w)
		}
	}
}

// setTimer has dispatch run again when the first of the buckets' waits ends.
func (d *dispatcher) setTimer(now time.Time) {
	if d.timer != nil {
		d.timer.Stop()
		d.timer = nil
	}

	var wake time.Time
	for _, b := range d.buckets.all {
		due := d.dueAgain(b)
		sooner := wake.IsZero() || due.Before(wake)
		if !due.IsZero() && sooner {
			wake = due
		}
	}

	if !wake.IsZero() {
		d.timer = time.AfterFunc(wake.Sub(now), d.wake)
	}
}

// dueAgain returns when the head of b must be judged again, or zero if no time will change its verdict.
func (d *dispatcher) dueAgain(b *bucket) time.Time {
	if b.queue.Head() == nil {
		return time.Time{}
	}
	if d.waitsBecauseStoreIsDown(b) && d.link.RetryAt.Before(b.verdict.Until) {
		return d.link.RetryAt
	}
	return b.verdict.Until
}

func (d *dispatcher) wake() {
	d.mu.Lock()
	defer d.mu.Unlock()

	d.dispatch(d.moment())
}

// waitsBecauseStoreIsDown reports whether the head of b is leaving room to other users while the fleet's
// store is down. Those users are probably the rest of the fleet, so the call could go sooner if the store
// were back.
func (d *dispatcher) waitsBecauseStoreIsDown(b *bucket) bool {
	return d.link.Err != nil && b.verdict.Cause == rule.Others
}

// askStore asks the fleet's store for a ticket, which would let the head of b go.
func (d *dispatcher) askStore(b *bucket, urgent bool, at rule.Moment) {
	status := b.minute.Status(at)

	c := b.claim(at)
	c.SkipQueue = urgent || status.OpensBurst
	if !urgent {
		c.Reserve = status.Reserve
	}

	d.sendClaim(b, b.member.Ask(c))
}

// retryStore tries a failed store again if that is due. No call waits for it.
func (d *dispatcher) retryStore(b *bucket, at rule.Moment) {
	if d.link.TakeRetry(at.Now) {
		d.reportToStore(b, at)
	}
}

// reportToStore tells the store what this client has learnt.
func (d *dispatcher) reportToStore(b *bucket, at rule.Moment) (done <-chan struct{}) {
	c := b.claim(at)
	c.ReportOnly = true
	return d.sendClaim(b, b.member.AddReading(c))
}

// sendClaim sends a claim in the background, and dispatches once it has the answer.
func (d *dispatcher) sendClaim(b *bucket, c fleet.Claim) <-chan struct{} {
	done := make(chan struct{})
	go func() {
		defer close(done)
		grant, err := d.store.Trip(c)

		d.mu.Lock()
		defer d.mu.Unlock()

		at := d.moment()
		d.link.Note(err, at.Now)
		if !c.ReportOnly {
			b.member.Answered(c, grant, err)
		}
		d.dispatch(at)
	}()
	return done
}
