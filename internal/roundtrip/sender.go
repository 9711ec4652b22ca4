// Package roundtrip makes one HTTP exchange, and tells how far a failed one got.
package roundtrip

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/linkharbor/linkharbor/internal/retry"
	"github.com/linkharbor/linkharbor/internal/secret"
	"github.com/linkharbor/linkharbor/internal/serverclock"
	"github.com/linkharbor/linkharbor/internal/wire"
)

var errTooLarge = errors.New("the reply is over the limit of WithMaxReplyBytes")

// Request is all that one exchange sends.
type Request struct {
	Method        string
	URL           url.URL
	Header        http.Header // the caller's own
	Authorization string
	ContentType   string
	Body          []byte
	Timeout       time.Duration
	Repeatable    bool
	WholeFailure  bool // read a failure's body as far as a success's
}

// Key is the same for requests that ask the same thing.
func (r *Request) Key() string {
	// fmt sorts a map's keys, and %q keeps the parts apart.
	return fmt.Sprintf("%q %q %q", r.URL.RequestURI(), map[string][]string(r.Header), r.Body)
}

// Breakdown is an exchange that brought no whole reply. Err is safe to print.
type Breakdown struct {
	Err       error
	NeverLeft bool // the server cannot have acted on it
	Stale     bool // a kept connection was at fault, so another may well work
	Lasting   bool // a repeat would fail in the same way
}

// Outcome puts f in the words of the retry rule.
func (f *Breakdown) Outcome() retry.Outcome {
	o := retry.Outcome{MayHaveRun: !f.NeverLeft}
	if f.Stale {
		o.Class = retry.Stale
	} else if !f.Lasting {
		o.Class = retry.Transient
	}
	return o
}

// Sender is safe for concurrent use. It follows no redirect, and so has no use for
// http.Client, which would also print the query in its errors.
type Sender struct {
	Transport http.RoundTripper // the user's, which is left as it is
	Pool      Pool              // used if Transport is nil
	Jar       http.CookieJar    // may be nil
	UserAgent string
	MaxReply  int64
	Clock     *serverclock.Clock // learns from every reply

	dates wire.Dates
}

// Send returns as much of the answer as came.
func (s *Sender) Send(ctx context.Context, r *Request) (*Reply, *Breakdown) {
	attempt, cancel := requestContext(ctx, r.Timeout)
	defer cancel()
	req, witness := watch(attempt, cancel, s.httpRequest(r), r.Body, r.Repeatable)
	reply := &Reply{Sent: time.Now()}
	transport := s.Transport
	if transport == nil {
		transport = s.Pool.transport()
	}
	err := s.exchange(transport, req, reply, r.WholeFailure)
	if err == nil {
		return reply, nil
	}
	f := &Breakdown{Lasting: errors.Is(err, errTooLarge)}
	if reply.Status == 0 {
		f.NeverLeft, f.Stale = witness.judge(err, attempt.Err() != nil)
	}
	if errors.Is(attempt.Err(), context.DeadlineExceeded) && ctx.Err() == nil {
		s.Pool.retire(transport)
	}
	switch {
	case ctx.Err() != nil:
		f.Err = ctx.Err()
	case witness.stopped.Load():
		f.Err = errors.New("the connection was lost before any reply")
	case attempt.Err() != nil:
		f.Err = fmt.Errorf("no full reply within %v: %w", r.Timeout, attempt.Err())
	case isCertificateError(err):
		f.Err, f.NeverLeft, f.Lasting = withoutQuery(err, r.URL.RawQuery), true, true
	case isPlainHTTP(err):
		f.Err, f.NeverLeft, f.Lasting = http.ErrSchemeMismatch, true, true
	default:
		f.Err = withoutQuery(err, r.URL.RawQuery)
	}
	return reply, f
}

func (s *Sender) httpRequest(r *Request) http.Request {
	header := make(http.Header, len(r.Header)+4)
	values := []string{"application/json", s.UserAgent, r.Authorization, r.ContentType} // one allocation for all
	for i, name := range [...]string{"Accept", "User-Agent", "Authorization", "Content-Type"} {
		if values[i] != "" {
			header[name] = values[i : i+1 : i+1]
		}
	}
	for name, values := range r.Header {
		header[name] = slices.Clone(values)
	}
	target := r.URL // a copy, since transports have been known to change it
	return http.Request{Method: r.Method, URL: &target, Host: target.Host, Header: header, Proto: "HTTP/1.1", ProtoMajor: 1, ProtoMinor: 1}
}

func (s *Sender) exchange(transport http.RoundTripper, req *http.Request, reply *Reply, wholeFailure bool) error {
	if s.Jar != nil {
		for _, cookie := range s.Jar.Cookies(req.URL) {
			req.AddCookie(cookie)
		}
	}
	resp, err := transport.RoundTrip(req)
	if err != nil {
		return err
	}
	if resp == nil {
		return errors.New("the transport returned no response and no error")
	}
	if s.Jar != nil {
		s.Jar.SetCookies(req.URL, resp.Cookies())
	}
	reply.ReadHead(resp, &s.dates)
	reply.Cached = wire.FromCache(resp.Header) || s.Clock.Observe(reply.Date, reply.Sent, reply.Received)
	if reply.Date.IsZero() {
		reply.ServerNow = s.Clock.Date(reply.Received)
	}
	if resp.Body == nil { // as from many a test's transport
		return nil
	}
	defer func() { _ = resp.Body.Close() }() // all that is wanted has been read
	if !reply.Succeeded() {
		// The status is the answer, even if the explanation is cut short.
		limit := int64(MaxErrorBytes)
		if wholeFailure {
			limit = max(limit, s.MaxReply)
		}
		reply.Body, reply.Cut = readUpTo(resp, limit)
		return nil
	}
	body, err := readUpTo(resp, s.MaxReply)
	if err == nil {
		reply.Body = body
	}
	return err
}

// readUpTo returns what it could read, and why that is not all.
func readUpTo(resp *http.Response, limit int64) ([]byte, error) {
	body, err := io.ReadAll(http.MaxBytesReader(nil, resp.Body, limit))
	switch {
	case err == nil:
		return body, nil
	case errors.As(err, new(*http.MaxBytesError)):
		return body, fmt.Errorf("%w (%d bytes)", errTooLarge, limit)
	}
	return body, fmt.Errorf("the reply ended early: %w", err)
}

func isCertificateError(err error) bool {
	return errors.As(err, new(*tls.CertificateVerificationError)) || errors.As(err, new(x509.UnknownAuthorityError)) ||
		errors.As(err, new(x509.HostnameError)) || errors.As(err, new(x509.CertificateInvalidError))
}

func isPlainHTTP(err error) bool {
	var record tls.RecordHeaderError
	return errors.Is(err, http.ErrSchemeMismatch) || errors.As(err, &record) && string(record.RecordHeader[:]) == "HTTP/"
}

// withoutQuery keeps a transport of the user's from printing the query.
func withoutQuery(err error, query string) error {
	for urlErr := new(url.Error); errors.As(err, &urlErr); {
		err = urlErr.Err
	}
	if text := secret.Redactor([]string{query})(err.Error()); text != err.Error() {
		return &rewordedError{text, &err}
	}
	return err
}

// rewordedError holds its cause behind a pointer, out of reach of %#v.
type rewordedError struct {
	text  string
	cause *error
}

func (e *rewordedError) Error() string { return e.text }
func (e *rewordedError) Unwrap() error { return *e.cause }
