package linkharbor

import (
	"errors"
	"log/slog"
	"net/http"
	"reflect"
	"strings"
	"time"

	"github.com/linkharbor/linkharbor/internal/call"
	"github.com/linkharbor/linkharbor/internal/ratelimit"
	"github.com/linkharbor/linkharbor/internal/ratelimit/minute"
	"github.com/linkharbor/linkharbor/internal/retry"
	"github.com/linkharbor/linkharbor/internal/roundtrip"
	"github.com/linkharbor/linkharbor/internal/token"
	"github.com/linkharbor/linkharbor/internal/wire"
)

const (
	defaultUserAgent      = "linkharbor-go"
	defaultMaxReplyBytes  = 32 << 20
	defaultMaxInFlight    = 16
	defaultBrakeThreshold = 0.5
	defaultAttemptTimeout = 30 * time.Second
)

// Option configures a client. [NewClient] and [NewIngestClient] apply their options in order,
// and return an error for the first one that is invalid. The zero Option is invalid.
//
// A client has one kind of credential. To give more than one of [WithAPIKey], [WithCredentials],
// [WithBearerToken] and [WithIngest] is an error.
type Option struct {
	apply func(*settings) error
}

// settings is what a client is built from. The options write to it.
type settings struct {
	chain call.Config

	// credentialOption is the name of the option that gave the credentials. It is empty if
	// they are to come from the environment.
	credentialOption string
	credentials      token.Credentials // gives the API key; nil if bearer is used
	keyMayChange     bool              // credentials is the function of WithCredentials
	bearer           string            // a fixed key or an ingest secret, which is sent as it is
	tokenStore       TokenStore        // may be nil

	baseURL    string // empty unless WithBaseURL was given
	allowHTTP  bool
	ingestURL  string
	signingKey string
}

func defaultSettings() *settings {
	return &settings{chain: call.Config{
		Errors:         apiErrors{},
		UserAgent:      defaultUserAgent,
		MaxReplyBytes:  defaultMaxReplyBytes,
		AttemptTimeout: defaultAttemptTimeout,
		Retry:          retry.Default(),
		RateLimit:      ratelimit.Config{MaxInFlight: defaultMaxInFlight, Minute: minute.Config{Brake: defaultBrakeThreshold}},
		Thresholds:     DefaultAlertThresholds().internal(),
		Logger:         slog.New(slog.DiscardHandler),
	}}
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
// host. To match it, set these on your transport, and give that no retries of its own:
//
//	transport.MaxIdleConnsPerHost = 16 // as WithMaxInFlight
//	transport.HTTP2 = &http.HTTP2Config{SendPingTimeout: 10 * time.Second, PingTimeout: 5 * time.Second}
func WithHTTPClient(hc *http.Client) Option {
	return Option{apply: func(s *settings) error {
		if hc == nil {
			return errors.New("linkharbor: WithHTTPClient needs a client")
		}

		// To net/http, a nil Transport means http.DefaultTransport. In call.Config, it would mean the
		// client's own pool.
		s.chain.Transport = hc.Transport
		if hc.Transport == nil {
			s.chain.Transport = roundtrip.Shared{}
		}

		s.chain.AttemptTimeout = defaultAttemptTimeout
		if hc.Timeout > 0 {
			s.chain.AttemptTimeout = hc.Timeout
		}

		s.chain.Jar = hc.Jar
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

		s.chain.UserAgent = agent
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

		s.chain.MaxReplyBytes = n
		return nil
	}}
}

// isNil reports whether an interface value is nil, or holds a nil pointer.
func isNil[T any](value T) bool {
	v := reflect.ValueOf(value)
	if !v.IsValid() {
		return true
	}
	return v.Kind() == reflect.Pointer && v.IsNil()
}
