package linkharbor

import (
	"errors"
	"log/slog"
	"time"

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

// DailyQuota is the free quota for the day, from the X-Quota headers. It counts units, of which most
// requests use one; see [Cost].
type DailyQuota struct {
	// Limit is the size of the day's quota.
	Limit int `json:"limit"`

	// Used is how much of it this key has used.
	Used int `json:"used"`

	// FreeRemaining is how much of it is left by this key's own use. Less is really left if
	// NetworkUsed is above Used.
	FreeRemaining int `json:"free_remaining"`

	// NetworkUsed is how much the surrounding network has used, which draws on the same quota. It is
	// nil if the server did not send it.
	NetworkUsed *int `json:"network_used,omitempty"`

	// ResetAt is when the quota resets, on the server's clock. It is zero if the server did not send it.
	ResetAt time.Time `json:"reset_at,omitzero"`
}

// KeyIPs counts the IP addresses that have used the key lately, from the X-Key-IPs headers.
type KeyIPs struct {
	// Used is how many addresses have used the key.
	Used int `json:"used"`

	// Limit is how many may. One more blocks the key, even if it has quota left.
	Limit int `json:"limit"`
}

// newSnapshot returns the public form of figures. observedAt is when they came, and resetAt is when
// their minute ends.
func newSnapshot(figures wire.Figures, observedAt, resetAt time.Time) QuotaSnapshot {
	snapshot := QuotaSnapshot{
		ObservedAt: observedAt,
		Rate:       newRateLimit(figures.Rate, resetAt),
		Daily:      newDailyQuota(figures.Daily),
	}

	if figures.Credits != "" {
		snapshot.Credits = &Credits{amount: figures.Credits}
	}
	if figures.IPsUsed.Known && figures.IPsLimit.Known {
		snapshot.KeyIPs = &KeyIPs{Used: figures.IPsUsed.N, Limit: figures.IPsLimit.N}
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

// newDailyQuota returns nil unless all three of the day's main figures are known.
func newDailyQuota(daily wire.Daily) *DailyQuota {
	isKnown := daily.Limit.Known && daily.Used.Known && daily.Free.Known
	if !isKnown {
		return nil
	}

	quota := &DailyQuota{
		Limit:         daily.Limit.N,
		Used:          daily.Used.N,
		FreeRemaining: daily.Free.N,
		ResetAt:       daily.Reset,
	}
	if daily.Network.Known {
		networkUsed := daily.Network.N
		quota.NetworkUsed = &networkUsed
	}
	return quota
}

// hasFigures reports whether any part of s is known.
func (s QuotaSnapshot) hasFigures() bool {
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

// Credits is a prepaid balance, which pays for calls once the free daily quota is gone. It is an
// exact decimal, and in JSON it is a string. The zero value is 0.
//
// Compare amounts with [Credits.Cmp]. To ==, 1.0 and 1.00 differ.
type Credits struct {
	amount wire.Decimal
}

// ParseCredits reads an amount such as "4.20", "0" or "-1.5", and ignores spaces around it. It returns
// an error for anything else, such as an exponent or a currency sign.
func ParseCredits(text string) (Credits, error) {
	amount := wire.ParseDecimal(text)
	if amount == "" {
		return Credits{}, errors.New("linkharbor: credits must be a decimal such as 4.20")
	}
	return Credits{amount: amount}, nil
}

// String returns the amount as it was written. For the zero value it returns "0".
func (c Credits) String() string {
	if c.amount == "" {
		return "0"
	}
	return string(c.amount)
}

// Cmp returns -1 if c is less than other, 0 if they are equal, and 1 if c is more.
func (c Credits) Cmp(other Credits) int {
	return c.amount.Cmp(other.amount)
}

// MarshalText implements [encoding.TextMarshaler]. It gives the text of String, and never fails.
func (c Credits) MarshalText() ([]byte, error) {
	return []byte(c.String()), nil
}

// UnmarshalText implements [encoding.TextUnmarshaler]. It reads text as [ParseCredits] does. If that
// fails, it sets c to 0 and returns the error.
func (c *Credits) UnmarshalText(text []byte) error {
	parsed, err := ParseCredits(string(text))
	*c = parsed
	return err
}
