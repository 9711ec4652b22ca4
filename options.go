package linkharbor

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/linkharbor/linkharbor/internal/retry"
	"github.com/linkharbor/linkharbor/internal/roundtrip"
	"github.com/linkharbor/linkharbor/internal/secret"
	"github.com/linkharbor/linkharbor/internal/token"
	"github.com/linkharbor/linkharbor/internal/wire"
)

// Option configures a client. [NewClient] and [NewIngestClient] apply their options in order,
// and return an error for the first one that is invalid. The zero Option is invalid.
//
// A client has one kind of credential. To give more than one of [WithAPIKey], [WithCredentials],
// [WithBearerToken] and [WithIngest] is an error.
type Option struct {
	apply func(*settings) error
}

// newSettings returns the default settings, as changed by opts.
func newSettings(opts []Option) (*settings, error) {
	s := defaultSettings()
	for _, opt := range opts {
		if opt.apply == nil {
			return nil, errors.New("linkharbor: a zero Option was given")
		}
		if err := opt.apply(s); err != nil {
			return nil, err
		}
	}
	return s, nil
}

// credentialOption returns an Option that runs set, unless another kind of credential has been
// given. name is the option's name, for that error.
func credentialOption(name string, set func(*settings) error) Option {
	return Option{apply: func(s *settings) error {
		hasOtherKind := s.credentialOption != "" && s.credentialOption != name
		if hasOtherKind {
			return fmt.Errorf("linkharbor: %s and %s are two kinds of credential; give one", s.credentialOption, name)
		}

		s.credentialOption = name
		return set(s)
	}}
}

// WithAPIKey sets the key that the client exchanges for tokens. By default the key comes from
// the environment variables LH_KEY_ID and LH_KEY_SECRET.
//
// Spaces around the values are dropped. A value that is inside quotes or holds a control
// character is an error. So is an empty one, which never falls back to the environment.
func WithAPIKey(id, secret string) Option {
	return credentialOption("WithAPIKey", func(s *settings) error {
		credentials, err := token.Fixed("the key id", id, "the key secret", secret)
		if err != nil {
			return err
		}

		s.credentials = credentials
		return nil
	})
}

// WithCredentials has the client ask fn for the API key whenever it needs a new token, so that
// keys can rotate without a restart. fn must not be nil.
//
// fn runs on a goroutine of the client's, and has as long as one attempt. If it fails, panics or
// takes longer, the calls that are waiting for the token fail with an error that says so.
func WithCredentials(fn func(context.Context) (id, secret string, err error)) Option {
	return credentialOption("WithCredentials", func(s *settings) error {
		if fn == nil {
			return errors.New("linkharbor: WithCredentials needs a function")
		}

		s.credentials = fn
		return nil
	})
}

// WithBearerToken has the client send a fixed key in place of a token. There is then no exchange,
// and a 401 is not repeated.
//
// It needs [WithBaseURL] or LH_BASE_URL, so that the key goes only to its own service. A key that
// is empty, is inside quotes or holds a control character is an error.
func WithBearerToken(key string) Option {
	return credentialOption("WithBearerToken", func(s *settings) error {
		cleanKey, err := secret.Clean("the bearer token", key)
		if err != nil {
			return err
		}

		s.bearer = cleanKey
		return nil
	})
}

// WithBaseURL sets where the API is. The default is the environment variable LH_BASE_URL, or else
// the service's own address, https://dock.at-harbor.com.
//
// The URL may have a path, but no user, query or fragment, and it must not be empty. It must be
// https, unless its host is loopback or [WithInsecureHTTP] is given.
func WithBaseURL(url string) Option {
	url = strings.TrimSpace(url)

	return Option{apply: func(s *settings) error {
		if url == "" {
			return errors.New("linkharbor: the base URL is empty")
		}

		s.baseURL = url
		return nil
	}}
}

// WithInsecureHTTP allows plain http to any host, although the secret then travels in the clear.
// By default plain http is allowed only to loopback.
func WithInsecureHTTP() Option {
	return Option{apply: func(s *settings) error {
		s.allowHTTP = true
		return nil
	}}
}

// WithHTTPClient has the client send through the Transport and Jar of hc, which must not be nil
// and is never changed. Redirects are not followed, whatever its CheckRedirect says.
//
// The Timeout of hc applies to each attempt, and does not cover the waits before it. If it is 0,
// an attempt has 30 s.
//
// By default a client has its own copy of [http.DefaultTransport], tuned for many calls to one
// host. docs/outages.md says what to set on yours to match it.
func WithHTTPClient(hc *http.Client) Option {
	return Option{apply: func(s *settings) error {
		if hc == nil {
			return errors.New("linkharbor: WithHTTPClient needs a client")
		}

		// To net/http, a nil Transport means http.DefaultTransport. To the send stage, it
		// would mean the client's own pool.
		copied := *hc
		if copied.Transport == nil {
			copied.Transport = roundtrip.Shared{}
		}

		s.httpClient = &copied
		return nil
	}}
}

