package linkharbor

import (
	"context"
	"time"

	"github.com/linkharbor/linkharbor/internal/pacer/rule"
)

// Hooks report what calls do, each with the call's context. Any may be nil. They
// run concurrently and hold up their own call, but no other: none runs while the
// call holds budget. So the end of a wait for budget, or for an outage to end,
// is told after the request.
type Hooks struct {
	Attempt   func(context.Context, Attempt) // after each request
	WaitStart func(context.Context, Wait)
	WaitEnd   func(context.Context, Wait)
	Exchange  func(context.Context, Exchange) // on a goroutine of its own; calls wait 100 ms for it at most, and a panic is dropped
	Alert     func(context.Context, Alert)    // as for [Client.OnAlert]
}

// Attempt describes one request.
type Attempt struct {
	Method     string
	URL        string // without the query
	Number     int    // from 1
	Start      time.Time
	Duration   time.Duration
	StatusCode int // 0 if no reply came
	Err        error
	Quota      QuotaSnapshot // the figures on this reply
}

// Wait describes a pause in a call.
type Wait struct {
	Cause   WaitCause // as it was when the wait began
	Start   time.Time
	Planned time.Duration // 0 if unknown; calls ahead in the queue add to it
	Waited  time.Duration // set for WaitEnd
	Err     error         // the context's error, if that ended the wait
}

// WaitCause says why a call waits. Later releases may add causes.
type WaitCause string

// The causes of a [Wait].
const (
	WaitToken        WaitCause = "token"                    // for an exchange
	WaitBackoff      WaitCause = "backoff"                  // after a 5xx or a network failure
	WaitOutage       WaitCause = "outage"                   // for the service to come back
	WaitRateLimited            = WaitCause(rule.Hold)       // after a 429
	WaitProbe                  = WaitCause(rule.Probe)      // for the reply that shows the budget
	WaitInFlight               = WaitCause(rule.InFlight)   // for other calls of this client
	WaitBudgetEmpty            = WaitCause(rule.Empty)      // for the next minute
	WaitBrake                  = WaitCause(rule.Brake)      // Remaining is low
	WaitOtherUsers             = WaitCause(rule.Others)     // taking turns with other programs
	WaitDailyBrake             = WaitCause(rule.DailyBrake) // the daily quota is low, or being spread
	WaitSharedBudget           = WaitCause(rule.Fleet)      // for a turn in the fleet
)

// Exchange describes one request for a token.
type Exchange struct {
	Start      time.Time
	Duration   time.Duration
	Background bool // an early refresh, which no call was waiting for
	Err        error
}

// WithHooks adds hooks to any that were given before.
func WithHooks(h Hooks) Option {
	return option(true, "", func(s *settings) { s.hooks = append(s.hooks, h) })
}

type hookList []Hooks

// pause is a wait whose end the hooks have yet to hear of. The zero pause is none.
type pause struct {
	hooks hookList
	wait  Wait
}

func (hooks hookList) begin(ctx context.Context, cause WaitCause, planned time.Duration) pause {
	w := Wait{Cause: cause, Start: time.Now(), Planned: planned}
	for _, h := range hooks {
		if h.WaitStart != nil {
			h.WaitStart(ctx, w)
		}
	}
	return pause{hooks, w}
}

// stop notes that the wait is over, and runs no hook.
func (p *pause) stop(ctx context.Context) {
	if p.hooks != nil {
		p.wait.Waited, p.wait.Err = time.Since(p.wait.Start), ctx.Err()
	}
}

func (p *pause) report(ctx context.Context) {
	hooks := p.hooks
	p.hooks = nil
	for _, h := range hooks {
		if h.WaitEnd != nil {
			h.WaitEnd(ctx, p.wait)
		}
	}
}

func (p *pause) end(ctx context.Context) {
	p.stop(ctx)
	p.report(ctx)
}
