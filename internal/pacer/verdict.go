package pacer

import "time"

// Cause names the rule that holds a request back.
type Cause string

// The causes. Their text is public, through the root package's WaitCause.
const (
	none       Cause = ""
	Probe      Cause = "probe"
	InFlight   Cause = "in_flight"
	Hold       Cause = "rate_limited"
	Empty      Cause = "budget_empty"
	Line       Cause = "other_users"
	Brake      Cause = "brake"
	DailyBrake Cause = "daily_brake"
	Fleet      Cause = "shared_budget"

	// These three only ever refuse.
	DailySpent Cause = "the daily quota is spent"
	FreeSpent  Cause = "the call could spend credits"
	NoFigures  Cause = "the server sends no daily quota figures to keep to"
)

// verdict is a rule's answer. The zero verdict lets the request go.
type verdict struct {
	cause Cause
	until time.Time // zero: until a reply comes
	firm  bool      // no reply can end the wait sooner
	final bool      // refuse the call
	ask   bool      // the fleet's store must be asked
	err   error
}

// forBudget tells a wait for budget from a wait for a reply.
func (v verdict) forBudget() bool { return v.cause != Probe && !v.until.IsZero() }

// Refusal is the pacer's no.
type Refusal struct {
	Cause Cause
	Until time.Time // zero if unknown
	Err   error     // the reply that led to it, if any
}

func (r *Refusal) Error() string { return string(r.Cause) }

// refusal returns nil if the request may wait out v.
func (p *Pacer) refusal(v verdict, req Request, deadline, now time.Time) *Refusal {
	pastDeadline := v.firm && !deadline.IsZero() && !v.until.Before(deadline)
	tooLong := v.cause == Hold && v.until.Sub(now) > p.config.MaxHold
	if v.final || pastDeadline || tooLong || req.NoWait && v.forBudget() {
		return &Refusal{Cause: v.cause, Until: v.until, Err: v.err}
	}
	return nil
}
