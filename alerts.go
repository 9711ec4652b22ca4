package linkharbor

import (
	"context"

	"github.com/linkharbor/linkharbor/internal/alert"
)

// AlertKind names a condition. Later releases may add kinds.
type AlertKind string

// The conditions that raise an [Alert].
const (
	AlertMinuteLow        = AlertKind(alert.MinuteLow)        // little is left of the minute's budget
	AlertDailyLow         = AlertKind(alert.DailyLow)         // little is left of the free daily quota
	AlertSpendingCredits  = AlertKind(alert.SpendingCredits)  // the free quota is gone, and credits pay
	AlertCreditsLow       = AlertKind(alert.CreditsLow)       // never raised for an account seen only at zero
	AlertIPSlotsFull      = AlertKind(alert.IPSlotsFull)      // one more address would block the key
	AlertNetworkAhead     = AlertKind(alert.NetworkAhead)     // others on the network use the quota
	AlertSharedBudgetDown = AlertKind(alert.SharedBudgetDown) // the client paces itself meanwhile
	AlertOutage           = AlertKind(alert.Outage)           // the service is down, and calls wait for it
)

// Alert says that a condition began or cleared.
type Alert struct {
	Kind   AlertKind
	Active bool          // true when it begins, false when it clears
	Quota  QuotaSnapshot // the best known figures
	Err    error         // why the shared budget or the service is down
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

// newAlertWatch returns the state of one subscriber.
func newAlertWatch(deliver func(context.Context, Alert)) *alert.Watch {
	return &alert.Watch{Deliver: func(ctx context.Context, c alert.Change) {
		a := Alert{Kind: AlertKind(c.Kind), Active: c.Active, Quota: newSnapshot(c.State.Figures, c.State.ObservedAt, c.State.ResetAt)}
		switch c.Kind {
		case alert.SharedBudgetDown:
			a.Err = c.State.SharingErr
		case alert.Outage:
			a.Err = c.State.OutageErr
		}
		deliver(ctx, a)
	}}
}
