package ratelimit

import (
	"time"

	"github.com/linkharbor/linkharbor/internal/ratelimit/rule"
	"github.com/linkharbor/linkharbor/internal/routes"
)

// Known returns a copy of the best known figures.
func (p *Limiter) Known() Known {
	p.mu.Lock()
	defer p.mu.Unlock()

	known := p.known
	known.Figures.Daily, known.dayEnds = p.daily.Figures()
	return known
}

// IsOnHold reports whether a 429 has ordered a wait that is not over.
func (p *Limiter) IsOnHold() bool {
	p.mu.Lock()
	defer p.mu.Unlock()

	at := p.moment()
	for _, b := range p.buckets.all {
		if b.minute.Status(at).HoldUntil.After(at.Now) {
			return true
		}
	}
	return false
}

// Backlog describes the calls that are in the pacer's queues.
type Backlog struct {
	Calls int

	// Cause is what has held a queue for longest, and Since is when it began to.
	Cause rule.Cause
	Since time.Time
}

// Backlog returns the calls that wait for a permit now.
func (p *Limiter) Backlog() Backlog {
	p.mu.Lock()
	defer p.mu.Unlock()

	var backlog Backlog
	for _, b := range p.buckets.all {
		backlog.Calls += b.queue.Len()

		isLonger := backlog.Since.IsZero() || b.causeSince.Before(backlog.Since)
		if b.verdict.Waits() && isLonger {
			backlog.Cause = b.verdict.Cause
			backlog.Since = b.causeSince
		}
	}
	return backlog
}

// Shortage returns the verdict that a request would get now, if that is a refusal or a wait for
// budget. It is for explaining the end of a call that was not in a queue itself.
func (p *Limiter) Shortage(route routes.Route, req rule.Request) (rule.Verdict, bool) {
	p.mu.Lock()
	defer p.mu.Unlock()

	v := p.judge(p.buckets.of(route), req, p.moment())
	return v, v.Final || v.ForBudget()
}
