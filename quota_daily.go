package linkharbor

import (
	"errors"
	"fmt"
	"time"

	"github.com/linkharbor/linkharbor/internal/wire"
)

// maxCost is the most units of the daily quota that one call may say it uses.
const maxCost = 1_000_000

// DailyQuota is the free quota for the day, from the X-Quota headers. It counts units, of which most
// requests use one; see [Cost].
//
// LinkHarbor is not known to send these headers, so most programs can ignore all that is about them.
// They come from a second service's documentation. Where a server does send them, the client slows
// down over the last tenth of the quota, unless credits would pay for further calls. Once the quota is
// spent, calls fail unsent with [ErrQuotaExhausted], but one a minute goes, since credits may have been
// bought. See also [WithDailySpread] and [WithFreeQuotaOnly].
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

// newDailyQuota returns nil unless all three of the day's main headers are known.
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

// WithDailySpread spreads what is left of the daily quota evenly over the time until it resets.
// By default the client slows down only over the last tenth of the quota.
//
// It has no effect unless the server sends the daily figures and their reset time. Nor does it
// while credits would pay for further calls, unless [WithFreeQuotaOnly] is given too.
func WithDailySpread() Option {
	return Option{apply: func(s *settings) error {
		s.chain.RateLimit.Daily.Spread = true
		return nil
	}}
}

// WithFreeQuotaOnly keeps the client from spending credits. A call that would leave less than
// margin units of the free daily quota fails unsent, with [ErrQuotaExhausted]. So does every call
// once the server has shown that it sends no daily figures. By default the client goes on for as
// long as the server serves it. margin must be from 0 to 1,000,000.
//
// A request whose reply is lost counts as charged. If only that stands in the way of a call with
// a [Cost], the client first makes one request for the page list, to read the true figures.
//
// The client cannot vouch for calls before its first figures. Nor can it see what others on the
// same network spend between two replies, which is what the margin is for.
func WithFreeQuotaOnly(margin int) Option {
	return Option{apply: func(s *settings) error {
		if margin < 0 || margin > maxCost {
			return errors.New("linkharbor: WithFreeQuotaOnly needs a margin from 0 to 1,000,000")
		}

		s.chain.RateLimit.Daily.FreeOnly = true
		s.chain.RateLimit.Daily.FreeMargin = margin
		return nil
	}}
}

// Cost says how many units of the daily quota a call uses, for a batch that uses several.
// The default is 1, and units must be from 1 to 1,000,000.
func Cost(units int) CallOption {
	return CallOption{apply: func(req *request) error {
		if units < 1 || units > maxCost {
			return fmt.Errorf("linkharbor: Cost needs 1 to 1,000,000 units, not %d", units)
		}

		req.Cost = units
		return nil
	}}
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
