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

// Client calls the API for one workspace. It is safe for concurrent use.
type Client struct {
	chain *chain
	base  *url.URL
	pages url.URL // resolved once
}

// NewClient checks its options and returns a client. It does no I/O.
func NewClient(opts ...Option) (*Client, error) {
	s, err := newSettings(opts)
	if err != nil {
		return nil, err
	}
	if s.ingestURL != "" || s.signingKey != "" {
		return nil, errors.New("linkharbor: WithIngest and WithSigningKey are options of NewIngestClient")
	}
	if s.baseURL == "" {
		s.baseURL = strings.TrimSpace(os.Getenv("LH_BASE_URL"))
	}
	if s.baseURL == "" {
		if s.bearer != "" {
			return nil, errors.New("linkharbor: WithBearerToken needs WithBaseURL, so that the key goes to its own service")
		}
		s.baseURL = defaultBaseURL
	}
	base, err := address.ParseEndpoint("base URL", s.baseURL, s.allowHTTP)
	if err != nil {
		return nil, err
	}
	if s.credentialOption == "" {
		if s.credentials, err = token.Fixed("LH_KEY_ID", os.Getenv("LH_KEY_ID"), "LH_KEY_SECRET", os.Getenv("LH_KEY_SECRET")); err != nil {
			return nil, err
		}
	}
	pages, err := address.Resolve(base, "/v1/pages")
	if err != nil {
		return nil, err
	}
	tokenURL, err := address.Resolve(base, "/v1/token")
	if err != nil {
		return nil, err
	}
	send := newSendStage(s)
	var tokens bearer = newFixedBearer(s.bearer)
	if s.credentials != nil {
		tokens = newKeyBearer(s, tokenURL, send)
	}
	return &Client{chain: newChain(s, tokens, send, &pages), base: base, pages: pages}, nil
}

// Do calls any endpoint. path starts at the base URL and may hold a query; build
// it with [Path] if it holds ids.
//
// in is sent as JSON, or as it is if it comes from [Body]; nil sends no body. out
// is nil, a pointer to decode JSON into, or a *[]byte for the reply as it came.
// Numbers decoded into any are json.Number. An empty reply leaves out unchanged.
func (c *Client) Do(ctx context.Context, method, path string, in, out any, opts ...CallOption) error {
	target, err := address.Resolve(c.base, path)
	if err != nil {
		return notSent(err)
	}
	req, err := c.chain.newRequest(method, target, opts)
	if err != nil {
		return notSent(err)
	}
	if req.reuses && req.http.Method != http.MethodGet {
		return notSent(errors.New("linkharbor: MaxAge is for GET only"))
	}
	body, err := encode(in)
	if err != nil {
		return notSent(err)
	}
	req.http.ContentType, req.http.Body = body.contentType, body.data
	if req.decode, err = decoderFor(out); err != nil {
		return notSent(err)
	}
	return c.chain.run(ctx, req).err
}

// OnQuota calls fn with the figures of every reply that has any, errors too. It
// runs on the calling goroutine before the call returns, so it may run
// concurrently. fn may use the client, and may call stop.
func (c *Client) OnQuota(fn func(QuotaSnapshot)) (stop func()) {
	if fn == nil {
		return func() {}
	}
	return c.chain.audience.quota.Add(fn)
}

// Quota returns the best known figures, which a late reply does not raise. Rate is
// the "user" bucket. It reports false until a reply has had any.
//
// Once its minute or its day has ended, a part shows its whole limit as left and a
// zero ResetAt: nothing is known to have been spent since. ObservedAt tells its age.
func (c *Client) Quota() (QuotaSnapshot, bool) {
	known := c.chain.pacer.Known().At(time.Now())
	s := newSnapshot(known.Figures, known.ObservedAt, known.ResetAt)
	return s, s.known()
}

// Waiting says what holds the client's calls back now: an outage, a 429 or the budget.
// It is empty if nothing does, or only replies that are under way.
func (c *Client) Waiting() WaitCause {
	if c.chain.gate.Down() != nil {
		return WaitOutage
	}
	return WaitCause(c.chain.pacer.Waiting())
}

// OnAlert calls fn once when a condition begins and once when it clears, judged
// after each reply. A header that is absent raises nothing and clears nothing.
// fn runs on a calling goroutine, one alert at a time and in order. It may use the
// client, and may call stop.
func (c *Client) OnAlert(fn func(Alert)) (stop func()) {
	if fn == nil {
		return func() {}
	}
	return c.chain.audience.alerts.Add(newAlertWatch(func(_ context.Context, a Alert) { fn(a) }))
}
