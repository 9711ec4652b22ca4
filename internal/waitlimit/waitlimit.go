// Package waitlimit answers one question for a call: may it wait until then?
//
// Each call has one [Policy], made from its deadline, WithMaxWait, NoWait and the limit of its job. Every
// wait asks it. A wait whose end is known asks [Policy.Allows], and is not begun if the answer is no. Any
// other wait runs under the context of [Policy.Bound].
//
// Waiting ends before the deadline does. A queue that is served in order always picks the call with the least
// time left. If calls waited right up to their deadlines, then under overload every request would be cut off
// in flight, which spends budget and leaves a write unknown. So a call keeps back what such a request has
// lately been taking (see [Latencies]), but at most half of its whole time.
package waitlimit

import (
	"context"
	"time"
)

// Kind is what a call waits for. The deadline limits every kind. Besides that:
//
//	            with NoWait   WithMaxWait limits   in a job
//	Brief       waits         no wait
//	Budget      is refused    no wait
//	RetryAfter  waits         each wait            the job may allow more
//	Hold        is refused    each wait            the job may allow more
//	Outage      is refused    all waits together   the job may allow more
//	FirstCheck  waits 1 s     as Outage            as Outage
type Kind int

const (
	// Brief is a wait for a token, a reply or a free slot, or a backoff.
	Brief Kind = iota

	// Budget is a wait for the rate limiter.
	Budget

	// RetryAfter is a wait that the server has ordered with a 5xx, or for a token exchange.
	RetryAfter

	// Hold is a wait that a 429 has ordered.
	Hold

	// Outage is a wait for the service to come back, or a job's wait for budget after its retries.
	Outage

	// FirstCheck is a wait for the first health check, which shows whether there is an outage at all.
	FirstCheck
)

// firstCheckWait is how long a call with NoWait waits for a first health check.
const firstCheckWait = time.Second

// Job is a bulk job, which lets its calls wait for longer than they would by themselves.
type Job interface {
	// WaitLimit returns the time up to which a call that was first held up at heldSince may wait.
	// It is asked only when the call's own limit is not enough.
	WaitLimit(heldSince time.Time) time.Time
}

// Config is what a call's Policy is made from.
type Config struct {
	// Deadline is zero if there is none. Began is when the time up to it began to run.
	Deadline time.Time
	Began    time.Time

	MaxWait time.Duration
	NoWait  bool

	// Job is nil outside a job.
	Job Job

	// Latencies says how long a request to Endpoint may take. If it is nil, no time is kept back.
	Latencies *Latencies
	Endpoint  uint64
}

// Policy says how long one call may wait. The zero Policy has no deadline, and a MaxWait of 0. It is not safe
// for concurrent use.
type Policy struct {
	Config

	// isShared says that other calls wait for this one's request.
	isShared bool

	// heldSince is when the present wait for an outage began, or zero. heldBefore is the sum of
	// the earlier ones, and firstHeld is when the first began.
	heldSince  time.Time
	heldBefore time.Duration
	firstHeld  time.Time

	hasAskedJob bool
}

// Shared returns the Policy of a request that other calls may join. It begins no wait that p would not. But
// it cuts none short, since each of those calls leaves when its own limit is reached.
func (p *Policy) Shared() *Policy {
	return &Policy{Config: p.Config, isShared: true}
}

// Outlasts reports whether p has a later deadline than other.
func (p *Policy) Outlasts(other *Policy) bool {
	if other.Deadline.IsZero() {
		return false
	}
	return p.Deadline.IsZero() || p.Deadline.After(other.Deadline)
}

// End returns when all waiting ends, so that there is time left for the request. It reports false if
// there is no deadline.
func (p *Policy) End() (time.Time, bool) {
	if p.Deadline.IsZero() {
		return time.Time{}, false
	}

	wholeTime := max(p.Deadline.Sub(p.Began), 0)
	keptBack := min(p.Latencies.Allowance(p.Endpoint), wholeTime/2)
	return p.Deadline.Add(-keptBack), true
}

// Bound returns a context for one wait. It ends with ctx, or at End with context.DeadlineExceeded.
func (p *Policy) Bound(ctx context.Context) (context.Context, context.CancelFunc) {
	end, hasEnd := p.End()
	if !hasEnd || p.isShared {
		return ctx, func() {}
	}
	return context.WithDeadline(ctx, end)
}

// Err returns the error that a context from Bound would have now. If it is not nil, no request may leave.
func (p *Policy) Err(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if !p.isShared && !p.endsAfter(time.Now()) {
		return context.DeadlineExceeded
	}
	return nil
}

func (p *Policy) endsAfter(t time.Time) bool {
	end, hasEnd := p.End()
	return !hasEnd || end.After(t)
}

// Declines reports whether the call will not make a wait of this kind at all.
func (p *Policy) Declines(kind Kind) bool {
	waitsAnyway := kind == Brief || kind == RetryAfter || kind == FirstCheck
	return p.NoWait && !waitsAnyway
}

// Allows reports whether the call may make a wait of this kind until the given time. It may ask the job, as
// Limit does.
func (p *Policy) Allows(kind Kind, until time.Time) bool {
	if p.Declines(kind) || !p.endsAfter(until) {
		return false
	}
	if kind == Brief || kind == Budget {
		return true
	}
	return !until.After(p.Limit(kind, until))
}

// Limit returns the time at which a wait of this kind must end, whatever the deadline. wanted is the time
// until which the call would like to wait. If that is past its own limit, the call asks its job, which from
// then on counts as held up. Limit is not for Brief and Budget, which have no such limit.
func (p *Policy) Limit(kind Kind, wanted time.Time) time.Time {
	now := time.Now()
	if p.Declines(kind) {
		return now
	}

	own := p.ownLimit(kind, now)
	isBriefFirstCheck := p.NoWait && kind == FirstCheck
	jobHasASay := p.Job != nil && !isBriefFirstCheck
	if !jobHasASay || wanted.Before(own) {
		return own
	}

	if p.firstHeld.IsZero() {
		p.firstHeld = now
	}
	p.hasAskedJob = true

	ofJob := p.Job.WaitLimit(p.firstHeld)
	if ofJob.After(own) {
		return ofJob
	}
	return own
}

// ownLimit returns the limit that the call would have outside a job.
func (p *Policy) ownLimit(kind Kind, now time.Time) time.Time {
	if kind == RetryAfter || kind == Hold {
		return now.Add(p.MaxWait)
	}

	left := p.MaxWait - p.heldBefore
	if p.NoWait {
		left = min(left, firstCheckWait)
	}
	if p.heldSince.IsZero() {
		return now.Add(left)
	}
	return p.heldSince.Add(left)
}

// HasAskedJob reports whether the call has told its job that it is held up.
func (p *Policy) HasAskedJob() bool {
	return p.hasAskedJob
}

// BeginOutageWait starts the clock of a wait for an outage. It reports false if that is running already.
func (p *Policy) BeginOutageWait() bool {
	if !p.heldSince.IsZero() {
		return false
	}

	p.heldSince = time.Now()
	if p.firstHeld.IsZero() {
		p.firstHeld = p.heldSince
	}
	return true
}

// AddOutageWait counts a wait for an outage that was served elsewhere, such as at the proxy.
func (p *Policy) AddOutageWait(waited time.Duration) {
	p.heldBefore += waited
}

// EndOutageWait stops the clock that BeginOutageWait started, if it is running.
func (p *Policy) EndOutageWait() {
	if p.heldSince.IsZero() {
		return
	}

	p.heldBefore += time.Since(p.heldSince)
	p.heldSince = time.Time{}
}
