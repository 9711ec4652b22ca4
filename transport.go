package linkharbor

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/linkharbor/linkharbor/internal/address"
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

// attemptsHeader carries the count from a transport to CheckResponse. It is never sent.
const attemptsHeader = "Linkharbor-Sdk-Attempts"

func (t *transport) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.Body != nil {
		defer func() { _ = req.Body.Close() }() // nothing more is wanted of it
	}
	c, err := t.newCall(req)
	if err != nil {
		return nil, err
	}
	err = c.run()
	if err != nil && (!c.last.sent || c.last.apiErr == nil || req.Context().Err() != nil) {
		return nil, err
	}
	r := &c.reply
	resp := &http.Response{
		StatusCode: r.status, Status: strconv.Itoa(r.status) + " " + http.StatusText(r.status),
		Proto: "HTTP/1.1", ProtoMajor: 1, ProtoMinor: 1, Request: req,
		Header: r.header.Clone(), Body: io.NopCloser(bytes.NewReader(r.body)), ContentLength: int64(len(r.body)),
	}
	if resp.Header == nil {
		resp.Header = http.Header{}
	}
	if req.Method == http.MethodHead {
		resp.ContentLength = r.declaredLength
	}
	if err != nil {
		resp.Header.Del("Content-Length") // the body may have been cut
		resp.Header.Set(attemptsHeader, strconv.Itoa(c.attempts))
	}
	return resp, nil
}

func (t *transport) newCall(req *http.Request) (*call, error) {
	if base := t.client.base; req.URL == nil || !address.SameOrigin(req.URL, base) {
		return nil, fmt.Errorf("linkharbor: not sent: this client serves only %s://%s", base.Scheme, base.Host)
	}
	target := *req.URL
	target.User, target.Fragment, target.RawFragment = nil, "", ""
	if target.Opaque != "" {
		return nil, errors.New("linkharbor: not sent: the URL is opaque")
	}
	c, err := t.client.pipeline.newCall(req.Context(), cmp.Or(req.Method, http.MethodGet), target, t.opts)
	if err != nil {
		return nil, err
	}
	header := http.Header{}
	for name, values := range req.Header {
		for _, value := range values {
			if !wire.IsToken(name) || strings.ContainsAny(value, "\r\n\x00") {
				return nil, errors.New("linkharbor: not sent: a header holds a character that HTTP forbids")
			}
			header.Add(name, value)
		}
	}
	for _, name := range managedHeaders() {
		header.Del(name)
	}
	for name, values := range c.header {
		header[name] = values
	}
	c.header = header
	if req.Body != nil {
		if c.payload.data, err = io.ReadAll(req.Body); err != nil {
			return nil, fmt.Errorf("linkharbor: reading the request body: %w", err)
		}
	}
	return c, nil
}

// CheckResponse returns nil for a 2xx, and an *[APIError] for anything else. The
// body can still be read afterwards, and the caller still closes it.
func CheckResponse(resp *http.Response) error {
	if resp == nil {
		return errors.New("linkharbor: CheckResponse needs a response")
	}
	var r reply
	if r.readHead(resp, new(wire.Dates)); r.succeeded() {
		return nil
	}
	if resp.Body != nil {
		r.body, _ = io.ReadAll(io.LimitReader(resp.Body, maxErrorBytes)) // the status stands without it
		resp.Body = struct {
			io.Reader
			io.Closer
		}{io.MultiReader(bytes.NewReader(r.body), resp.Body), resp.Body}
	}
	var query string
	if resp.Request != nil && resp.Request.URL != nil {
		query = resp.Request.URL.RawQuery
	}
	e := r.apiError(time.Now(), query)
	e.Quota = newSnapshot(r.figures, r.received, time.Time{})
	e.Attempts, _ = strconv.Atoi(resp.Header.Get(attemptsHeader)) // 0 if it came another way
	return e
}
