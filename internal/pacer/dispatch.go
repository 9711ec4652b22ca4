package pacer

import (
	"context"
	"time"
)

// await blocks until w is answered or its context ends.
func (p *Pacer) await(ctx context.Context, w *waiter, v verdict, since time.Time) (Ticket, error) {
	answered := false
	defer func() { // deferred, since the watcher may panic
		if !answered {
			p.leave(w)
		}
	}()
	if v.cause == none {
		v.cause = InFlight
	}
	end := p.watch(ctx, v.cause, max(v.until.Sub(since), 0))
	select {
	case <-w.done:
	case <-ctx.Done():
	}
	end()
	if err := ctx.Err(); err != nil {
		return Ticket{}, err
	}
	answered = true
	return w.ticket, w.err
}

// leave takes w out of the queue, or gives back the ticket it got meanwhile.
func (p *Pacer) leave(w *waiter) {
	p.mu.Lock()
	if w.queue != nil {
		w.queue.remove(w)
		p.dispatch(time.Now())
	}
	p.mu.Unlock()
	if w.ticket.bucket != nil {
		p.Finish(w.ticket, Reply{Result: Uncounted})
	}
}

// dispatch admits every waiter that may go, and sets the one timer for the rest.
func (p *Pacer) dispatch(now time.Time) {
	var wake time.Time
	for {
		var next *waiter
		var from *bucket
		wake = time.Time{}
		for _, b := range p.buckets {
			switch w, v := p.settleHead(b, now); {
			case w == nil:
			case v.cause == none:
				if next == nil || w.before(next) {
					next, from = w, b
				}
			case !v.until.IsZero() && (wake.IsZero() || v.until.Before(wake)):
				wake = v.until
			}
		}
		if next == nil {
			break
		}
		next.answer(p.admit(from, next.Request, now), nil)
	}
	if p.timer != nil {
		p.timer.Stop()
		p.timer = nil
	}
	if !wake.IsZero() {
		p.timer = time.AfterFunc(wake.Sub(now), p.wake)
	}
}

func (p *Pacer) wake() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.dispatch(time.Now())
}

// settleHead turns away the waiters that cannot wait, and judges the first that can.
func (p *Pacer) settleHead(b *bucket, now time.Time) (*waiter, verdict) {
	for w := b.queue.head(); w != nil; w = b.queue.head() {
		v := p.judge(b, w.Request, now)
		if p.turnAway(w, v, now) {
			continue
		}
		if v.ask {
			p.ask(b, w.Request, now)
		}
		p.sweep(&b.queue, v, now)
		return w, v
	}
	return nil, verdict{}
}

// sweep applies the head's verdict to those behind it, who can go no sooner.
func (p *Pacer) sweep(q *queue, v verdict, now time.Time) {
	if v.forBudget() {
		for w := range q.impatient {
			p.turnAway(w, v, now)
		}
	}
	if !v.firm || v.until.Sub(q.sweptFor).Abs() < time.Second {
		return
	}
	q.sweptFor = v.until
	q.each(func(w *waiter) { p.turnAway(w, v, now) })
}

func (p *Pacer) turnAway(w *waiter, v verdict, now time.Time) bool {
	refusal := p.refusal(v, w.Request, w.deadline, now)
	if refusal != nil {
		w.answer(Ticket{}, refusal)
	}
	return refusal != nil
}
