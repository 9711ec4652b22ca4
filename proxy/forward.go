package proxy

// This file makes a caller's request a call of the client, and passes the service's answer back.

import (
	"bytes"
	"context"
	"errors"
	"io"
	"maps"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/linkharbor/linkharbor"
)

// endlessGrace is a grace period so long that it cuts off no request. The client's own time limit for an
// attempt comes first.
const endlessGrace = 24 * time.Hour

// forwarder makes the calls of the callers that have been let in.
type forwarder struct {
	baseURL        *url.URL
	maxWait        time.Duration
	timeout        time.Duration // 0 leaves it to the client
	minutes        *minuteLog
	failureReplies *failureReplies

	// calls counts the calls that are in the clients, and bytes their requests and replies.
	calls *semaphore.Weighted
	bytes *semaphore.Weighted

	// running ends when the proxy stops.
	running context.Context
}

// response is what a call's caller is sent: an answer of the proxy, or a reply of the service.
type response interface {
	write(http.ResponseWriter)
}

// awaitCalls returns when no call is in a client. It leaves no room for another.
func (f *forwarder) awaitCalls() {
	// This cannot fail, since its context never ends.
	_ = f.calls.Acquire(context.Background(), maxCalls)
}

// endKeepAliveIfStopping tells the caller to send nothing more on a connection that is soon to be closed.
func (f *forwarder) endKeepAliveIfStopping(w http.ResponseWriter) {
	if f.failureReplies.isStopping() {
		w.Header().Set("Connection", "close")
	}
}

func (f *forwarder) forward(w http.ResponseWriter, r *http.Request, c *call) {
	held := reservation{all: f.bytes}
	defer held.release()

	body, refusal := f.receive(r, &held)
	if refusal != nil {
		refuse(w, r, refusal)
		return
	}

	res := f.call(r, c, body, &held)

	// The proxy may have begun to stop while the call waited.
	f.endKeepAliveIfStopping(w)

	// A writer that takes no deadline has no connection that could stall.
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(replyTimeout))
	res.write(w)
}

// receive reads the body of r into held, or returns the answer that refuses r.
func (f *forwarder) receive(r *http.Request, held *reservation) ([]byte, *answer) {
	headerBytes := sizeOf(r.Header)
	if headerBytes > maxHeaderBytes {
		return nil, tooLarge(http.StatusRequestHeaderFieldsTooLarge, "headers", maxHeaderBytes)
	}
	if r.ContentLength > maxBodyBytes {
		return nil, tooLarge(http.StatusRequestEntityTooLarge, "body", maxBodyBytes)
	}
	if err := held.grow(headerBytes + len(r.RequestURI)); err != nil {
		return nil, f.failureReplies.refuseAsFull(err)
	}

	body, err := io.ReadAll(io.TeeReader(http.MaxBytesReader(nil, r.Body, maxBodyBytes), held))
	if errors.Is(err, errMemoryFull) {
		return nil, f.failureReplies.refuseAsFull(err)
	}
	if err != nil {
		return nil, unreadBody(err)
	}
	return body, nil
}

// call makes the call, and returns what its caller is to be sent. The client's copy of the reply can be
// freed once it has returned.
func (f *forwarder) call(r *http.Request, c *call, body []byte, held *reservation) response {
	hasRoom := !f.failureReplies.isStopping() && f.calls.TryAcquire(1)
	if !hasRoom {
		return f.failureReplies.refuseAsFull(errTooManyCalls)
	}
	defer f.calls.Release(1)

	resp, err := f.send(r.Context(), c, outbound(r, c.target, body))
	if err != nil {
		return f.failureReplies.answerFor(c, err)
	}

	// The body is in memory, so closing it cannot fail.
	defer func() { _ = resp.Body.Close() }()

	links{base: f.baseURL, target: c.target, proxy: originOf(r)}.rewrite(resp.Header)
	c.hideTokensInHeader(resp.Header)

	err = linkharbor.CheckResponse(resp)
	if wouldMislead(c, resp.StatusCode, err) {
		a := f.failureReplies.answerFor(c, err)
		a.Details.Location = resp.Header.Get("Location")
		return a
	}

	c.setRepeatsHeader(resp.Header, err)

	passed := readReply(c, resp)
	if err := held.growForReply(len(passed.body)); err != nil {
		return f.failureReplies.dropReply(c, resp.StatusCode, err)
	}
	return passed
}

