package linkharbor

import (
	"cmp"
	"context"
	"time"

	"github.com/linkharbor/linkharbor/internal/alert"
	"github.com/linkharbor/linkharbor/internal/outage"
	"github.com/linkharbor/linkharbor/internal/pacer"
	"github.com/linkharbor/linkharbor/internal/subscribers"
	"github.com/linkharbor/linkharbor/internal/wire"
)

// audience is everyone who listens to a client's attempts.
type audience struct {
	hooks      hookList
	quota      subscribers.List[func(QuotaSnapshot)]
	alerts     subscribers.List[*alert.Watch]
	thresholds alert.Thresholds
}

func newAudience(hooks hookList, t AlertThresholds) *audience {
	a := &audience{hooks: hooks, thresholds: alert.Thresholds{MinuteLow: t.MinuteLow, DailyLow: t.DailyLow, NetworkAhead: t.NetworkAhead, CreditsLow: t.CreditsLow.amount}}
	for _, h := range hooks {
		if h.Alert != nil {
			a.alerts.Add(newAlertWatch(h.Alert))
		}
	}
	return a
}

// observeStage tells the audience about each attempt. It is above the admit stage, so
// that nothing is held while their functions run.
type observeStage struct {
	next     stage
	audience *audience
	pacer    *pacer.Pacer
	gate     *outage.Gate
}

func (s *observeStage) do(ctx context.Context, req *request) result {
	res := s.next.do(ctx, req)
	var figures wire.Figures
	if res.Sent {
		figures = res.reply.Figures
		s.tellOfAttempt(ctx, req, &res)
	}
	for _, sub := range s.audience.alerts.All() { // a failed exchange can begin an outage too
		sub.Value.Check(ctx, figures, s.state, s.audience.thresholds, sub.Stopped.Load)
	}
	return res
}

func (s *observeStage) tellOfAttempt(ctx context.Context, req *request, res *result) {
	r := res.reply
	for _, h := range s.audience.hooks {
		if h.Attempt != nil {
			h.Attempt(ctx, Attempt{
				Method: req.http.Method, URL: req.http.URL.Scheme + "://" + req.http.URL.Host + req.http.URL.EscapedPath(),
				Number: req.attempt.number, Start: r.Sent, Duration: cmp.Or(r.Received, time.Now()).Sub(r.Sent),
				StatusCode: r.Status, Err: res.err, Quota: res.snapshot(),
			})
		}
	}
	for _, sub := range s.audience.quota.All() {
		if snapshot := res.snapshot(); snapshot.known() && !sub.Stopped.Load() {
			sub.Value(snapshot)
		}
	}
}

func (s *observeStage) state() alert.State {
	state := alert.State{Known: s.pacer.Known()}
	if down := s.gate.Down(); down != nil {
		state.OutageErr = down.Last
	}
	return state
}
