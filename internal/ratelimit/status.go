package ratelimit

import (
	"time"

	"github.com/linkharbor/linkharbor/internal/ratelimit/rule"
	"github.com/linkharbor/linkharbor/internal/routes"
)

// Known returns a copy of the latest quota readings.
func (l *Limiter) Known() Known {
	l.mu.Lock()
	defer l.mu.Unlock()

	known := l.known
	known.QuotaHeaders.Daily, known.dayEnds = l.daily.Reading()
	return known
}

// IsOnHold reports whether a 429 has ordered a wait that is not over.
func (l *Limiter) IsOnHold() bool {
	l.mu.Lock()
	defer l.mu.Unlock()

	at := l.moment()
	for _, b := range l.buckets.all {
		if b.minute.Status(at).HoldUntil.After(at.Now) {
			return true
		}
	}
	return false
}

// Backlog describes the calls that are in the rate limiter's queues.
type Backlog struct {
	Calls int

	// Cause is what has held a queue for longest, and Since is when it began to.
	Cause rule.Cause
	Since time.Time
}

// Backlog returns the calls that wait for a permit now.
func (l *Limiter) Backlog() Backlog {
	l.mu.Lock()
	defer l.mu.Unlock()

	var backlog Backlog
	for _, b := range l.buckets.all {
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
func (l *Limiter) Shortage(route routes.Route, req rule.Request) (rule.Verdict, bool) {
	l.mu.Lock()
	defer l.mu.Unlock()

	v := l.judge(l.buckets.of(route), req, l.moment())
	return v, v.Final || v.ForBudget()
}
