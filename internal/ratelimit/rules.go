package ratelimit

import (
	"github.com/linkharbor/linkharbor/internal/ratelimit/daily"
	"github.com/linkharbor/linkharbor/internal/ratelimit/fleet"
	"github.com/linkharbor/linkharbor/internal/ratelimit/rule"
	"github.com/linkharbor/linkharbor/internal/waitlimit"
)

// Refusal is the error for a call that the rate limiter will not let go, and that cannot wait any longer.
type Refusal struct {
	rule.Verdict
	Expired error // context.DeadlineExceeded, if the call's time ran out in the queue
}

func (r *Refusal) Error() string { return string(r.Cause) }

// rules puts the rules together, and holds the state that all buckets have in common.
type rules struct {
	maxInFlight int
	store       fleet.Store // nil outside a fleet

	daily    daily.Model
	link     fleet.Link
	inFlight int
}

func (r *rules) inFleet() bool { return r.store != nil && r.link.Err == nil }

// judge applies every rule to a request that is next in its bucket. It first brings the
// bucket up to the present minute.
func (r *rules) judge(b *bucket, req rule.Request, at rule.Moment) rule.Verdict {
	day := r.daily.Judge(req, at.Now)
	if day.Final {
		return day
	}

	b.minute.Advance(at)

	var minute rule.Verdict
	if !req.Unpaced {
		minute = b.minute.Judge(req, r.inFleet(), at)
	}
	if minute.Waits() || day.Waits() {
		return waitToReport(minute, day)
	}

	if r.inFlight >= r.maxInFlight && needsSlot(req, b.minute.Status(at)) {
		return rule.Verdict{Cause: rule.InFlight}
	}

	// The fleet's store is asked last, since its ticket would expire while the request waited for another
	// rule.
	if !r.inFleet() || req.Unpaced {
		return rule.Verdict{}
	}
	status := b.minute.Status(at)
	if status.Unmetered {
		return rule.Verdict{}
	}
	return b.member.Judge(req.Urgent || status.OpensBurst, status.Time, at.Now)
}

// waitToReport picks between the minute's wait and the day's. It takes the minute's if only that one is firm,
// and otherwise the longer.
func waitToReport(minute, day rule.Verdict) rule.Verdict {
	if minute.Firm && !day.Firm {
		return minute
	}
	if minute.Waits() && !day.Until.After(minute.Until) {
		return minute
	}
	return day
}

// needsSlot reports whether the cap on requests in flight applies. An urgent call may exceed the cap, but
// only once a reply has shown how much budget there is.
func needsSlot(req rule.Request, counter rule.Counter) bool {
	roomIsKnown := counter.Limit > 0 || counter.Unmetered
	return !req.Urgent || !roomIsKnown
}

// refusalOf returns nil if waitLimit lets a call wait for v to end, and otherwise a *Refusal.
func refusalOf(v rule.Verdict, waitLimit *waitlimit.Policy) error {
	var mayWait bool
	switch {
	case v.Final:
		mayWait = false
	case v.Cause == rule.Hold:
		mayWait = waitLimit.Allows(waitlimit.Hold, v.Until)
	case v.Firm:
		mayWait = waitLimit.Allows(waitlimit.Budget, v.Until)
	default:
		// A reply may end this wait sooner than it says.
		mayWait = !v.ForBudget() || !waitLimit.Declines(waitlimit.Budget)
	}

	if mayWait {
		return nil
	}
	return &Refusal{Verdict: v}
}
