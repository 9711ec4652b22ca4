package call

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/linkharbor/linkharbor/internal/alert"
	"github.com/linkharbor/linkharbor/internal/breaker"
	"github.com/linkharbor/linkharbor/internal/ending"
	"github.com/linkharbor/linkharbor/internal/pacer/rule"
)

// Report is the root package's Health, whose documentation explains the fields.
type Report struct {
	Err          error
	Queued       int
	InFlight     int
	WaitingFor   rule.Cause
	WaitingSince time.Time
	LastAnswer   time.Time
}

// Report says how the client is doing. It sends nothing.
func (chain *Chain) Report() Report {
	now := chain.activity.snapshot()
	backlog := chain.pacer.Backlog()

	down := chain.breakers.Trouble()

	report := Report{
		Err:          trouble(&now, down),
		Queued:       now.Waiting + backlog.Calls,
		InFlight:     now.InFlight,
		WaitingFor:   now.Cause,
		WaitingSince: now.Since,
		LastAnswer:   now.LastAnswer,
	}

	pacerHasHeldLonger := now.Waiting == 0 || backlog.Since.Before(now.Since)
	if backlog.Calls > 0 && pacerHasHeldLonger {
		report.WaitingFor = backlog.Cause
		report.WaitingSince = backlog.Since
	}

	// In an outage, a wait for a token is that of a check.
	if report.WaitingFor == "" || report.WaitingFor == CauseToken {
		report.WaitingFor = cmp.Or(chain.standingHold(down), report.WaitingFor)
	}

	// The calls that wait for an outage come and go, so their own waits say too little.
	if report.WaitingFor == CauseOutage && report.Queued > 0 && down != nil {
		report.WaitingSince = down.Since
	}
	return report
}

// standingHold returns what would hold up a call that came now, other than the budget.
func (chain *Chain) standingHold(down *breaker.Unavailable) rule.Cause {
	switch {
	case down != nil && time.Now().Before(down.Until):
		return CauseOutage
	case chain.pacer.IsOnHold():
		return rule.Hold
	default:
		return ""
	}
}

// trouble returns what is wrong, or nil.
func trouble(now *activitySnapshot, down *breaker.Unavailable) error {
	if now.SetupErr != nil {
		return now.SetupErr
	}
	if down != nil {
		f := outageFailure(down, nil)
		f.err = fmt.Errorf("%w (down for %v)", f.err, time.Since(down.Since).Round(time.Second))
		return f.withoutCall()
	}
	if now.Silence > 0 {
		return fmt.Errorf("%w: no request has been answered for %v", ending.ErrUnavailable, now.Silence.Round(time.Second))
	}
	return nil
}

// Figures returns the best figures that are known now.
func (chain *Chain) Figures() Figures {
	known := chain.pacer.Known().At(time.Now())
	return Figures{Figures: known.Figures, ObservedAt: known.ObservedAt, ResetAt: known.ResetAt}
}

// OnFigures calls fn after each reply to a call or a check, until stop is called.
func (chain *Chain) OnFigures(fn func(Figures)) (stop func()) {
	return chain.audience.quota.add(fn)
}

// OnAlert calls fn when a condition begins or clears, until stop is called.
func (chain *Chain) OnAlert(fn func(context.Context, alert.Change)) (stop func()) {
	return chain.audience.alerts.add(&alert.Watch{Deliver: fn})
}
