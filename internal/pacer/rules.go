package pacer

import (
	"time"

	"github.com/linkharbor/linkharbor/internal/pacer/daily"
	"github.com/linkharbor/linkharbor/internal/pacer/fleet"
	"github.com/linkharbor/linkharbor/internal/pacer/rule"
)

// Refusal is the pacer's no to a call that cannot wait, or cannot wait any longer.
type Refusal struct {
	rule.Verdict
	Expired error // the context's error, if its deadline ended the wait
}

func (r *Refusal) Error() string { return string(r.Cause) }

// rules puts the rules together, and holds the state that all buckets have in common.
type rules struct {
	maxInFlight int
	maxHold     time.Duration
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
	minute := b.minute.Judge(req, r.inFleet(), at)
	if minute.Waits() || day.Waits() {
		return weightier(minute, day)
	}

	if r.inFlight >= r.maxInFlight && needsSlot(req, b.minute.Status(at)) {
		return rule.Verdict{Cause: rule.InFlight}
	}

	// The store comes last, since a ticket that has to wait for anything else goes stale.
	if !r.inFleet() {
		return rule.Verdict{}
	}
	status := b.minute.Status(at)
	if status.Unmetered {
		return rule.Verdict{}
	}
	return b.member.Judge(req.Urgent || status.OpensStint, status.Time, at.Now)
}

// weightier picks the wait to report: a firm one of the minute, or else the longer.
func weightier(minute, day rule.Verdict) rule.Verdict {
	if minute.Firm && !day.Firm {
		return minute
	}
	if minute.Waits() && !day.Until.After(minute.Until) {
		return minute
	}
	return day
}

// needsSlot reports whether the cap on requests in flight applies. An urgent call needs
// only room, but until the first reply the room is unknown.
func needsSlot(req rule.Request, counter rule.Counter) bool {
	roomIsKnown := counter.Limit > 0 || counter.Unmetered
	return !req.Urgent || !roomIsKnown
}

// refusal returns nil if c may wait out v.
func (r *rules) refusal(v rule.Verdict, c *call, now time.Time) error {
	pastDeadline := v.Firm && !c.deadline.IsZero() && !v.Until.Before(c.deadline)
	holdTooLong := v.Cause == rule.Hold && v.Until.Sub(now) > r.maxHold
	willNotWait := c.NoWait && v.ForBudget()

	cannotWait := pastDeadline || holdTooLong || willNotWait
	if v.Final || cannotWait {
		return &Refusal{Verdict: v}
	}
	return nil
}
