// Package rule is the vocabulary that the pacer's parts share. Each part takes a
// Request and a Moment, gives a Verdict, and learns from a Reply.
package rule

import (
	"time"

	"github.com/linkharbor/linkharbor/internal/wire"
)

// Moment is all that a rule may know of time.
type Moment struct {
	Now   time.Time
	Date  time.Time // the earliest that the server's clock can show
	Sends uint64    // requests sent so far; the next one's serial is one more
}

// Request describes one attempt that wants to be sent.
type Request struct {
	Cost           int
	Urgent, NoWait bool
	Retry, Yields  bool // a retry goes first, unless it yields
	WasThrottled   bool // an earlier attempt got a 429
}

// Result says how a request ended.
type Result int

// The results that the rules tell apart.
const (
	Failed    Result = iota // it may have been counted
	Uncounted               // it never arrived, or its failure is free
	Served
	Throttled // a 429
	Exhausted // the daily quota is spent
)

// Reply is what came of a request. All but Result may be zero.
type Reply struct {
	Result               Result
	Sent, Received, Date time.Time
	Figures              wire.Figures
	Settled              bool          // the server has finished with it
	Wait                 time.Duration // how long the server said to stay away
	Err                  error         // shown to calls refused because of this reply
}

// Cause names the rule that holds a request back.
type Cause string

// The causes. Their text is public, through the root package's WaitCause.
const (
	None       Cause = ""
	Probe      Cause = "probe"
	InFlight   Cause = "in_flight"
	Hold       Cause = "rate_limited"
	Empty      Cause = "budget_empty"
	Others     Cause = "other_users"
	Brake      Cause = "brake"
	DailyBrake Cause = "daily_brake"
	Fleet      Cause = "shared_budget"

	// These only ever refuse.
	DailySpent Cause = "the daily quota is spent"
	FreeSpent  Cause = "the call could spend credits"
	InDoubt    Cause = "the call could spend credits, if requests that got no figures were charged"
	NoFigures  Cause = "the server sends no daily quota figures to keep to"
)

// Verdict is a rule's answer. The zero Verdict lets the request go.
type Verdict struct {
	Cause   Cause
	Until   time.Time     // zero: until a reply comes
	Firm    bool          // no reply can end the wait sooner
	PerUnit time.Duration // how much later each unit of cost that is queued ahead makes it
	Final   bool          // refuse the call
	Ask     bool          // the fleet's store must be asked
	Err     error         // the reply that led to it, if any
}

// ForBudget tells a wait for budget from a wait for a reply.
func (v Verdict) ForBudget() bool { return v.Cause != Probe && !v.Until.IsZero() }

// Counter is what the pacer's other parts need to know of a per-minute counter.
type Counter struct {
	Limit, Reserve, Lowest int // Limit is 0 until a reply gives it
	Unmetered, OpensJob    bool
	HoldUntil, Time        time.Time // Time is on the clock whose whole minutes are the windows
}
