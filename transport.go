package linkharbor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/linkharbor/linkharbor/internal/address"
	"github.com/linkharbor/linkharbor/internal/call"
	"github.com/linkharbor/linkharbor/internal/roundtrip"
	"github.com/linkharbor/linkharbor/internal/wire"
)

// HTTPClient returns an [*http.Client] that makes each of its requests a call of c, with c's token,
// pacing and retries. It is for generated clients and other libraries. opts apply to every request.
//
// A call that ends in a 3xx, 4xx or 5xx gives a response and no error, as is usual with net/http.
// [CheckResponse] turns that response into an error. A call that ends without an answer gives the
// error that [Client.Do] would, inside a [*net/url.Error]. A request to a scheme, host or port other
// than the base URL's is refused with [ErrNotSent], so that the token goes nowhere else.
//
// net/http puts the whole URL into the text of that [*net/url.Error]. If a query of yours holds a
// secret, log the error's Err, which has none.
//
// Redirects are not followed. Bodies are held in memory, so that requests can be repeated. The
// result has no Timeout, and one that you set on it would also cover the call's waits.
//
// Give each POST and PATCH a body, if only {}. Without one it can end in [ErrOutcomeUnknown] whenever
// the server retires an HTTP/2 connection.
func (c *Client) HTTPClient(opts ...CallOption) *http.Client {
	return &http.Client{
		Transport: &transport{client: c, opts: opts},
		CheckRedirect: func(*http.Request, []*http.Request) error {
			return http.ErrUseLastResponse
		},
	}
}

// transport is the http.RoundTripper behind Client.HTTPClient.
type transport struct {
	client *Client
	opts   []CallOption
}

// callErrorKey is the context key under which a transport leaves the error of a call, for
// CheckResponse to find. A RoundTripper cannot return both a response and an error, so the error goes
// into the context of the response's Request.
type callErrorKey struct{}

// RoundTrip makes one call, with all its attempts.
func (t *transport) RoundTrip(httpReq *http.Request) (*http.Response, error) {
	// A RoundTripper must close the body. An error in that changes nothing about the call.
	if httpReq.Body != nil {
		defer func() { _ = httpReq.Body.Close() }()
	}

	req, err := t.newRequest(httpReq)
	if err != nil {
		return nil, call.NotSent(methodOf(httpReq), pathOf(httpReq), err)
	}

	res := req.run(httpReq.Context(), t.client.chain)

	if res.Err == nil {
		return res.Reply.Response(httpReq), nil
	}
	if res.Answer != nil {
		return errorResponse(httpReq, res), nil
	}
	return nil, res.Err
}

// newRequest builds a request from that of another library. It reads the whole body.
func (t *transport) newRequest(httpReq *http.Request) (*request, error) {
	base := t.client.baseURL
	if httpReq.URL == nil || !address.SameOrigin(httpReq.URL, base) {
		return nil, fmt.Errorf("linkharbor: not sent: this client serves only %s://%s", base.Scheme, base.Host)
	}

	target := *httpReq.URL
	target.User = nil
	target.Fragment = ""
	target.RawFragment = ""

	req, err := newRequest(t.client.config, methodOf(httpReq), target, t.opts)
	if err != nil {
		return nil, err
	}
	if err := req.HTTP.Adopt(httpReq); err != nil {
		return nil, fmt.Errorf("linkharbor: not sent: %w", err)
	}
	return req, nil
}

// methodOf allows for an empty method, which to net/http means GET.
func methodOf(httpReq *http.Request) string {
	return cmp.Or(httpReq.Method, http.MethodGet)
}

func pathOf(httpReq *http.Request) string {
	if httpReq.URL == nil {
		return ""
	}
	return httpReq.URL.EscapedPath()
}

// errorResponse returns the answer that a call failed with as a response, which carries the call's
// error for CheckResponse.
func errorResponse(httpReq *http.Request, res call.Result) *http.Response {
	ctx := context.WithValue(httpReq.Context(), callErrorKey{}, res.Answer.ErrorFor(res.Err))
	return res.Answer.Reply.Response(httpReq.WithContext(ctx))
}

// CheckResponse returns nil for a 2xx, and an [*APIError] for any other status. The body can still
// be read afterwards, and the caller must still close it. A nil resp is an error.
//
// For a response from [Client.HTTPClient], the error matches the same sentinels as that of [Client.Do]
// would, and works with [RetryAt]. For any other response, it goes by that response alone.
func CheckResponse(resp *http.Response) error {
	if resp == nil {
		return errors.New("linkharbor: CheckResponse needs a response")
	}

	var reply roundtrip.Reply
	reply.ReadHead(resp, new(wire.Dates))
	if reply.Succeeded() {
		return nil
	}

	if apiErr := callErrorOf(resp); apiErr != nil {
		return apiErr
	}
	return call.ErrorOfResponse(resp, &reply, apiErrors{})
}

// callErrorOf returns the error that a transport left with resp, or nil if there is none.
func callErrorOf(resp *http.Response) *APIError {
	if resp.Request == nil {
		return nil
	}

	// With another status, the error is about another response whose context has been reused.
	apiErr, found := resp.Request.Context().Value(callErrorKey{}).(*APIError)
	if !found || apiErr.StatusCode != resp.StatusCode {
		return nil
	}
	return apiErr
}
