package linkharbor

import (
	"context"
	"errors"
	"net/url"
	"os"
	"strings"

	"github.com/linkharbor/linkharbor/internal/address"
)

const defaultBaseURL = "https://dock.at-harbor.com"

// Client calls the API for one workspace. It is safe for concurrent use.
type Client struct {
	pipeline *pipeline
	base     *url.URL
	pages    url.URL // resolved once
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
		if s.credentials, err = fixedKey("LH_KEY_ID", os.Getenv("LH_KEY_ID"), "LH_KEY_SECRET", os.Getenv("LH_KEY_SECRET")); err != nil {
			return nil, err
		}
	}
	pages, err := address.Resolve(base, "/v1/pages")
	if err != nil {
		return nil, err
	}
	c := &Client{pipeline: newPipeline(s), base: base, pages: pages}
	if s.credentials != nil {
		c.pipeline.tokens = newTokenSource(c.pipeline, base, s)
	}
	return c, nil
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
		return err
	}
	call, err := c.pipeline.newCall(ctx, method, target, opts)
	if err != nil {
		return err
	}
	if call.payload, err = encode(in); err != nil {
		return err
	}
	if call.decode, err = decoderFor(out); err != nil {
		return err
	}
	return call.run()
}
