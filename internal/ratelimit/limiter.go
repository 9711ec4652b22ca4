// Package ratelimit decides when a request may be sent.
//
// A caller asks Acquire for a Permit, sends its request, and hands the permit and the
// reply to Finish. While the rules say no, the caller waits in the queue of its bucket,
// which is one of the server's counters. Each reply, and the one timer, has the head of
// each queue judged again.
//
// This package holds the lock, the timer and the queues. The rules are in the packages
// below it, which read no clock and take no lock:
//
//	minute   one per-minute counter, and what to leave of it to other programs
//	daily    the daily quota
//	fleet    a budget that many clients use through one store
//	rule     the types that they have in common
package ratelimit

import (
	"context"
	"time"

	"github.com/linkharbor/linkharbor/internal/ratelimit/daily"
	"github.com/linkharbor/linkharbor/internal/ratelimit/fleet"
	"github.com/linkharbor/linkharbor/internal/ratelimit/minute"
	"github.com/linkharbor/linkharbor/internal/ratelimit/rule"
	"github.com/linkharbor/linkharbor/internal/serverclock"
)

// Config holds a client's settings.
type Config struct {
	MaxInFlight int
	Minute      minute.Config
	Daily       daily.Config
	Store       fleet.Store // nil outside a fleet
}

// Limiter is safe for concurrent use, and has no goroutine or timer at rest.
type Limiter struct {
	dispatcher
	known    Known
	arrivals uint64 // calls that have queued so far
}

// New returns a Limiter that knows no limit yet. It learns them from replies.
func New(config Config, clock *serverclock.Clock) *Limiter {
	l := new(Limiter)
	l.clock = clock
	l.rules = rules{
		maxInFlight: config.MaxInFlight,
		store:       config.Store,
		daily:       daily.Model{Config: config.Daily},
	}
	l.buckets.all = []*bucket{{name: userBucket, minute: minute.Model{Config: config.Minute}}}
	return l
}

// Finish takes back a Permit and learns from its reply. It returns when, on the local clock, the window of
// that reply ends. If the fleet's store must be told of the reply at once, as of a 429, Finish waits for
// that, or until ctx ends.
func (l *Limiter) Finish(ctx context.Context, permit Permit, r rule.Reply) (resetAt time.Time) {
	resetAt, reported := l.learn(permit, r)

	if reported != nil {
		select {
		case <-reported:
		case <-ctx.Done():
		}
	}
	return resetAt
}

// learn passes a reply to every rule. reported is nil unless the store is being told of it.
func (l *Limiter) learn(permit Permit, r rule.Reply) (resetAt time.Time, reported <-chan struct{}) {
	l.mu.Lock()
	defer l.mu.Unlock()

	at := l.moment()
	l.inFlight--

	b := l.buckets.settle(permit, r.QuotaHeaders.Rate.Bucket, at)
	if b != nil {
		var current bool
		current, resetAt = b.minute.Finish(permit.serial, r, at)

		if b == l.buckets.user() {
			c := counted{current: current, lowest: b.minute.Status(at).Lowest, resetAt: resetAt}
			l.known.learnRate(permit.serial, r, c, at.Sends)
		}
		if current && l.store != nil {
			reported = l.passOnToFleet(b, permit, r, at)
		}
	}

	l.known.SharingErr = l.link.TakeError()
	l.known.learnAccount(permit.serial, r, at.Sends)
	l.daily.Finish(permit.serial, permit.cost, r, at)

	l.dispatch(at)
	return resetAt, reported
}

// passOnToFleet keeps a reading for the next claim, and sends it now if it cannot wait.
func (l *Limiter) passOnToFleet(b *bucket, permit Permit, r rule.Reply, at rule.Moment) (reported <-chan struct{}) {
	ticket := permit.ticket
	if b != permit.bucket {
		ticket = fleet.Ticket{} // it was given for another bucket
	}

	isNews := r.Result == rule.Throttled
	if !isNews {
		isNews = b.member.Saw(ticket, r.QuotaHeaders.Rate.Remaining, b.minute.Status(at).Time)
	}

	if isNews && l.inFleet() {
		return l.reportToStore(b, at)
	}
	return nil
}
