// Package roundtrip sends one HTTP request, exactly once, and tells how far a failed one got.
//
// A [Sender] takes a [Request] and returns a [Reply], which it has read in full. If no whole reply came, it
// also returns a [TransportError]. That says whether the server can have acted on the request, which decides
// whether a write may be sent again.
//
// Left to itself, net/http resends some requests when a connection fails. The rate limiter would not count
// those, and a write could be applied twice. So a request trace follows each request through net/http, stops
// a second try, and notes how far the first one got (trace.go). What those notes prove is decided in
// trace_verdict.go.
//
// The package also holds what else has to do with net/http:
//
//   - [Pool] is the transport of a client that was given none.
//   - [WithGrace] makes a context whose end leaves requests in flight some time to finish.
//   - [Request.Adopt], [Reply.Response] and [Peek] convert from and to net/http's types, for
//     other libraries that send through the SDK.
package roundtrip

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"time"

	"github.com/linkharbor/linkharbor/internal/serverclock"
	"github.com/linkharbor/linkharbor/internal/wire"
)

// errTooLarge is the cause when a body is longer than the Sender will read.
var errTooLarge = errors.New("the reply is over the limit of WithMaxReplyBytes")

// Sender sends requests. It is safe for concurrent use.
//
// It uses a transport directly, and not through an http.Client. It follows no redirects, and
// an http.Client would print the query, which may hold secrets, in its errors.
type Sender struct {
	// Transport is the user's transport, which the Sender does not change. It may be nil.
	Transport http.RoundTripper

	// Pool is used if Transport is nil.
	Pool Pool

	// Jar holds the cookies. It may be nil.
	Jar http.CookieJar

	UserAgent string

	// MaxReply is the most bytes that the body of a success may have.
	MaxReply int64

	// Clock is told the Date of each reply.
	Clock *serverclock.Clock

	dates wire.Dates
}

// Send makes one round trip. The Reply is never nil, and holds as much as came. The TransportError is nil if
// the server answered, whatever the status, unless the body of a success could not be read.
//
// The request ends after r.Timeout, or when ctx has ended and any grace period from [WithGrace] is over.
func (s *Sender) Send(ctx context.Context, r *Request) (*Reply, *TransportError) {
	requestCtx, cancel := requestContext(ctx, r.Timeout)
	defer cancel()

	req, trace := watch(requestCtx, cancel, s.httpRequest(r), r.Body)
	reply := &Reply{Sent: time.Now()}
	transport := s.transport()

	err := s.roundTrip(transport, req, reply, r.WholeFailure)
	if err == nil {
		return reply, nil
	}

	transportErr := &TransportError{Lasting: errors.Is(err, errTooLarge)}

	// Once a status has come, the server has had the request.
	if reply.Status == 0 {
		transportErr.NeverLeft, transportErr.Stale = trace.judge(transport, req, err)
	}

	firstHop := trace.firstHop.Load()
	foundNoConn := firstHop != nil && !trace.connected.Load()
	if foundNoConn {
		err = nameProxy(withoutQuery(err, r.URL.RawQuery), *firstHop, &r.URL)
	}

	timedOut := errors.Is(requestCtx.Err(), context.DeadlineExceeded)
	if timedOut {
		s.Pool.retire(transport)
	}

	// The order of the cases matters. The end of ctx cancels requestCtx too, and so does the trace when it
	// stops a second try. In both cases err is only an effect of that. A request that fails during ctx's
	// grace period has not been cut off, and keeps its own error.
	transportErr.WasCutOff = ctx.Err() != nil && errors.Is(requestCtx.Err(), context.Canceled)
	switch {
	case transportErr.WasCutOff:
		transportErr.Err = ctx.Err()
	case trace.stoppedResend.Load():
		transportErr.Err = errors.New("the connection was lost before any reply")
	case requestCtx.Err() != nil:
		transportErr.Err = fmt.Errorf("no full reply within %v: %w", r.Timeout, requestCtx.Err())
	default:
		transportErr.setCause(err, r.URL.RawQuery)
	}

	return reply, transportErr
}

// transport returns the transport for the next request.
func (s *Sender) transport() http.RoundTripper {
	if s.Transport != nil {
		return s.Transport
	}
	return s.Pool.transport()
}

// httpRequest returns r as a request of net/http. watch adds its body and its context.
func (s *Sender) httpRequest(r *Request) http.Request {
	// The transport gets its own copy of the URL, since some transports change it.
	target := r.URL

	return http.Request{
		Method:     r.Method,
		URL:        &target,
		Host:       target.Host,
		Header:     s.header(r),
		Proto:      "HTTP/1.1",
		ProtoMajor: 1,
		ProtoMinor: 1,
	}
}

// header returns the headers to send: the SDK's own, and the caller's on top of them.
func (s *Sender) header(r *Request) http.Header {
	header := http.Header{"Accept": {"application/json"}}
	if s.UserAgent != "" {
		header["User-Agent"] = []string{s.UserAgent}
	}
	if r.Authorization != "" {
		header["Authorization"] = []string{r.Authorization}
	}
	if r.ContentType != "" {
		header["Content-Type"] = []string{r.ContentType}
	}

	// The values are copied, so that a transport cannot change those of the next attempt.
	for name, values := range r.Header {
		header[name] = slices.Clone(values)
	}
	return header
}

// roundTrip hands req to the transport, and fills in reply with as much as comes back.
func (s *Sender) roundTrip(transport http.RoundTripper, req *http.Request, reply *Reply, wholeFailure bool) error {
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
	s.compareWithClock(reply)

	// net/http always gives a body, but a transport written for a test often does not.
	if resp.Body == nil {
		return nil
	}

	// An error from Close does not matter, since all that is wanted has been read by then.
	defer func() { _ = resp.Body.Close() }()

	return s.readBody(resp.Body, reply, wholeFailure)
}

// compareWithClock tells the Clock of reply's Date. It sets reply.Cached, and also
// reply.ServerNow if there is no Date.
func (s *Sender) compareWithClock(reply *Reply) {
	if wire.FromCache(reply.Header) {
		// Its Date is old, and would mislead the Clock.
		reply.Cached = true
	} else {
		reply.Cached = s.Clock.Observe(reply.Date, reply.Sent, reply.Received)
	}

	if reply.Date.IsZero() {
		reply.ServerNow = s.Clock.Date(reply.Received)
	}
}

// readBody reads body into reply. It fails only if the body of a success is not whole.
func (s *Sender) readBody(body io.ReadCloser, reply *Reply, wholeFailure bool) error {
	if reply.Succeeded() {
		data, err := readUpTo(body, s.MaxReply)
		if err != nil {
			return err
		}

		reply.Body = data
		return nil
	}

	limit := int64(MaxErrorBytes)
	if wholeFailure {
		limit = max(limit, s.MaxReply)
	}

	// For a failure the status is the answer, even if the explanation is cut short.
	reply.Body, reply.Cut = readUpTo(body, limit)
	return nil
}

// readUpTo reads at most limit bytes. It returns what it could read, and an error if that is
// not the whole body.
func readUpTo(body io.ReadCloser, limit int64) ([]byte, error) {
	data, err := io.ReadAll(http.MaxBytesReader(nil, body, limit))
	if err == nil {
		return data, nil
	}

	if isA[*http.MaxBytesError](err) {
		return data, fmt.Errorf("%w (%d bytes)", errTooLarge, limit)
	}
	return data, fmt.Errorf("the reply ended early: %w", err)
}
