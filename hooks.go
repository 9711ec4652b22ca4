package linkharbor

import (
	"context"
	"time"

	"github.com/linkharbor/linkharbor/internal/call"
	"github.com/linkharbor/linkharbor/internal/ratelimit/rule"
)

// Hooks are functions that are told what a client's calls do, for logs, metrics and traces. Give
// them to [WithHooks]. Any of them may be nil. Each gets a context with the values of the call's.
//
// The hooks of different calls run concurrently. A hook holds up only its own call, and those
// that share its GET through [MaxAge], because none runs while its call holds budget. For that reason,
// the end of a wait for budget is reported only after the request that followed the wait.
type Hooks struct {
	// Attempt is called after each request, whether or not it got a reply. It is called for a GET that the
	// client sends by itself too (see Check in [Attempt]), but not for a token exchange.
	Attempt func(context.Context, Attempt)

	// WaitStart is called when a call begins to wait.
	WaitStart func(context.Context, Wait)

	// WaitEnd is called once for each WaitStart, after that wait has ended.
	WaitEnd func(context.Context, Wait)

	// Exchange is called after each request for a token, on a goroutine of its own. The calls
	// that need the token wait at most 100 ms for each. If it panics, the panic is dropped.
	Exchange func(context.Context, Exchange)

	// Alert is called when a condition begins or clears, as for [Client.OnAlert].
	Alert func(context.Context, Alert)
}

// WithHooks adds hooks to a client, which has none by default. It may be given several times, and
// the hooks then run in that order.
func WithHooks(h Hooks) Option {
	return Option{apply: func(s *settings) error {
		s.chain.Hooks = append(s.chain.Hooks, h.internal())
		return nil
	}}
}

// internal returns h in the terms of the chain.
func (h Hooks) internal() call.Hooks {
	return call.Hooks{
		Attempt:   converted(h.Attempt, newAttempt),
		WaitStart: converted(h.WaitStart, newWait),
		WaitEnd:   converted(h.WaitEnd, newWait),
		Exchange:  converted(h.Exchange, func(event call.ExchangeEvent) Exchange { return Exchange(event) }),
		Alert:     converted(h.Alert, newAlert),
	}
}

// converted returns a function that gives hook the public form of an event. It returns nil if hook is nil.
func converted[Internal, Public any](
	hook func(context.Context, Public), convert func(Internal) Public,
) func(context.Context, Internal) {
	if hook == nil {
		return nil
	}
	return func(ctx context.Context, event Internal) { hook(ctx, convert(event)) }
}

// Attempt describes one request of a call, for [Hooks].
type Attempt struct {
	// Method is the HTTP method.
	Method string

	// URL is the request's URL, without its query.
	URL string

	// Check says that this is not the call's own request. It is a GET that the client sent by itself,
	// as a health check in an outage, or to read the daily quota.
	Check bool

	// Number counts the requests of the call. The first is 1.
	Number int

	// Start is when the request was sent, after any wait.
	Start time.Time

	// Duration is the time from Start until the reply's headers came, or the request failed.
	Duration time.Duration

	// StatusCode is the reply's HTTP status. It is 0 if no reply came.
	StatusCode int

	// Err is why the attempt failed, and is nil for a success. The call may yet be repeated.
	Err error

	// Quota holds the figures on this reply.
	Quota QuotaSnapshot
}

func newAttempt(event call.AttemptEvent) Attempt {
	return Attempt{
		Method:     event.Method,
		URL:        event.URL,
		Check:      event.Check,
		Number:     event.Number,
		Start:      event.Start,
		Duration:   event.Duration,
		StatusCode: event.Status,
		Err:        event.Err,
		Quota:      newSnapshot(event.Reading),
	}
}

// Wait describes a time in which a call waits, for [Hooks].
type Wait struct {
	// Cause is why the call had to wait when the wait began. If a wait for budget goes on for another
	// cause, and for a second or more, it ends and a new one begins.
	Cause WaitCause

	// Start is when the wait began.
	Start time.Time

	// Planned is how long the wait was expected to last, or 0 if that was not known. Calls that are
	// ahead in the queue can make the wait longer.
	Planned time.Duration

	// Waited is how long the wait lasted. It is set only for WaitEnd.
	Waited time.Duration

	// Err is the context's error, if that ended the wait, or context.DeadlineExceeded if too little
	// time was left for the request. It is set only for WaitEnd.
	Err error
}

func newWait(event call.WaitEvent) Wait {
	return Wait{Cause: WaitCause(event.Cause), Start: event.Start, Planned: event.Planned, Waited: event.Waited, Err: event.Err}
}

// WaitCause says why a call waits. Later releases may add causes.
type WaitCause string

// These are the causes of a [Wait].
const (
	// WaitToken is a wait for a token exchange, or for the time when a failed one may be repeated.
	WaitToken = WaitCause(call.CauseToken)

	// WaitBackoff is the wait before a call is repeated after a 5xx or a network failure.
	WaitBackoff = WaitCause(call.CauseBackoff)

	// WaitOutage is a wait for the service to come back.
	WaitOutage = WaitCause(call.CauseOutage)

	// WaitRateLimited is the wait after a 429, which this call or another one got.
	WaitRateLimited = WaitCause(rule.Hold)

	// WaitProbe is a wait for the reply to a probe. That is the first request after a rest or in a
	// minute, which is sent alone to learn how much budget there is. With [WithFreeQuotaOnly], it
	// is also a wait for the replies that show whether the daily quota has room.
	WaitProbe = WaitCause(rule.Probe)

	// WaitInFlight is a wait for other calls of this client. See [WithMaxInFlight].
	WaitInFlight = WaitCause(rule.InFlight)

	// WaitBudgetEmpty is a wait for the next minute, because this one's budget is spent.
	WaitBudgetEmpty = WaitCause(rule.Empty)

	// WaitBrake slows the client down because little is left of the minute's budget. See
	// [WithBrakeThreshold].
	WaitBrake = WaitCause(rule.Brake)

	// WaitOtherUsers leaves budget to other programs that use the same workspace.
	WaitOtherUsers = WaitCause(rule.Others)

	// WaitDailyBrake slows the client down because little or nothing is left of the daily quota, or
	// because of [WithDailySpread].
	WaitDailyBrake = WaitCause(rule.DailyBrake)

	// WaitSharedBudget is a wait for a turn from the [SharedBudget].
	WaitSharedBudget = WaitCause(rule.Fleet)
)

// Exchange describes one request that trades the API key for a token, for [Hooks].
type Exchange struct {
	// Method is the HTTP method.
	Method string

	// URL is the request's URL.
	URL string

	// Start is when the request was sent.
	Start time.Time

	// Duration is how long the exchange took.
	Duration time.Duration

	// StatusCode is the reply's HTTP status. It is 0 if no reply came.
	StatusCode int

	// Background says that the exchange was an early renewal, begun while the old token was
	// still in use.
	Background bool

	// Err is why the exchange brought no token, and is nil if it brought one.
	Err error
}
