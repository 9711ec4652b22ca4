package linkharbor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"

	"github.com/linkharbor/linkharbor/internal/pacer"
	"github.com/linkharbor/linkharbor/internal/roundtrip"
	"github.com/linkharbor/linkharbor/internal/secret"
	"github.com/linkharbor/linkharbor/internal/subscribers"
	"github.com/linkharbor/linkharbor/internal/wire"
)

const maxErrorBytes = 64 << 10

var errReplyTooLarge = errors.New("the reply is over the limit of WithMaxReplyBytes")

// pipeline is what all calls of one client share.
type pipeline struct {
	http           http.Client
	defaultTimeout time.Duration
	userAgent      string
	maxReply       int64
	retry          retryPolicy
	pacer          *pacer.Pacer
	tokens         *tokenSource // nil with a fixed bearer
	bearer         *token
	hooks          hookList
	dates          wire.Dates

	thresholds AlertThresholds
	quotaSubs  subscribers.List[func(QuotaSnapshot)]
	alertSubs  subscribers.List[*alertWatch]
}

func newPipeline(s *settings) *pipeline {
	p := &pipeline{
		http:           *s.httpClient,
		defaultTimeout: cmp.Or(max(s.httpClient.Timeout, 0), 30*time.Second),
		userAgent:      s.userAgent,
		maxReply:       s.maxReply,
		retry:          s.retry,
		bearer:         &token{header: "Bearer " + s.bearer},
		hooks:          s.hooks,
		thresholds:     s.thresholds,
	}
	p.http.Timeout = 0 // send applies it, as a call may have its own
	p.http.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	p.pacer = pacer.New(s.pacer, func(ctx context.Context, cause pacer.Cause, planned time.Duration) func() {
		return p.hooks.wait(ctx, WaitCause(cause), planned)
	})
	for _, h := range s.hooks {
		if h.Alert != nil {
			p.alertSubs.Add(&alertWatch{deliver: h.Alert})
		}
	}
	return p
}

// request is all that one attempt sends, but for the token.
type request struct {
	method  string
	url     url.URL
	header  http.Header // the caller's own
	payload RawBody
	timeout time.Duration

	repeatable bool
}

// fate is how far a failed request got.
type fate struct{ neverLeft, stale bool }

func (r *request) setHeader(name, value string) {
	if r.header == nil {
		r.header = http.Header{}
	}
	r.header.Set(name, value)
}

// send makes one HTTP exchange, and reads as much of the answer as comes into into.
func (p *pipeline) send(ctx context.Context, r *request, authorization string, into *reply) (fate, error) {
	attemptCtx, cancel := context.WithTimeout(ctx, r.timeout)
	defer cancel()
	*into = reply{sent: time.Now()}
	req, witness := roundtrip.Watch(attemptCtx, cancel, p.httpRequest(r, authorization), r.payload.data, r.repeatable)
	resp, err := p.http.Do(req)
	if err == nil {
		into.readHead(resp, &p.dates)
		into.body, err = p.readBody(resp, into.succeeded())
		_ = resp.Body.Close() // all that is wanted has been read
	}
	if err == nil {
		return fate{}, nil
	}
	interrupted := attemptCtx.Err() != nil || into.status != 0
	got := fate{witness.NeverLeft(err, interrupted), witness.Stale(err, interrupted)}
	if ctx.Err() != nil {
		return got, ctx.Err()
	}
	if witness.Stopped() {
		return got, errors.New("the connection was lost before any reply")
	}
	if attemptCtx.Err() != nil {
		return got, fmt.Errorf("no full reply within %v: %w", r.timeout, attemptCtx.Err())
	}
	for urlErr := new(url.Error); errors.As(err, &urlErr); {
		err = urlErr.Err // a url.Error would print the query
	}
	// So might a transport, or net/http quoting a malformed redirect.
	if text := secret.Redactor([]string{r.url.RawQuery})(err.Error()); text != err.Error() {
		return got, &rewordedError{text, &err}
	}
	return got, err
}

// rewordedError holds its cause behind a pointer, out of reach of %#v.
type rewordedError struct {
	text  string
	cause *error
}

func (e *rewordedError) Error() string { return e.text }
func (e *rewordedError) Unwrap() error { return *e.cause }

func (p *pipeline) httpRequest(r *request, authorization string) *http.Request {
	header := make(http.Header, len(r.header)+4)
	values := []string{"application/json", p.userAgent, authorization, r.payload.contentType} // one allocation for all
	for i, name := range [...]string{"Accept", "User-Agent", "Authorization", "Content-Type"} {
		if values[i] != "" {
			header[name] = values[i : i+1 : i+1]
		}
	}
	for name, values := range r.header {
		header[name] = append([]string(nil), values...)
	}
	target := r.url // a copy, since transports have been known to change it
	return &http.Request{Method: r.method, URL: &target, Host: target.Host, Header: header, Proto: "HTTP/1.1", ProtoMajor: 1, ProtoMinor: 1}
}

func (p *pipeline) readBody(resp *http.Response, succeeded bool) ([]byte, error) {
	if !succeeded {
		// The status is the answer, even if the explanation is cut short.
		body, _ := io.ReadAll(io.LimitReader(resp.Body, maxErrorBytes))
		return body, nil
	}
	body, err := io.ReadAll(http.MaxBytesReader(nil, resp.Body, p.maxReply))
	if err == nil {
		return body, nil
	}
	if tooLarge := new(http.MaxBytesError); errors.As(err, &tooLarge) {
		return nil, fmt.Errorf("%w (%d bytes)", errReplyTooLarge, p.maxReply)
	}
	return nil, fmt.Errorf("the reply ended early: %w", err)
}
