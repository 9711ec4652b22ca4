package call

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/linkharbor/linkharbor/internal/alert"
	"github.com/linkharbor/linkharbor/internal/breaker"
	"github.com/linkharbor/linkharbor/internal/outcome"
	"github.com/linkharbor/linkharbor/internal/ratelimit/rule"
)

// Health is the root package's Health, whose documentation explains the fields.
type Health struct {
	Err          error
	Queued       int
	InFlight     int
	WaitingFor   rule.Cause
	WaitingSince time.Time
	LastAnswer   time.Time
}

// Health says how the client is doing. It sends nothing.
func (chain *Chain) Health() Health {
	snapshot := chain.activity.snapshot()
	backlog := chain.limiter.Backlog()

	down := chain.breakers.Trouble()

	health := Health{
		Err:          trouble(&snapshot, down),
		Queued:       snapshot.Waiting + backlog.Calls,
		InFlight:     snapshot.InFlight,
		WaitingFor:   snapshot.Cause,
		WaitingSince: snapshot.Since,
		LastAnswer:   snapshot.LastAnswer,
	}

	limiterHasHeldLonger := snapshot.Waiting == 0 || backlog.Since.Before(snapshot.Since)
	if backlog.Calls > 0 && limiterHasHeldLonger {
		health.WaitingFor = backlog.Cause
		health.WaitingSince = backlog.Since
	}

	// In an outage, a wait for a token is part of a health check, so the outage is named as the cause.
	if health.WaitingFor == "" || health.WaitingFor == CauseToken {
		health.WaitingFor = cmp.Or(chain.currentHold(down), health.WaitingFor)
	}

	// The calls that wait for an outage come and go, so the outage's start says more than the oldest of their
	// waits.
	if health.WaitingFor == CauseOutage && health.Queued > 0 && down != nil {
		health.WaitingSince = down.Since
	}
	return health
}

// currentHold returns what would hold up a call that came now, other than the budget.
func (chain *Chain) currentHold(down *breaker.Unavailable) rule.Cause {
	switch {
	case down != nil && time.Now().Before(down.Until):
		return CauseOutage
	case chain.limiter.IsOnHold():
		return rule.Hold
	default:
		return ""
	}
}

// trouble returns what is wrong, or nil.
func trouble(snapshot *activitySnapshot, down *breaker.Unavailable) error {
	if snapshot.SetupErr != nil {
		return snapshot.SetupErr
	}
	if down != nil {
		f := outageFailure(down, nil)
		f.err = fmt.Errorf("%w (down for %v)", f.err, time.Since(down.Since).Round(time.Second))
		return f.withoutCall()
	}
	if snapshot.Silence > 0 {
		return fmt.Errorf("%w: no request has been answered for %v", outcome.ErrUnavailable, snapshot.Silence.Round(time.Second))
	}
	return nil
}

// Reading returns the best reading of the quota headers that is known now.
func (chain *Chain) Reading() Reading {
	known := chain.limiter.Known().At(time.Now())
	return Reading{QuotaHeaders: known.QuotaHeaders, ObservedAt: known.ObservedAt, ResetAt: known.ResetAt}
}

// OnReading calls fn after each reply to a call or to a GET of the client's own, until stop is called.
func (chain *Chain) OnReading(fn func(Reading)) (stop func()) {
	return chain.subscribers.quota.add(fn)
}

// OnAlert calls fn when a condition begins or clears, until stop is called.
func (chain *Chain) OnAlert(fn func(context.Context, alert.Change)) (stop func()) {
	return chain.subscribers.alerts.add(&alert.Watch{Deliver: fn})
}
