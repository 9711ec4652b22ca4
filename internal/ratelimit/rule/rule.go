// Package rule holds the types that the rate limiter's rules have in common. Each rule takes a Request and a
// Moment, gives a Verdict, and learns from a Reply. None of them reads a clock.
package rule

import (
	"time"

	"github.com/linkharbor/linkharbor/internal/wire"
)

// Moment is all that a rule may know of time.
type Moment struct {
	Now  time.Time
	Date time.Time // the earliest that the server's clock can show now

	// Sends counts the requests sent so far. Requests are numbered from 1 as they are sent, and that number
	// is a request's serial. Comparing a serial with Sends shows which came first, even where times would
	// tie.
	Sends uint64
}

// Request describes one attempt that wants to be sent.
type Request struct {
	Cost   int // units of the daily quota
	Urgent bool
	Light  bool // it is from a program of the proxy that makes few calls

	// Unpaced says that the request goes through the linkharbor proxy, which keeps to the per-minute limit
	// itself.
	Unpaced bool

	Retry        bool // the call has queued before, so it goes ahead of new calls
	Yields       bool // it is a retry, but another call should go first
	WasThrottled bool // an earlier attempt got a 429
}

// Result says how a request ended.
type Result int

// The results that the rules tell apart.
const (
	Failed    Result = iota // it failed, and may have been counted
	Uncounted               // it never arrived, or the service does not count its failure
	Served                  // it got a 2xx
	Throttled               // it got a 429
	Exhausted               // the daily quota is spent
)

// Reply is what came of a request. All but Result may be zero.
type Reply struct {
	Result       Result
	Sent         time.Time
	Received     time.Time
	Date         time.Time // the Date header
	QuotaHeaders wire.QuotaHeaders

	Settled bool          // the server has finished with the request
	Timeout time.Duration // how long the request was allowed to take
	Wait    time.Duration // how long the server said to stay away
	Err     error         // what calls are told if they are refused because of this reply
}

// Cause names the rule that holds a request back.
type Cause string

// The causes of a wait. Their text is public, through the root package's WaitCause.
const (
	None       Cause = ""
	Probe      Cause = "probe"         // for the replies that show the budget
	InFlight   Cause = "in_flight"     // for a free slot
	Hold       Cause = "rate_limited"  // a 429 has ordered it
	Empty      Cause = "budget_empty"  // for the next minute
	Others     Cause = "other_users"   // what is left is held back for other programs
	Brake      Cause = "brake"         // little is left of the minute's limit
	DailyBrake Cause = "daily_brake"   // little is left of the daily quota, or it is being spread
	Fleet      Cause = "shared_budget" // for a slot from the fleet's store
)

// The causes of a refusal. Their text is part of the error.
const (
	DailySpent     Cause = "the daily quota is spent"
	FreeSpent      Cause = "the call could spend credits"
	NeedsRecount   Cause = "the call could spend credits, if requests that got no figures were charged"
	NoQuotaHeaders Cause = "the server sends no daily quota figures to keep to"
)

// Verdict is a rule's answer. The zero Verdict lets the request go.
//
// A verdict that makes a request wait names its cause and the time at which it ends. A
// reply may end it sooner, but no rule waits for a reply alone, since one can take
// minutes. Only two waits have no Until, as they have time limits of their own: for a
// free slot, and for the answer of the fleet's store.
type Verdict struct {
	Cause Cause
	Until time.Time
	Firm  bool // no reply can end the wait sooner

	// PerUnit is how much longer the wait gets for each unit of cost that is queued ahead.
	PerUnit time.Duration

	Final bool  // the call is refused, and does not wait
	Ask   bool  // the fleet's store must be asked
	Err   error // the reply that led to the verdict, if any
}

// Waits reports whether the request may not go now.
func (v Verdict) Waits() bool { return v.Cause != None }

// ForBudget reports whether v is a wait for budget, and not a brief one for a reply or a free slot.
func (v Verdict) ForBudget() bool { return v.Cause != Probe && !v.Until.IsZero() }

// Counter is what the rest of the rate limiter needs to know of a per-minute counter.
type Counter struct {
	Limit   int // 0 until a reply gives it
	Reserve int // the requests that only urgent calls may spend
	Lowest  int // the lowest Remaining of this minute

	Unmetered  bool      // the server sends no quota headers
	OpensBurst bool      // the next request is the first after an idle time, and goes alone to read the counter
	HoldUntil  time.Time // the end of the latest 429's wait
	Time       time.Time // now, on the clock whose whole minutes are the counter's windows
}
