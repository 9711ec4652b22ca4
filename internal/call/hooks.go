package call

import (
	"context"
	"time"

	"github.com/linkharbor/linkharbor/internal/alert"
	"github.com/linkharbor/linkharbor/internal/ratelimit/rule"
)

// Hooks is the root package's Hooks, whose documentation explains the fields here and in the events below.
// Any of its functions may be nil.
type Hooks struct {
	Attempt   func(context.Context, AttemptEvent)
	WaitStart func(context.Context, WaitEvent)
	WaitEnd   func(context.Context, WaitEvent)
	Exchange  func(context.Context, ExchangeEvent)
	Alert     func(context.Context, alert.Change)
}

// hookList holds all of a client's Hooks, in the order in which they were given.
type hookList []Hooks

// AttemptEvent describes a request that was sent.
type AttemptEvent struct {
	Method   string
	URL      string
	Check    bool
	Number   int
	Start    time.Time
	Duration time.Duration
	Status   int
	Err      error
	Reading  Reading
}

// WaitEvent describes a wait.
type WaitEvent struct {
	Cause   rule.Cause
	Start   time.Time
	Planned time.Duration
	Waited  time.Duration
	Err     error
}

// These are the causes of the waits outside the rate limiter. Package rule has the others.
const (
	CauseToken   rule.Cause = "token"
	CauseBackoff rule.Cause = "backoff"
	CauseOutage  rule.Cause = "outage"
)

// ExchangeEvent describes a token exchange.
type ExchangeEvent struct {
	Method     string
	URL        string
	Start      time.Time
	Duration   time.Duration
	StatusCode int
	Background bool
	Err        error
}
