package call

import (
	"context"
	"time"

	"github.com/linkharbor/linkharbor/internal/alert"
	"github.com/linkharbor/linkharbor/internal/pacer/rule"
)

// Listener is the root package's Hooks, whose documentation explains the fields here and in the
// notes below. Any of its functions may be nil.
type Listener struct {
	Attempt   func(context.Context, AttemptNote)
	WaitStart func(context.Context, WaitNote)
	WaitEnd   func(context.Context, WaitNote)
	Exchange  func(context.Context, ExchangeNote)
	Alert     func(context.Context, alert.Change)
}

// listeners holds all of a client's, in the order in which they were given.
type listeners []Listener

// AttemptNote describes a request that was sent.
type AttemptNote struct {
	Method   string
	URL      string
	Check    bool
	Number   int
	Start    time.Time
	Duration time.Duration
	Status   int
	Err      error
	Figures  Figures
}

// WaitNote describes a wait.
type WaitNote struct {
	Cause   rule.Cause
	Start   time.Time
	Planned time.Duration
	Waited  time.Duration
	Err     error
}

// These are the causes of the waits outside the pacer. Package rule has the others.
const (
	CauseToken   rule.Cause = "token"
	CauseBackoff rule.Cause = "backoff"
	CauseOutage  rule.Cause = "outage"
)

// ExchangeNote describes a token exchange.
type ExchangeNote struct {
	Method     string
	URL        string
	Start      time.Time
	Duration   time.Duration
	StatusCode int
	Background bool
	Err        error
}
