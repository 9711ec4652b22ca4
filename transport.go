package linkharbor

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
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
	r := res.reply
	if res.err != nil {
		if !endsInAnswer(ctx, res) {
			return nil, res.err
		}
		r = res.apiErr.reply
	}
	resp := &http.Response{
		StatusCode: r.Status, Status: strconv.Itoa(r.Status) + " " + http.StatusText(r.Status),
		Proto: "HTTP/1.1", ProtoMajor: 1, ProtoMinor: 1, Request: req,
		Header: r.Header.Clone(), Body: io.NopCloser(bytes.NewReader(r.Body)), ContentLength: int64(len(r.Body)),
	}
	if resp.Header == nil {
		resp.Header = http.Header{}
	}
	if req.Method == http.MethodHead {
		resp.ContentLength = r.DeclaredLength
	}
	if res.err != nil {
		e := *res.apiErr
		e.call = res.err
		resp.Request = req.WithContext(context.WithValue(ctx, failureKey{}, &e))
	}
	if r.Cut != nil {
		resp.Body, resp.ContentLength = io.NopCloser(io.MultiReader(resp.Body, brokenReader{r.Cut})), r.DeclaredLength
	}
	return resp, nil
}

// endsInAnswer reports whether a failed call has a response to show for it.
func endsInAnswer(ctx context.Context, res result) bool {
	if res.apiErr == nil || res.apiErr.reply == nil {
		return false
	}
	return errors.Is(res.err, ErrUnavailable) || res.Sent && res.apiErr.StatusCode == res.reply.Status && ctx.Err() == nil
}

// brokenReader ends a body as net/http does one that was cut short.
type brokenReader struct{ err error }

func (r brokenReader) Read([]byte) (int, error) { return 0, r.err }

func (t *transport) newRequest(req *http.Request) (*request, error) {
	if base := t.client.base; req.URL == nil || !address.SameOrigin(req.URL, base) {
		return nil, fmt.Errorf("linkharbor: not sent: this client serves only %s://%s", base.Scheme, base.Host)
	}
	target := *req.URL
	target.User, target.Fragment, target.RawFragment = nil, "", ""
	if target.Opaque != "" || wire.HasControl(target.RawQuery) || strings.Contains(target.RawQuery, " ") {
		return nil, errors.New("linkharbor: not sent: the URL is opaque, or its query is not escaped")
	}
	c, err := t.client.chain.newRequest(cmp.Or(req.Method, http.MethodGet), target, t.opts)
	if err != nil {
		return nil, err
	}
	header := http.Header{}
	for name, values := range req.Header {
		for _, value := range values {
			if !wire.IsToken(name) || strings.ContainsFunc(value, func(r rune) bool { return r < ' ' && r != '\t' || r == 0x7f }) {
				return nil, errors.New("linkharbor: not sent: a header holds a character that HTTP forbids")
			}
			header.Add(name, value)
		}
	}
	for _, name := range managedHeaders() {
		header.Del(name)
	}
	for name, values := range c.http.Header {
		header[name] = values
	}
	c.http.Header, c.http.WholeFailure = header, true
	if req.Body != nil {
		if c.http.Body, err = io.ReadAll(req.Body); err != nil {
			return nil, fmt.Errorf("linkharbor: reading the request body: %w", err)
		}
	}
	if size := int64(len(c.http.Body)); req.ContentLength > 0 && size != req.ContentLength {
		return nil, fmt.Errorf("linkharbor: not sent: ContentLength is %d, but the body has %d bytes", req.ContentLength, size)
	}
	return c, nil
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
	if resp.Body != nil {
		r.Body, _ = io.ReadAll(io.LimitReader(resp.Body, roundtrip.MaxErrorBytes)) // the status stands without it
		resp.Body = struct {
			io.Reader
			io.Closer
		}{io.MultiReader(bytes.NewReader(r.Body), resp.Body), resp.Body}
	}
	e := req.describe(&r, time.Time{})
	if judgeAnswer(e, 0).MayHaveRun && req.http.Method != "" && !roundtrip.IsRead(req.http.Method) {
		e.call = errNotRepeated
	}
	return e
}
