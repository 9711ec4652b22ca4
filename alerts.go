package linkharbor

import (
	"context"
	"errors"

	"github.com/linkharbor/linkharbor/internal/alert"
	"github.com/linkharbor/linkharbor/internal/call"
)

// Alert says that a condition has begun or cleared. See [Client.OnAlert].
type Alert struct {
	// Kind names the condition.
	Kind AlertKind

	// Active is true when the condition begins, and false when it clears.
	Active bool

	// Quota holds the best figures that the client knew at that moment.
	Quota QuotaSnapshot

	// Err is the failure behind an [AlertSharedBudgetDown], [AlertOutage], [AlertKeyRefused] or
	// [AlertKeyLocked] that begins. It is nil in every other alert.
	Err error
}

// OnAlert calls fn once when a condition begins and once when it clears, until stop is called.
// [AlertKind] lists the conditions. They are judged after each attempt, and a header that is
// absent from a reply raises nothing and clears nothing. A nil fn is ignored.
//
// fn gets one alert at a time, in order, and holds up the call that delivers it. It may use the
// client, and may call stop.
func (c *Client) OnAlert(fn func(Alert)) (stop func()) {
	if fn == nil {
		return func() {}
	}

	return c.chain.OnAlert(func(_ context.Context, change alert.Change) { fn(newAlert(change)) })
}

// AlertKind names the condition of an [Alert]. Later releases may add kinds.
type AlertKind string

// These are the conditions that raise an [Alert]. [AlertThresholds] says what counts as low.
const (
	// AlertMinuteLow means that little is left of the minute's budget.
	AlertMinuteLow = AlertKind(alert.MinuteLow)

	// AlertDailyLow means that little is left of the free daily quota.
	AlertDailyLow = AlertKind(alert.DailyLow)

	// AlertSpendingCredits means that the free daily quota is gone, and credits pay for calls.
	AlertSpendingCredits = AlertKind(alert.SpendingCredits)

	// AlertCreditsLow means that the balance of credits is low. It is not raised for an account
	// that has never been seen to have any.
	AlertCreditsLow = AlertKind(alert.CreditsLow)

	// AlertIPSlotsFull means that as many IP addresses have used the key as may. One more would
	// block the key.
	AlertIPSlotsFull = AlertKind(alert.IPSlotsFull)

	// AlertNetworkAhead means that others on the same network are using up the daily quota.
	AlertNetworkAhead = AlertKind(alert.NetworkAhead)

	// AlertSharedBudgetDown means that the [SharedBudget] is failing. The client paces itself
	// until it works again.
	AlertSharedBudgetDown = AlertKind(alert.SharedBudgetDown)

	// AlertOutage means that the service or one of its endpoints is down, and calls wait for it to come back.
	AlertOutage = AlertKind(alert.Outage)

	// AlertKeyRefused means that the service refuses the key itself, or the ingest secret. It clears
	// when a request gets through. A 401 to a token that the key has just got does not raise it.
	AlertKeyRefused = AlertKind(alert.KeyRefused)

	// AlertKeyLocked means that failed token exchanges have locked this IP address for a while. They
	// may have been those of other keys, so this key may well be good. [RetryAt] of the alert's Err
	// says when the lock ends.
	AlertKeyLocked = AlertKind(alert.KeyLocked)
)

// AlertThresholds says when the conditions of alerts begin. A field that is 0 does not get its
// default, so start from [DefaultAlertThresholds].
type AlertThresholds struct {
	// MinuteLow raises [AlertMinuteLow] when this share of the minute's limit is left, or less.
	// The default is 0.1.
	MinuteLow float64

	// DailyLow raises [AlertDailyLow] when this share of the daily limit is left, or less.
	// The default is 0.2.
	DailyLow float64

	// NetworkAhead raises [AlertNetworkAhead] when others on the network have used more than this
	// share of the daily limit. The alert clears at half of that. The default is 0.2.
	NetworkAhead float64

	// CreditsLow raises [AlertCreditsLow] when the balance is below this amount. The default is 1.00.
	CreditsLow Credits
}

// DefaultAlertThresholds returns the thresholds that a client has without [WithAlertThresholds].
func DefaultAlertThresholds() AlertThresholds {
	return AlertThresholds{
		MinuteLow:    0.1,
		DailyLow:     0.2,
		NetworkAhead: 0.2,
		CreditsLow:   Credits{amount: "1.00"},
	}
}

// WithAlertThresholds replaces all the thresholds of alerts. The default is
// [DefaultAlertThresholds]. Each share must be from 0 to 1.
func WithAlertThresholds(t AlertThresholds) Option {
	return Option{apply: func(s *settings) error {
		for _, share := range []float64{t.MinuteLow, t.DailyLow, t.NetworkAhead} {
			inRange := share >= 0 && share <= 1 // false for NaN too
			if !inRange {
				return errors.New("linkharbor: WithAlertThresholds needs shares from 0 to 1")
			}
		}

		s.chain.Thresholds = t.internal()
		return nil
	}}
}

func (t AlertThresholds) internal() alert.Thresholds {
	return alert.Thresholds{
		MinuteLow:    t.MinuteLow,
		DailyLow:     t.DailyLow,
		NetworkAhead: t.NetworkAhead,
		CreditsLow:   t.CreditsLow.amount,
	}
}

func newAlert(change alert.Change) Alert {
	state := change.State
	a := Alert{
		Kind:   AlertKind(change.Kind),
		Active: change.Active,
		Quota:  newSnapshot(call.Reading{QuotaHeaders: state.QuotaHeaders, ObservedAt: state.ObservedAt, ResetAt: state.ResetAt}),
	}

	switch change.Kind {
	case alert.SharedBudgetDown:
		a.Err = state.SharingErr
	case alert.Outage:
		a.Err = state.OutageErr
	case alert.KeyRefused:
		a.Err = state.RefusalErr
	case alert.KeyLocked:
		a.Err = state.LockErr
	}
	return a
}