// WithUserAgent sets the User-Agent header. The default is "linkharbor-go". An agent that is
// empty or holds a control character is an error.
func WithUserAgent(agent string) Option {
	agent = strings.TrimSpace(agent)

	return Option{apply: func(s *settings) error {
		if agent == "" || wire.HasControl(agent) {
			return errors.New("linkharbor: the user agent is empty or holds a control character")
		}

		s.userAgent = agent
		return nil
	}}
}

// WithMaxReplyBytes limits the size of a reply's body, after decompression. A success that is
// larger fails its call, and is not repeated. The default is 32 MiB, and n must be above 0.
func WithMaxReplyBytes(n int64) Option {
	return Option{apply: func(s *settings) error {
		if n <= 0 {
			return errors.New("linkharbor: WithMaxReplyBytes needs a size above 0")
		}

		s.maxReplyBytes = n
		return nil
	}}
}

// WithRetries sets how many times a call is repeated after a 5xx or a network failure, and the
// wait before the first repeat. The defaults are 5 and 500 ms. The wait doubles each time, up to
// a minute, and the client waits a random time between half and all of it.
//
// With n = 0, calls do not wait out an outage either. n must not be negative, and firstWait must
// be above 0 unless n is 0.
func WithRetries(n int, firstWait time.Duration) Option {
	return Option{apply: func(s *settings) error {
		lacksWait := n > 0 && firstWait <= 0
		if n < 0 || lacksWait {
			return errors.New("linkharbor: WithRetries needs a count of 0 or more, and a wait above 0")
		}

		s.retry.Limits[retry.Transient] = n
		if firstWait > 0 {
			s.retry.FirstWait = firstWait
		}
		return nil
	}}
}

// WithRateLimitRetries sets how many times a call is repeated after a 429. defaultWait is the
// wait after a 429 that names none, and jitter is the most random time that is added to a wait.
// The defaults are 3, 5 s and 2 s, and no value may be negative.
//
// The wait after a 429 is never less than a second. A call that has no repeats left fails with
// [ErrRateLimited].
func WithRateLimitRetries(n int, defaultWait, jitter time.Duration) Option {
	return Option{apply: func(s *settings) error {
		if n < 0 || defaultWait < 0 || jitter < 0 {
			return errors.New("linkharbor: WithRateLimitRetries takes no negative value")
		}

		s.retry.Limits[retry.Throttled] = n
		s.retry.DefaultWait = min(defaultWait, wire.MaxWait)
		s.retry.Jitter = min(jitter, wire.MaxWait)
		return nil
	}}
}

// WithAuthRetries sets how many times a call is repeated with a new token after a 401. A call
// that has no repeats left fails with [ErrUnauthorized]. The default is 1, and n must not be
// negative.
func WithAuthRetries(n int) Option {
	return Option{apply: func(s *settings) error {
		if n < 0 {
			return errors.New("linkharbor: WithAuthRetries takes no negative count")
		}

		s.retry.Limits[retry.Unauthorized] = n
		return nil
	}}
}

// WithRepeatedWrites treats every call as [Idempotent], so a write may take effect twice.
// By default a POST or PATCH that may have taken effect is not repeated, and fails with
// [ErrOutcomeUnknown].
func WithRepeatedWrites() Option {
	return Option{apply: func(s *settings) error {
		s.retry.RepeatWrites = true
		return nil
	}}
}

// WithMaxWait sets the longest wait that the server may order. A call that is told to wait longer
// fails at once, and [RetryAt] says when to come back.
//
// It is also the longest that a call waits, in all, for an outage to end. After that the call
// fails with [ErrUnavailable]. The default is 2 minutes, and d must not be negative.
func WithMaxWait(d time.Duration) Option {
	return Option{apply: func(s *settings) error {
		if d < 0 {
			return errors.New("linkharbor: WithMaxWait takes no negative time")
		}

		s.retry.MaxWait = d
		return nil
	}}
}

// WithMaxInFlight limits how many requests are under way at once. Further calls wait, but an
// [Urgent] one may go beyond the limit once a reply has shown the budget. The default is 16, and n must be above 0.
func WithMaxInFlight(n int) Option {
	return Option{apply: func(s *settings) error {
		if n <= 0 {
			return errors.New("linkharbor: WithMaxInFlight needs a count above 0")
		}

		s.pacer.MaxInFlight = n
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

		s.pacer.Minute.Brake = share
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

		s.pacer.Minute.Reserve = share
		return nil
	}}
}

// WithDailySpread spreads what is left of the daily quota evenly over the time until it resets.
// By default the client slows down only over the last tenth of the quota.
//
// It has no effect unless the server sends the daily figures and their reset time. Nor does it
// while credits would pay for further calls, unless [WithFreeQuotaOnly] is given too.
func WithDailySpread() Option {
	return Option{apply: func(s *settings) error {
		s.pacer.Daily.Spread = true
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

		s.pacer.Daily.FreeOnly = true
		s.pacer.Daily.FreeMargin = margin
		return nil
	}}
}
