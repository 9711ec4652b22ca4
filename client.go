package linkharbor

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/linkharbor/linkharbor/internal/address"
	"github.com/linkharbor/linkharbor/internal/token"
)

const defaultBaseURL = "https://dock.at-harbor.com"

// Client calls the API for one workspace. Make one with [NewClient].
// It is safe for concurrent use, and needs no Close.
type Client struct {
	chain    *chain
	baseURL  *url.URL
	pagesURL url.URL // resolved once, so that ListPages need not parse it each time
}

// NewClient returns a client with the given options. It does no I/O, so a wrong key shows
// only at the first call.
//
// By default the key comes from the environment variables LH_KEY_ID and LH_KEY_SECRET. The base
// URL comes from LH_BASE_URL, or else is the service's own address.
//
// It returns an error if an option is invalid, if the key is missing or malformed, or if the
// base URL is malformed. It refuses [WithIngest] and [WithSigningKey], which are options of
// [NewIngestClient].
func NewClient(opts ...Option) (*Client, error) {
	s, err := newSettings(opts)
	if err != nil {
		return nil, err
	}

	hasIngestOption := s.ingestURL != "" || s.signingKey != ""
	if hasIngestOption {
		return nil, errors.New("linkharbor: WithIngest and WithSigningKey are options of NewIngestClient")
	}

	baseURL, err := chooseBaseURL(s)
	if err != nil {
		return nil, err
	}

	if s.credentialOption == "" {
		s.credentials, err = credentialsFromEnvironment()
		if err != nil {
			return nil, err
		}
	}

	pagesURL, err := address.Resolve(baseURL, "/v1/pages")
	if err != nil {
		return nil, err
	}
	tokenURL, err := address.Resolve(baseURL, "/v1/token")
	if err != nil {
		return nil, err
	}

	// Calls and token exchanges go through the same send stage, and so use the same connections.
	send := newSendStage(s)
	tokens := newBearer(s, tokenURL, send)

	return &Client{
		chain:    newChain(s, tokens, send, &pagesURL),
		baseURL:  baseURL,
		pagesURL: pagesURL,
	}, nil
}

// chooseBaseURL takes the base URL from WithBaseURL, else from the environment, else the default.
func chooseBaseURL(s *settings) (*url.URL, error) {
	text := s.baseURL
	if text == "" {
		text = strings.TrimSpace(os.Getenv("LH_BASE_URL"))
	}

	if text == "" {
		// A fixed key is for some other service, and must not be sent to the default one.
		if s.bearer != "" {
			return nil, errors.New(
				"linkharbor: WithBearerToken needs WithBaseURL, so that the key goes to its own service")
		}
		text = defaultBaseURL
	}

	return address.ParseEndpoint("base URL", text, s.allowHTTP)
}

func credentialsFromEnvironment() (token.Credentials, error) {
	id := os.Getenv("LH_KEY_ID")
	secret := os.Getenv("LH_KEY_SECRET")
	return token.Fixed("LH_KEY_ID", id, "LH_KEY_SECRET", secret)
}

// Do calls any endpoint. path starts at the base URL, and may hold a query. If it holds ids,
// build it with [Path].
//
// in is the request's body. It is sent as JSON, unless it comes from [Body]. With nil, or a nil
// pointer, map or slice, a POST or PATCH sends {}, and other methods send no body. Bytes and readers
// are refused: use [Body] for those.
//
// out receives the reply. It is nil, a pointer to decode JSON into, or a *[]byte for the reply as
// it came. An empty reply is not decoded, and leaves the value unchanged. A number that is decoded
// into an interface value becomes a [encoding/json.Number].
//
// After a 5xx or a network failure, a GET, HEAD, PUT or DELETE is repeated. Any other method is
// repeated only if it is [Idempotent], or cannot have been processed.
//
// If an argument or an option is invalid, nothing is sent and the error matches [ErrNotSent]. It
// also matches [ErrTooLarge] if path and query are over 16 KB. If the call succeeds but its reply
// does not fit out, the error matches [ErrDecode]. The package's documentation tells how to read
// the other errors.
func (c *Client) Do(ctx context.Context, method, path string, in, out any, opts ...CallOption) error {
	req, err := c.newRequest(method, path, in, out, opts)
	if err != nil {
		return notSent(err)
	}

	res := c.chain.run(ctx, req)
	return res.err
}

// newRequest builds a request from the arguments of Do.
func (c *Client) newRequest(method, path string, in, out any, opts []CallOption) (*request, error) {
	target, err := address.Resolve(c.baseURL, path)
	if err != nil {
		return nil, err
	}

	req, err := c.chain.newRequest(method, target, opts)
	if err != nil {
		return nil, err
	}
	if req.reuses && req.http.Method != http.MethodGet {
		return nil, errors.New("linkharbor: MaxAge is for GET only")
	}

	body, err := encodeBody(req.http.Method, in)
	if err != nil {
		return nil, err
	}
	req.http.ContentType = body.contentType
	req.http.Body = body.data

	req.decode, err = decoderFor(out)
	if err != nil {
		return nil, err
	}
	return req, nil
}

// Quota returns the best figures that the client knows, and sends nothing. It reports false until
// a reply has had figures. Rate is that of the "user" bucket. A reply that arrives late does not
// raise what is shown as left.
//
// Once the minute of Rate or the day of Daily has ended, that part shows its whole limit as left,
// with a zero ResetAt: nothing is known to have been spent since. ObservedAt tells how old the
// figures are.
func (c *Client) Quota() (QuotaSnapshot, bool) {
	known := c.chain.pacer.Known().At(time.Now())
	snapshot := newSnapshot(known.Figures, known.ObservedAt, known.ResetAt)
	return snapshot, snapshot.hasFigures()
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
	return c.chain.audience.quota.add(fn)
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

	watch := newAlertWatch(func(_ context.Context, alert Alert) { fn(alert) })
	return c.chain.audience.alerts.add(watch)
}

// Waiting says what holds the client's calls back at this moment. It is the WaitingFor of
// [Client.Health], but is empty if calls wait only for replies that are under way.
func (c *Client) Waiting() WaitCause {
	cause := c.Health().WaitingFor
	if cause == WaitProbe || cause == WaitInFlight {
		return ""
	}
	return cause
}
