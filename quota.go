package linkharbor

import (
	"cmp"
	"errors"
	"log/slog"
	"time"

	"github.com/linkharbor/linkharbor/internal/wire"
)

// QuotaSnapshot is a copy of quota figures. Unknown is never shown as zero: a
// part is nil unless its figures were sent, or follow from those that were.
type QuotaSnapshot struct {
	ObservedAt time.Time   `json:"observed_at,omitzero"`
	Rate       *RateLimit  `json:"rate,omitempty"`
	Daily      *DailyQuota `json:"daily,omitempty"`
	Credits    *Credits    `json:"credits,omitempty"`
	KeyIPs     *KeyIPs     `json:"key_ips,omitempty"`
}

// RateLimit is one bucket's budget for the minute.
type RateLimit struct {
	Bucket    string    `json:"bucket"`
	Limit     int       `json:"limit"`
	Remaining int       `json:"remaining"`
	ResetAt   time.Time `json:"reset_at,omitzero"` // an estimate, on the local clock
}

// DailyQuota is the free quota for the day.
type DailyQuota struct {
	Limit         int       `json:"limit"`
	Used          int       `json:"used"`
	FreeRemaining int       `json:"free_remaining"`
	NetworkUsed   *int      `json:"network_used,omitempty"` // by the surrounding network, which shares the quota
	ResetAt       time.Time `json:"reset_at,omitzero"`      // as sent; zero if not
}

// KeyIPs counts the addresses that used the key lately. Going over blocks the key.
type KeyIPs struct {
	Used  int `json:"used"`
	Limit int `json:"limit"`
}

// Credits is a prepaid balance, as an exact decimal. In JSON it is a string.
type Credits struct {
	amount wire.Decimal
}

// ParseCredits reads an amount such as "4.20".
func ParseCredits(text string) (Credits, error) {
	amount := wire.ParseDecimal(text)
	if amount == "" {
		return Credits{}, errors.New("linkharbor: credits must be a decimal such as 4.20")
	}
	return Credits{amount}, nil
}

// String returns the amount as it was written.
func (c Credits) String() string { return string(cmp.Or(c.amount, "0")) }

// Cmp returns -1, 0 or 1 as c is less than, equal to or more than other.
func (c Credits) Cmp(other Credits) int { return c.amount.Cmp(other.amount) }

// MarshalText implements encoding.TextMarshaler.
func (c Credits) MarshalText() ([]byte, error) { return []byte(c.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (c *Credits) UnmarshalText(text []byte) (err error) {
	*c, err = ParseCredits(string(text))
	return err
}

// LogValue lists the known figures, flat.
func (s QuotaSnapshot) LogValue() slog.Value {
	var attrs []slog.Attr
	if r := s.Rate; r != nil {
		attrs = append(attrs, slog.String("bucket", r.Bucket), slog.Int("remaining", r.Remaining), slog.Int("limit", r.Limit))
	}
	if d := s.Daily; d != nil {
		attrs = append(attrs, slog.Int("free_remaining", d.FreeRemaining), slog.Int("daily_limit", d.Limit))
		if d.NetworkUsed != nil {
			attrs = append(attrs, slog.Int("network_used", *d.NetworkUsed))
		}
		if !d.ResetAt.IsZero() {
			attrs = append(attrs, slog.Time("daily_reset", d.ResetAt))
		}
	}
	if s.Credits != nil {
		attrs = append(attrs, slog.String("credits", s.Credits.String()))
	}
	if k := s.KeyIPs; k != nil {
		attrs = append(attrs, slog.Int("ips_used", k.Used), slog.Int("ips_limit", k.Limit))
	}
	return slog.GroupValue(attrs...)
}

func (s QuotaSnapshot) known() bool {
	return s.Rate != nil || s.Daily != nil || s.Credits != nil || s.KeyIPs != nil
}

func newSnapshot(f wire.Figures, observedAt, resetAt time.Time) QuotaSnapshot {
	s := QuotaSnapshot{ObservedAt: observedAt}
	if r := f.Rate; r.Limit > 0 {
		s.Rate = &RateLimit{Bucket: r.Bucket, Limit: r.Limit, Remaining: r.Remaining, ResetAt: resetAt}
	}
	if d := f.Daily; d.Limit.Known && d.Used.Known && d.Free.Known {
		s.Daily = &DailyQuota{Limit: d.Limit.N, Used: d.Used.N, FreeRemaining: d.Free.N, ResetAt: d.Reset}
		if d.Network.Known {
			used := d.Network.N
			s.Daily.NetworkUsed = &used
		}
	}
	if f.Credits != "" {
		s.Credits = &Credits{f.Credits}
	}
	if f.IPsUsed.Known && f.IPsLimit.Known {
		s.KeyIPs = &KeyIPs{Used: f.IPsUsed.N, Limit: f.IPsLimit.N}
	}
	return s
}
