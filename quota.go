package linkharbor

import (
	"errors"
	"log/slog"
	"time"

	"github.com/linkharbor/linkharbor/internal/call"
	"github.com/linkharbor/linkharbor/internal/wire"
)

// QuotaSnapshot is a copy of the quota figures that the server sends in its headers.
//
// A figure that is not known is never shown as zero. Each part is nil unless its figures were sent,
// or follow from those that were. LinkHarbor is known to send only those of Rate.
type QuotaSnapshot struct {
	// ObservedAt is when the latest of the figures came, on the local clock.
	ObservedAt time.Time `json:"observed_at,omitzero"`

	// Rate is the budget for the minute.
	Rate *RateLimit `json:"rate,omitempty"`

	// Daily is the free quota for the day.
	Daily *DailyQuota `json:"daily,omitempty"`

	// Credits is the prepaid balance, from X-Credits-Remaining.
	Credits *Credits `json:"credits,omitempty"`

	// KeyIPs counts the addresses that have used the key.
	KeyIPs *KeyIPs `json:"key_ips,omitempty"`
}

// RateLimit is one bucket's budget for the minute, from the X-RateLimit headers.
type RateLimit struct {
	// Bucket names the counter that these figures are of, such as "user". It is empty if the reply
	// named none.
	Bucket string `json:"bucket"`

	// Limit is how many requests the bucket allows in a minute.
	Limit int `json:"limit"`

	// Remaining is how many of them are left.
	Remaining int `json:"remaining"`

	// ResetAt is when the minute ends, on the local clock. The server does not send it, so it is the
	// client's estimate. It is zero if the client has none.
	ResetAt time.Time `json:"reset_at,omitzero"`
}

// Quota returns the best figures that the client knows, and sends nothing. It reports false until
// a reply has had figures. Rate is that of the "user" bucket. A reply that arrives late does not
// raise what is shown as left.
//
// Once the minute of Rate or the day of Daily has ended, that part shows its whole limit as left,
// with a zero ResetAt: nothing is known to have been spent since. ObservedAt tells how old the
// figures are.
func (c *Client) Quota() (QuotaSnapshot, bool) {
	snapshot := newSnapshot(c.chain.Reading())
	return snapshot, snapshot.hasReading()
}

// OnQuota calls fn with the figures of each reply that has any, until stop is called. That includes
// replies that are errors, but not those of the token exchange. A nil fn is ignored.
//
// fn runs before the call that got the reply returns, and on that call's goroutine unless the call
// has [MaxAge]. So it may run concurrently with itself. It may use the client, and may call stop.
func (c *Client) OnQuota(fn func(QuotaSnapshot)) (stop func()) {
	if fn == nil {
		return func() {}
	}

	return c.chain.OnReading(func(reading call.Reading) {
		// A snapshot holds pointers, so each subscriber gets one of its own.
		snapshot := newSnapshot(reading)
		if snapshot.hasReading() {
			fn(snapshot)
		}
	})
}

// newSnapshot returns the public form of a reading.
func newSnapshot(reading call.Reading) QuotaSnapshot {
	snapshot := QuotaSnapshot{
		ObservedAt: reading.ObservedAt,
		Rate:       newRateLimit(reading.Rate, reading.ResetAt),
		Daily:      newDailyQuota(reading.Daily),
	}

	if reading.Credits != "" {
		snapshot.Credits = &Credits{amount: reading.Credits}
	}
	if reading.IPsUsed.Known && reading.IPsLimit.Known {
		snapshot.KeyIPs = &KeyIPs{Used: reading.IPsUsed.N, Limit: reading.IPsLimit.N}
	}
	return snapshot
}

// newRateLimit returns nil if the minute's figures are not known.
func newRateLimit(rate wire.Rate, resetAt time.Time) *RateLimit {
	if rate.Limit <= 0 {
		return nil
	}

	return &RateLimit{
		Bucket:    rate.Bucket,
		Limit:     rate.Limit,
		Remaining: rate.Remaining,
		ResetAt:   resetAt,
	}
}

