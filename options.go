package linkharbor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"reflect"
	"strings"
	"time"

	"github.com/linkharbor/linkharbor/internal/pacer"
	"github.com/linkharbor/linkharbor/internal/pacer/minute"
	"github.com/linkharbor/linkharbor/internal/retry"
	"github.com/linkharbor/linkharbor/internal/roundtrip"
	"github.com/linkharbor/linkharbor/internal/secret"
	"github.com/linkharbor/linkharbor/internal/serverclock"
	"github.com/linkharbor/linkharbor/internal/token"
	"github.com/linkharbor/linkharbor/internal/wire"
)

// Option configures a client. [NewClient] reports an invalid one.
type Option struct {
	apply func(*settings) error
}

type settings struct {
	credentialOption string // the name of the option that gave them
	credentials      token.Credentials
	bearer           string
	ingestURL        string
	signingKey       string
	tokenStore       TokenStore

	baseURL    string
	allowHTTP  bool
	httpClient *http.Client
	userAgent  string
	maxReply   int64

	clock      *serverclock.Clock
	retry      retry.Policy
	pacer      pacer.Config
	hooks      []Hooks
	logger     *slog.Logger
	thresholds AlertThresholds
}

func newSettings(opts []Option) (*settings, error) {
	s := &settings{
		httpClient: new(http.Client),
		userAgent:  "linkharbor-go",
		maxReply:   32 << 20,
		retry:      retry.Default(),
		clock:      new(serverclock.Clock),
		pacer:      pacer.Config{MaxInFlight: 16, Minute: minute.Config{Brake: 0.5}},
		logger:     slog.New(slog.DiscardHandler),
		thresholds: DefaultAlertThresholds(),
	}
	for _, opt := range opts {
		if opt.apply == nil {
			return nil, errors.New("linkharbor: a zero Option was given")
		}
		if err := opt.apply(s); err != nil {
			return nil, err
		}
	}
	s.pacer.MaxHold = s.retry.MaxWait
	return s, nil
}

// timeout is the time limit of an attempt.
func (s *settings) timeout() time.Duration {
	return cmp.Or(max(s.httpClient.Timeout, 0), 30*time.Second)
}

// isNil also sees a nil pointer inside an interface.
func isNil[T any](value T) bool {
	v := reflect.ValueOf(value)
	return !v.IsValid() || v.Kind() == reflect.Pointer && v.IsNil()
}

// option returns an Option that fails with problem unless it is valid.
func option(valid bool, problem string, set func(*settings)) Option {
	return Option{func(s *settings) error {
		if !valid {
			return errors.New("linkharbor: " + problem)
		}
		set(s)
		return nil
	}}
}

func credentialOption(name string, set func(*settings) error) Option {
	return Option{func(s *settings) error {
		if s.credentialOption != "" && s.credentialOption != name {
			return fmt.Errorf("linkharbor: %s and %s are two kinds of credential; give one", s.credentialOption, name)
		}
		s.credentialOption = name
		return set(s)
	}}
}

// WithAPIKey sets the key to exchange for tokens. The default is LH_KEY_ID and
// LH_KEY_SECRET; empty values fail, and never fall back to those.
func WithAPIKey(id, secret string) Option {
	return credentialOption("WithAPIKey", func(s *settings) (err error) {
		s.credentials, err = token.Fixed("the key id", id, "the key secret", secret)
		return err
	})
}

// WithCredentials asks fn for the key whenever a token is needed, so that keys
// rotate without a restart.
func WithCredentials(fn func(context.Context) (id, secret string, err error)) Option {
	return credentialOption("WithCredentials", func(s *settings) error {
		if fn == nil {
			return errors.New("linkharbor: WithCredentials needs a function")
		}
		s.credentials = fn
		return nil
	})
}

// WithBearerToken sends a fixed key in place of a token. Its 401 is final. It
// needs a base URL.
func WithBearerToken(key string) Option {
	return credentialOption("WithBearerToken", func(s *settings) (err error) {
		s.bearer, err = secret.Clean("the bearer token", key)
		return err
	})
}

// WithBaseURL sets where the API is. The default is LH_BASE_URL, or else the
// service's own address.
func WithBaseURL(url string) Option {
	url = strings.TrimSpace(url)
	return option(url != "", "the base URL is empty", func(s *settings) { s.baseURL = url })
}

// WithInsecureHTTP allows plain http to a host other than loopback, although the
// secret then travels in the clear.
func WithInsecureHTTP() Option {
	return option(true, "", func(s *settings) { s.allowHTTP = true })
}

