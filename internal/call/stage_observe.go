package call

import (
	"context"
	"time"

	"github.com/linkharbor/linkharbor/internal/alert"
	"github.com/linkharbor/linkharbor/internal/breaker"
	"github.com/linkharbor/linkharbor/internal/ratelimit"
	"github.com/linkharbor/linkharbor/internal/wire"
)

// observeStage tells hooks and subscribers about each attempt. It is above the admit stage, so that the call
// has given back the rate limiter's permit by the time their functions run. A slow one then holds up no other
// call.
type observeStage struct {
	next        stage
	subscribers *subscribers
	limiter     *ratelimit.Limiter
	breakers    *breaker.Set
	activity    *activity

	// hasFixedKey says that requests carry the key itself, and not a token that it was exchanged for.
	hasFixedKey bool
}

func (s *observeStage) do(ctx context.Context, at *attempt) result {
	res := s.next.do(ctx, at)

	// The attempt is not over. A GET of the client's own goes first, and is observed as an attempt by itself.
	if res.wantsCheck != nil {
		return res
	}

	s.activity.setup.record(&res, s.hasFixedKey)

	var headers wire.QuotaHeaders
	if res.Sent {
		headers = res.reply.QuotaHeaders
		s.runAttemptHooks(ctx, at, &res)
		s.tellQuotaSubscribers(&res)
	}

	// Alerts are judged even if nothing was sent, because a failed token exchange can begin an outage.
	s.updateAlerts(ctx, headers)
	return res
}

func (s *observeStage) runAttemptHooks(ctx context.Context, at *attempt, res *result) {
	for _, h := range s.subscribers.hooks {
		if h.Attempt != nil {
			h.Attempt(ctx, describeAttempt(at, res))
		}
	}
}

// describeAttempt returns what the hooks are told of a request that was sent.
func describeAttempt(at *attempt, res *result) AttemptEvent {
	// The query is left out, because it may hold secrets.
	target := &at.out.URL
	urlWithoutQuery := target.Scheme + "://" + target.Host + target.EscapedPath()

	end := res.reply.Received
	if end.IsZero() {
		end = time.Now() // No reply came.
	}

	return AttemptEvent{
		Method:   at.out.Method,
		URL:      urlWithoutQuery,
		Check:    at.check != nil,
		Number:   at.number,
		Start:    res.reply.Sent,
		Duration: end.Sub(res.reply.Sent),
		Status:   res.reply.Status,
		Err:      res.err,
		Reading:  res.reading(),
	}
}

func (s *observeStage) tellQuotaSubscribers(res *result) {
	for _, sub := range s.subscribers.quota.all() {
		if !sub.stopped.Load() {
			sub.value(res.reading())
		}
	}
}

// updateAlerts tells each subscriber of the conditions that have begun or cleared since it last heard.
// onReply holds the quota headers of the attempt's reply.
func (s *observeStage) updateAlerts(ctx context.Context, onReply wire.QuotaHeaders) {
	for _, sub := range s.subscribers.alerts.all() {
		sub.value.Check(ctx, onReply, s.alertState, s.subscribers.thresholds, sub.stopped.Load)
	}
}

// alertState returns what the client knows at this moment, for alerts to be judged by.
func (s *observeStage) alertState() alert.State {
	state := alert.State{Known: s.limiter.Known()}
	if down := s.breakers.Trouble(); down != nil {
		state.OutageErr = down.Last
	}

	errs := s.activity.setup.currentErrors()
	state.RefusalErr = errs.refusal
	state.LockErr = errs.lock
	return state
}