// hasReading reports whether any part of s is known.
func (s QuotaSnapshot) hasReading() bool {
	return s.Rate != nil || s.Daily != nil || s.Credits != nil || s.KeyIPs != nil
}

// LogValue implements [slog.LogValuer]. It gives the figures that are known as one flat group.
func (s QuotaSnapshot) LogValue() slog.Value {
	var attrs []slog.Attr

	if s.Rate != nil {
		attrs = append(attrs,
			slog.String("bucket", s.Rate.Bucket),
			slog.Int("remaining", s.Rate.Remaining),
			slog.Int("limit", s.Rate.Limit),
		)
	}

	if s.Daily != nil {
		attrs = append(attrs,
			slog.Int("free_remaining", s.Daily.FreeRemaining),
			slog.Int("daily_limit", s.Daily.Limit),
		)
		if s.Daily.NetworkUsed != nil {
			attrs = append(attrs, slog.Int("network_used", *s.Daily.NetworkUsed))
		}
		if !s.Daily.ResetAt.IsZero() {
			attrs = append(attrs, slog.Time("daily_reset", s.Daily.ResetAt))
		}
	}

	if s.Credits != nil {
		attrs = append(attrs, slog.String("credits", s.Credits.String()))
	}

	if s.KeyIPs != nil {
		attrs = append(attrs,
			slog.Int("ips_used", s.KeyIPs.Used),
			slog.Int("ips_limit", s.KeyIPs.Limit),
		)
	}

	return slog.GroupValue(attrs...)
}

// WithMaxInFlight limits how many requests are under way at once. Further calls wait, but an [Urgent] one may
// go beyond the limit once a reply has shown the budget. The default is 16, and n must be above 0.
func WithMaxInFlight(n int) Option {
	return Option{apply: func(s *settings) error {
		if n <= 0 {
			return errors.New("linkharbor: WithMaxInFlight needs a count above 0")
		}

		s.chain.RateLimit.MaxInFlight = n
		return nil
	}}
}

// WithBrakeThreshold has the client slow down once less than this share of the minute's limit is
// left. The default is 0.5, and share must be from 0 to 1.
//
// With 0 the client never slows down, which is safe only if it is the workspace's sole user.
func WithBrakeThreshold(share float64) Option {
	return Option{apply: func(s *settings) error {
		inRange := share >= 0 && share <= 1 // false for NaN too
		if !inRange {
			return errors.New("linkharbor: WithBrakeThreshold needs a share from 0 to 1")
		}

		s.chain.RateLimit.Minute.Brake = share
		return nil
	}}
}

// WithReserve leaves a share of each minute's limit, such as 0.1, to [Urgent] calls and to other
// programs. The default is 0, and share must be at least 0 and below 1.
func WithReserve(share float64) Option {
	return Option{apply: func(s *settings) error {
		inRange := share >= 0 && share < 1 // false for NaN too
		if !inRange {
			return errors.New("linkharbor: WithReserve needs a share from 0 to below 1")
		}

		s.chain.RateLimit.Minute.Reserve = share
		return nil
	}}
}

// Urgent puts a call ahead of those that are waiting, and exempts it from slowing down. It may use
// what [WithReserve] leaves, and is sent even during an outage.
//
// The call still waits for a token, while the minute's budget is empty, and for as long as the
// server has ordered.
func Urgent() CallOption {
	return CallOption{apply: func(req *request) error {
		req.Urgent = true
		return nil
	}}
}

// NoWait makes a call fail at once where it would wait for budget, or after a 429. The error
// matches [ErrRateLimited], and [RetryAt] says when to come back. Where the call would wait for an
// outage to end, it fails with [ErrUnavailable].
//
// The call still waits for a token, for replies that are under way, and before it is repeated
// after a 5xx or a network failure.
func NoWait() CallOption {
	return CallOption{apply: func(req *request) error {
		req.NoWait = true
		return nil
	}}
}