// WithHTTPClient sends through hc, which is never changed. Its Timeout applies to
// each attempt (30 s if 0) and never covers a wait. Redirects are not followed.
// Without this option a client has a pool of its own; docs/outages.md says what to set
// on yours to match it.
func WithHTTPClient(hc *http.Client) Option {
	return option(hc != nil, "WithHTTPClient needs a client", func(s *settings) {
		own := *hc
		if own.Transport == nil {
			own.Transport = roundtrip.Shared{}
		}
		s.httpClient = &own
	})
}

// WithUserAgent replaces the User-Agent header.
func WithUserAgent(agent string) Option {
	agent = strings.TrimSpace(agent)
	return option(agent != "" && !wire.HasControl(agent), "the user agent is empty or holds a control character",
		func(s *settings) { s.userAgent = agent })
}

// WithMaxReplyBytes caps a reply's size after decompression. The default is 32 MiB.
func WithMaxReplyBytes(n int64) Option {
	return option(n > 0, "WithMaxReplyBytes needs a size above 0", func(s *settings) { s.maxReply = n })
}

// WithRetries sets how often a 5xx or a network failure is repeated, and the first
// wait, which then doubles. The defaults are 5 and 500 ms. With 0, calls do not wait
// out an outage either.
func WithRetries(n int, firstWait time.Duration) Option {
	return option(n == 0 || n > 0 && firstWait > 0, "WithRetries needs a count of 0 or more, and a wait above 0",
		func(s *settings) {
			s.retry.Limits[retry.Transient] = n
			if firstWait > 0 {
				s.retry.FirstWait = firstWait
			}
		})
}

// WithRateLimitRetries sets how often a 429 is repeated, the wait when it names
// none, and the most random time added. The defaults are 3, 5 s and 2 s.
func WithRateLimitRetries(n int, defaultWait, jitter time.Duration) Option {
	return option(n >= 0 && defaultWait >= 0 && jitter >= 0, "WithRateLimitRetries takes no negative value",
		func(s *settings) {
			s.retry.Limits[retry.Throttled] = n
			s.retry.DefaultWait, s.retry.Jitter = min(defaultWait, wire.MaxWait), min(jitter, wire.MaxWait)
		})
}

// WithAuthRetries sets how often a 401 is repeated with a new token. The default is 1.
func WithAuthRetries(n int) Option {
	return option(n >= 0, "WithAuthRetries takes no negative count", func(s *settings) { s.retry.Limits[retry.Unauthorized] = n })
}

// WithRepeatedWrites treats every call as [Idempotent]. A write may then happen twice.
func WithRepeatedWrites() Option {
	return option(true, "", func(s *settings) { s.retry.RepeatWrites = true })
}

// WithMaxWait sets the longest wait that the server may order; a call that is told
// to wait longer fails at once. It also bounds a call's waits for an outage, in all.
// The default is 2 minutes.
func WithMaxWait(d time.Duration) Option {
	return option(d >= 0, "WithMaxWait takes no negative time", func(s *settings) { s.retry.MaxWait = d })
}

// WithMaxInFlight caps the requests under way at once. The default is 16.
func WithMaxInFlight(n int) Option {
	return option(n > 0, "WithMaxInFlight needs a count above 0", func(s *settings) { s.pacer.MaxInFlight = n })
}

// WithBrakeThreshold sets the share of the minute's limit below which the client
// slows down. The default is 0.5. With 0 it never does, which is safe only for a
// workspace's sole user.
func WithBrakeThreshold(share float64) Option {
	return option(share >= 0 && share <= 1, "WithBrakeThreshold needs a share from 0 to 1", func(s *settings) { s.pacer.Minute.Brake = share })
}

// WithReserve leaves a share of each minute's limit, such as 0.1, to [Urgent]
// calls and other programs. The default is none.
func WithReserve(share float64) Option {
	return option(share >= 0 && share < 1, "WithReserve needs a share from 0 to below 1", func(s *settings) { s.pacer.Minute.Reserve = share })
}

// WithDailySpread spreads what is left of the daily quota evenly until its reset,
// in place of slowing down over the last tenth.
func WithDailySpread() Option {
	return option(true, "", func(s *settings) { s.pacer.Daily.Spread = true })
}

// WithFreeQuotaOnly refuses, with [ErrQuotaExhausted], any call that would leave
// less than margin of the free daily quota, and every call once the server has
// shown that it sends no daily figures. A request whose reply is lost counts as
// charged; where that would refuse a call with a [Cost], one ListPages request finds out.
// It cannot vouch for calls before the client's first figures, nor for what others on
// the same network spend between two replies: that is what the margin is for.
func WithFreeQuotaOnly(margin int) Option {
	return option(margin >= 0 && margin <= maxCost, "WithFreeQuotaOnly needs a margin from 0 to 1,000,000",
		func(s *settings) { s.pacer.Daily.FreeOnly, s.pacer.Daily.FreeMargin = true, margin })
}
