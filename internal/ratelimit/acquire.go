package ratelimit

import (
	"context"
	"errors"
	"time"

	"github.com/linkharbor/linkharbor/internal/ratelimit/rule"
	"github.com/linkharbor/linkharbor/internal/routes"
	"github.com/linkharbor/linkharbor/internal/waitlimit"
	"github.com/linkharbor/linkharbor/internal/wire"
)

// Acquire waits until a request may be sent, for as long as waitLimit allows. It fails with a *Refusal or the
// context's error.
//
// announce, which may be nil, is told why the call waits, and told again if it comes to
// wait long for another cause. It may be slow, so the call is out of the queue while it
// runs: a place there could turn into a permit that nobody uses. Afterwards the call
// gets its old place back.
func (l *Limiter) Acquire(
	ctx context.Context, route routes.Route, req rule.Request, waitLimit *waitlimit.Policy, announce func(rule.Verdict),
) (Permit, error) {
	from := originOf(ctx)
	req.Light = from.isLight
	c := call{Request: req, route: route, program: from.program, waitLimit: waitLimit, wantsNews: announce != nil}

	w, permit, err := l.arrive(c)
	if w == nil {
		return permit, err
	}

	ctx, cancel := waitLimit.Bound(ctx)
	defer cancel()

	for {
		select {
		case <-w.call.done:
		case <-ctx.Done():
		}
		if ctx.Err() != nil {
			return Permit{}, l.giveUp(w, ctx.Err())
		}

		news := w.call.news
		if !news.Waits() {
			return w.call.permit, w.call.refusal
		}

		announce(news)
		l.rejoin(w)
	}
}

// arrive admits or refuses a new call at once if it can. Otherwise it queues the call, and returns its
// waiter.
func (l *Limiter) arrive(c call) (*waiter, Permit, error) {
	l.mu.Lock()
	defer l.mu.Unlock()

	at := l.moment()
	b := l.buckets.of(c.route)
	isFirst := b.queue.Head() == nil
	if isFirst && !c.Retry {
		b.minute.Arrive(at)
	}

	c.expectsMore = expectsMore(&c, b, at.Now)

	v := l.judge(b, c.Request, at)
	if v.PerUnit > 0 && !c.Retry {
		queuedAhead := float64(v.PerUnit) * float64(b.queue.Weight())
		v.Until = v.Until.Add(time.Duration(min(queuedAhead, float64(wire.MaxWait))))
	}

	if refusal := refusalOf(v, c.waitLimit); refusal != nil {
		return nil, Permit{}, refusal
	}
	if isFirst && !v.Waits() {
		return nil, l.admit(b, &c, at), nil
	}

	w := l.newWaiter(c)
	b.queue.Push(w)
	l.dispatch(at)

	if w.Queued() && c.wantsNews {
		// The call waits for whatever the head of its queue does, and at least as long.
		w.call.news = b.verdict
		if v.Until.After(b.verdict.Until) {
			w.call.news.Until = v.Until
		}
		release(w)
		l.dispatch(at)
	}
	return w, Permit{}, nil
}

func (l *Limiter) newWaiter(c call) *waiter {
	l.arrivals++
	c.done = make(chan struct{})

	lane := plainLane
	switch {
	case c.Urgent:
		lane = urgentLane
	case c.Light:
		lane = lightLane
	case c.Retry && !c.Yields:
		lane = retryLane
	}

	hasNoWait := c.waitLimit.Declines(waitlimit.Budget)
	return &waiter{call: c, lane: lane, program: c.program, arrival: l.arrivals, hasNoWait: hasNoWait, weight: c.Cost}
}

// rejoin puts w back in its place in the queue, once its caller has been told why it waits.
func (l *Limiter) rejoin(w *waiter) {
	l.mu.Lock()
	defer l.mu.Unlock()

	c := &w.call
	c.told = c.news.Cause
	c.news = rule.Verdict{}
	c.done = make(chan struct{})

	b := l.buckets.of(c.route)
	if c.told != b.allTold {
		b.allTold = rule.None
	}

	at := l.moment()
	b.queue.Push(w)
	l.dispatch(at)

	// A queue is checked only once against each wait, and w may have missed that check while it was out. So
	// it is refused here if the wait is too long for it.
	if w.Queued() {
		turnAway(w, l.judge(b, c.Request, at))
	}
}

// giveUp ends the wait of a call whose context has ended with ctxErr, and returns the call's error.
func (l *Limiter) giveUp(w *waiter, ctxErr error) error {
	l.mu.Lock()
	defer l.mu.Unlock()

	at := l.moment()
	c := &w.call
	gotPermit := c.permit.bucket != nil
	if gotPermit {
		l.takeBack(c.permit, at)
		return ctxErr
	}

	v := l.judge(l.buckets.of(c.route), c.Request, at)
	if w.Queued() {
		w.Leave()
		l.dispatch(at)
	}

	if v.ForBudget() && errors.Is(ctxErr, context.DeadlineExceeded) {
		return &Refusal{Verdict: v, Expired: ctxErr}
	}
	return ctxErr
}

// Return takes back a Permit that was not used. The next request need not wait for it.
func (l *Limiter) Return(permit Permit) {
	l.mu.Lock()
	defer l.mu.Unlock()

	l.takeBack(permit, l.moment())
}

func (l *Limiter) takeBack(permit Permit, at rule.Moment) {
	l.inFlight--
	permit.bucket.minute.Unsend(permit.serial, permit.minuteBefore, at)
	permit.bucket.member.PutBack(permit.ticket)
	l.daily.Unsend(permit.serial, permit.cost, permit.dailyBefore, at)

	l.dispatch(at)
}
