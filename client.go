package linkharbor

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"os"
	"strings"

	"github.com/linkharbor/linkharbor/internal/address"
	"github.com/linkharbor/linkharbor/internal/call"
)

// Client calls the API for one workspace. Make one with [NewClient].
// It is safe for concurrent use, and needs no Close.
type Client struct {
	keyHolder

	chain    *call.Chain
	config   *call.Config // gives each call its defaults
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

	key := watchKey(s)
	api := call.API{
		PagesURL:     pagesURL,
		TokenURL:     tokenURL,
		Credentials:  s.credentials,
		KeyMayChange: s.keyMayChange,
		Bearer:       s.bearer,
		TokenStore:   s.tokenStore,
	}
	return &Client{keyHolder: key, chain: call.NewChain(s.chain, api), config: &s.chain, baseURL: baseURL, pagesURL: pagesURL}, nil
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
		text = address.DefaultBaseURL
	}

	return address.ParseEndpoint("base URL", text, s.allowHTTP)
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
// After a 5xx or a network failure, a read, a PUT or a DELETE is repeated. Any other method is
// repeated only with [Idempotent] or [WithRepeatedWrites], or if it cannot have been processed.
//
// If an argument or an option is invalid, nothing is sent and the error matches [ErrNotSent]. It
// also matches [ErrTooLarge] if path and query are over 16 KB. If the call succeeds but its reply
// does not fit out, the error matches [ErrDecode]. The package's documentation tells how to read
// the other errors.
func (c *Client) Do(ctx context.Context, method, path string, in, out any, opts ...CallOption) error {
	req, err := c.newRequest(method, path, in, out, opts)
	if err != nil {
		return call.NotSent(method, path, err)
	}

	return req.run(ctx, c.chain).Err
}

// newRequest builds a request from the arguments of Do.
func (c *Client) newRequest(method, path string, in, out any, opts []CallOption) (*request, error) {
	target, err := address.Resolve(c.baseURL, path)
	if err != nil {
		return nil, err
	}

	req, err := newRequest(c.config, method, target, opts)
	if err != nil {
		return nil, err
	}
	if req.Reuse.IsAllowed && req.HTTP.Method != http.MethodGet {
		return nil, errors.New("linkharbor: MaxAge is for GET only")
	}

	body, err := encodeBody(req.HTTP.Method, in)
	if err != nil {
		return nil, err
	}
	req.HTTP.ContentType = body.contentType
	req.HTTP.Body = body.data

	if isCallOption(out) {
		return nil, errors.New("linkharbor: a CallOption was given as out; pass nil for in and out before the options")
	}
	req.Decode, err = call.DecoderFor(out)
	if err != nil {
		return nil, err
	}
	return req, nil
}