// outbound returns the request for the client, which puts in its own token.
func outbound(r *http.Request, target *url.URL, body []byte) *http.Request {
	header := r.Header.Clone()
	dropHopByHop(header)
	dropForwarding(header)

	// The body is here already, so the service need not be asked whether to send it.
	header.Del("Expect")

	// The client copies the body. Unlike a bytes.Reader, Buffers drops what it has given, so a waiting
	// call holds only one copy.
	return &http.Request{Method: r.Method, URL: target, Header: header, Body: io.NopCloser(&net.Buffers{body})}
}

// send hands req to the client. It returns when the call has ended, and counts it.
func (f *forwarder) send(ctx context.Context, c *call, req *http.Request) (*http.Response, error) {
	preferred := takePreferences(req.Header, f.maxWait)

	opts := preferred.opts
	if f.timeout > 0 {
		opts = append(opts, linkharbor.AttemptTimeout(f.timeout))
	}
	if preferred.isAskingAgain {
		f.minutes.uncountRefusal()
	}

	ctx, end := c.upstream.programs.begin(c.observedIn(ctx), c.programID)
	defer end()

	ctx, release := f.limitWaiting(ctx, preferred.maxWait)
	defer release()

	// Call the transport directly. An http.Client would put the query, which may hold secrets, into its errors.
	resp, err := c.upstream.client.HTTPClient(opts...).Transport.RoundTrip(req.WithContext(ctx))

	// A call that asks again has waited before, for how long is not known. It counts as one that has
	// waited, even if it got through at once this time.
	waited, _ := c.waits()
	if preferred.isAskingAgain {
		waited = max(waited, noticeableWait)
	}

	f.minutes.noteCall(waited, errors.Is(err, linkharbor.ErrNotSent))
	return resp, err
}

// limitWaiting returns a context under which a call stops waiting when its caller hangs up, after maxWait,
// or when the proxy stops. None of those cuts off a request that has left, whose outcome would then be
// unknown. Call release when the call has ended.
func (f *forwarder) limitWaiting(untilHangUp context.Context, maxWait time.Duration) (_ context.Context, release func()) {
	waiting, stopWaiting := context.WithTimeout(untilHangUp, maxWait)
	stopWatchingProxy := context.AfterFunc(f.running, stopWaiting)

	// Graceful is what spares the requests that have left.
	graceful, endGrace := linkharbor.Graceful(waiting, endlessGrace)

	return graceful, func() {
		endGrace()
		stopWatchingProxy()
		stopWaiting()
	}
}

// reply is an answer of the service, ready to be passed on.
type reply struct {
	status int
	header http.Header
	body   []byte
}

func readReply(c *call, resp *http.Response) *reply {
	// Only the body of a failure can be cut short, and then the status is still the answer.
	var whole bytes.Buffer
	_, _ = io.Copy(&whole, resp.Body)
	body := c.withoutTokens(whole.Bytes())

	dropHopByHop(resp.Header)
	if c.method != http.MethodHead {
		resp.Header.Set("Content-Length", strconv.Itoa(len(body)))
	}
	return &reply{status: resp.StatusCode, header: resp.Header, body: body}
}

func (r *reply) write(w http.ResponseWriter) {
	// An entry without a value keeps net/http from guessing a type where the service gave none.
	w.Header()["Content-Type"] = nil
	maps.Copy(w.Header(), r.header)
	w.WriteHeader(r.status)

	// If this fails, the caller has gone, or has stopped reading.
	_, _ = w.Write(r.body)
}
