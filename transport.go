package linkharbor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/linkharbor/linkharbor/internal/address"
	"github.com/linkharbor/linkharbor/internal/roundtrip"
	"github.com/linkharbor/linkharbor/internal/wire"
)

// HTTPClient returns the whole pipeline as an *http.Client, for generated clients
// and other libraries. opts apply to each of its requests.
//
// A final 3xx, 4xx or 5xx comes back as a response; see [CheckResponse]. A request
// for any origin but the base URL's is refused. Bodies are held in memory, so that
// they can be repeated. A Timeout set on the result would also cover waits.
func (c *Client) HTTPClient(opts ...CallOption) *http.Client {
	return &http.Client{
		Transport:     &transport{client: c, opts: opts},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

type transport struct {
	client *Client
	opts   []CallOption
}

// failureKey is the one seam between a transport and CheckResponse. A response cannot
// come with an error, so the error goes with the response's request.
type failureKey struct{}

func (t *transport) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.Body != nil {
		defer func() { _ = req.Body.Close() }() // nothing more is wanted of it
	}
	call, err := t.newRequest(req)
	if err != nil {
		return nil, notSent(err)
	}
	ctx := req.Context()
	res := t.client.chain.run(ctx, call)
	if res.err == nil {
		return res.reply.Response(req), nil
	}
	if !endsInAnswer(ctx, res) {
		return nil, res.err
	}
	e := *res.apiErr
	e.call = res.err
	return e.reply.Response(req.WithContext(context.WithValue(ctx, failureKey{}, &e))), nil
}

// endsInAnswer reports whether a failed call has a response to show for it.
func endsInAnswer(ctx context.Context, res result) bool {
	if res.apiErr == nil || res.apiErr.reply == nil {
		return false
	}
	return errors.Is(res.err, ErrUnavailable) || res.Sent && res.apiErr.StatusCode == res.reply.Status && ctx.Err() == nil
}

func (t *transport) newRequest(req *http.Request) (*request, error) {
	if base := t.client.base; req.URL == nil || !address.SameOrigin(req.URL, base) {
		return nil, fmt.Errorf("linkharbor: not sent: this client serves only %s://%s", base.Scheme, base.Host)
	}
	target := *req.URL
	target.User, target.Fragment, target.RawFragment = nil, "", ""
	call, err := t.client.chain.newRequest(cmp.Or(req.Method, http.MethodGet), target, t.opts)
	if err != nil {
		return nil, err
	}
	if err := call.http.Adopt(req); err != nil {
		return nil, fmt.Errorf("linkharbor: not sent: %w", err)
	}
	return call, nil
}

// CheckResponse returns nil for a 2xx, and an *[APIError] for anything else, which
// matches the same sentinels as the error of [Client.Do] would. The body can still be
// read afterwards, and the caller still closes it.
func CheckResponse(resp *http.Response) error {
	if resp == nil {
		return errors.New("linkharbor: CheckResponse needs a response")
	}
	var r roundtrip.Reply
	if r.ReadHead(resp, new(wire.Dates)); r.Succeeded() {
		return nil
	}
	var req request
	if sent := resp.Request; sent != nil && sent.URL != nil {
		if e, ours := sent.Context().Value(failureKey{}).(*APIError); ours && e.StatusCode == resp.StatusCode {
			return e
		}
		req.http.Method, req.http.URL, req.http.Authorization = sent.Method, *sent.URL, sent.Header.Get("Authorization")
	}
	r.Body = roundtrip.Peek(resp)
	e := req.describe(&r, time.Time{})
	if judgeAnswer(e, 0).MayHaveRun && req.http.Method != "" && !roundtrip.IsRead(req.http.Method) {
		e.call = errNotRepeated
	}
	return e
}
