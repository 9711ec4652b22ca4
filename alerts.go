package linkharbor

import (
	"context"
	"sync"

	"github.com/linkharbor/linkharbor/internal/pacer"
	"github.com/linkharbor/linkharbor/internal/wire"
)

// AlertKind names a condition. Later releases may add kinds.
type AlertKind string

// The conditions that raise an [Alert].
const (
	AlertMinuteLow        AlertKind = "minute_low"         // little is left of the minute's budget
	AlertDailyLow         AlertKind = "daily_low"          // little is left of the free daily quota
	AlertSpendingCredits  AlertKind = "spending_credits"   // the free quota is gone, and credits pay
	AlertCreditsLow       AlertKind = "credits_low"        // never raised for an account seen only at zero
	AlertIPSlotsFull      AlertKind = "ip_slots_full"      // one more address would block the key
	AlertNetworkAhead     AlertKind = "network_ahead"      // others on the network use the quota
	AlertSharedBudgetDown AlertKind = "shared_budget_down" // the client paces itself meanwhile
)

// Alert says that a condition began or cleared.
type Alert struct {
	Kind   AlertKind
	Active bool          // true when it begins, false when it clears
	Quota  QuotaSnapshot // the best known figures
	Err    error         // why the shared budget is down
}

// AlertThresholds says when conditions begin. Start from [DefaultAlertThresholds].
type AlertThresholds struct {
	MinuteLow    float64 // at this share of the limit left, or less
	DailyLow     float64 // at this share of the daily limit left, or less
	NetworkAhead float64 // when others used over this share of the daily limit
	CreditsLow   Credits // below this balance
}

// DefaultAlertThresholds returns 0.1, 0.2, 0.2 and 1.00, in the fields' order.
func DefaultAlertThresholds() AlertThresholds {
	return AlertThresholds{MinuteLow: 0.1, DailyLow: 0.2, NetworkAhead: 0.2, CreditsLow: Credits{"1.00"}}
}

// WithAlertThresholds replaces all the thresholds.
func WithAlertThresholds(t AlertThresholds) Option {
	valid := min(t.MinuteLow, t.DailyLow, t.NetworkAhead) >= 0 && max(t.MinuteLow, t.DailyLow, t.NetworkAhead) <= 1
	return option(valid, "WithAlertThresholds needs shares from 0 to 1", func(s *settings) { s.thresholds = t })
}

// OnAlert calls fn once when a condition begins and once when it clears, judged
// after each reply. A header that is absent raises nothing and clears nothing.
// fn runs on a calling goroutine, one alert at a time and in order. It may use the
// client, and may call stop.
func (c *Client) OnAlert(fn func(Alert)) (stop func()) {
	if fn == nil {
		return func() {}
	}
	return c.pipeline.alertSubs.Add(&alertWatch{deliver: func(_ context.Context, a Alert) { fn(a) }})
}

// alertWatch is what one subscriber has been told.
type alertWatch struct {
	deliver func(context.Context, Alert)

	mu         sync.Mutex
	active     map[AlertKind]bool
	hadCredits bool
	pending    []Alert
	delivering bool
}

func (p *pipeline) checkAlerts(ctx context.Context, onReply wire.Figures) {
	for _, sub := range p.alertSubs.All() {
		w := sub.Value
		w.mu.Lock()
		// Reading the figures under the lock keeps alerts in their order.
		w.judge(onReply, p.pacer.Known(), p.thresholds)
		mine := len(w.pending) > 0 && !w.delivering
		w.delivering = w.delivering || mine
		w.mu.Unlock()
		if mine {
			w.drain(ctx, sub.Stopped.Load)
		}
	}
}

// judge looks at the conditions whose headers were on the reply, but goes by the
// best known figures, so that a late reply changes nothing.
func (w *alertWatch) judge(onReply wire.Figures, known pacer.Known, t AlertThresholds) {
	set := func(kind AlertKind, active bool) {
		if w.active[kind] == active {
			return
		}
		if w.active == nil {
			w.active = map[AlertKind]bool{}
		}
		w.active[kind] = active
		alert := Alert{Kind: kind, Active: active, Quota: newSnapshot(known.Figures, known.ObservedAt, known.ResetAt)}
		if kind == AlertSharedBudgetDown {
			alert.Err = known.SharingErr
		}
		w.pending = append(w.pending, alert)
	}
	f := known.Figures
	daily, room := f.Daily, f.Daily.Room()
	hasRoom := onReply.Daily.Room().Known && room.Known
	if onReply.Rate.Limit > 0 && f.Rate.Limit > 0 {
		set(AlertMinuteLow, float64(f.Rate.Remaining) <= t.MinuteLow*float64(f.Rate.Limit))
	}
	if hasRoom && daily.Limit.Known {
		set(AlertDailyLow, float64(room.N) <= t.DailyLow*float64(daily.Limit.N))
	}
	if hasRoom && f.Credits != "" {
		set(AlertSpendingCredits, room.N == 0 && f.Credits.Positive())
	}
	if w.hadCredits = w.hadCredits || f.Credits.Positive(); onReply.Credits != "" && w.hadCredits {
		set(AlertCreditsLow, f.Credits.Cmp(t.CreditsLow.amount) < 0)
	}
	if onReply.IPsUsed.Known && f.IPsLimit.N > 0 {
		set(AlertIPSlotsFull, f.IPsUsed.N >= f.IPsLimit.N)
	}
	if onReply.Daily.Network.Known && daily.Network.Known && daily.Used.Known {
		lead, threshold := float64(daily.Network.N-daily.Used.N), t.NetworkAhead*float64(daily.Limit.N)
		if w.active[AlertNetworkAhead] {
			threshold /= 2 // the two counters need not move in step
		}
		set(AlertNetworkAhead, lead > threshold)
	}
	set(AlertSharedBudgetDown, known.SharingErr != nil)
}

// drain delivers until nothing is pending. Other goroutines leave their alerts to it.
func (w *alertWatch) drain(ctx context.Context, stopped func() bool) {
	w.mu.Lock()
	defer func() {
		w.delivering = false
		w.mu.Unlock()
	}()
	for len(w.pending) > 0 && !stopped() {
		alert := w.pending[0]
		w.pending = w.pending[1:]
		func() {
			w.mu.Unlock()
			defer w.mu.Lock() // also on a panic
			w.deliver(ctx, alert)
		}()
	}
}
