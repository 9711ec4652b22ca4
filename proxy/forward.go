package proxy

// This file makes a caller's request a call of the client, and passes the service's answer back.

import (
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

// endlessGrace lets a request that has left go on until the client's own time limit for an attempt.
const endlessGrace = 24 * time.Hour

// forwarder makes the calls of the callers that have been let in.
type forwarder struct {
	client  *linkharbor.Client
	maxWait time.Duration
	minutes *minuteLog
	endings *endings

	// calls counts the calls that are in the client, and bytes their headers and bodies.
	calls *semaphore.Weighted
	bytes *semaphore.Weighted

	// running ends when the proxy stops.
	running context.Context
}

// awaitCalls returns when no call is in the client. It leaves no room for another.
func (f *forwarder) awaitCalls() {
	// This cannot fail, since its context never ends.
	_ = f.calls.Acquire(context.Background(), maxCalls)
}

func (f *forwarder) forward(w http.ResponseWriter, r *http.Request, target *url.URL) {
	held := holding{all: f.bytes}
	defer held.release()

	body, refusal := f.receive(r, &held)
	if refusal != nil {
		refuse(w, r, refusal)
		return
	}

	c := &call{method: methodOf(r)}
	resp, err := f.send(r.Context(), c, outbound(r, target, body))
	if err != nil {
		f.endings.answerFor(c, target, err).write(w)
		return
	}

	// The body is in memory, so closing it cannot fail.
	defer func() { _ = resp.Body.Close() }()

	if err := linkharbor.CheckResponse(resp); wouldMislead(c, resp.StatusCode, err) {
		f.endings.answerFor(c, target, err).write(w)
		return
	}
	relay(w, c, resp)
}

// receive reads the body of r into held, or returns the answer that refuses r.
func (f *forwarder) receive(r *http.Request, held *holding) ([]byte, *answer) {
	headerBytes := sizeOf(r.Header)
	if headerBytes > maxHeaderBytes {
		return nil, tooLarge(http.StatusRequestHeaderFieldsTooLarge, "headers", maxHeaderBytes)
	}
	if r.ContentLength > maxBodyBytes {
		return nil, tooLarge(http.StatusRequestEntityTooLarge, "body", maxBodyBytes)
	}
	if held.grow(headerBytes+len(r.RequestURI)) != nil {
		return nil, f.endings.turnAway()
	}

	body, err := io.ReadAll(io.TeeReader(http.MaxBytesReader(nil, r.Body, maxBodyBytes), held))
	if errors.Is(err, errFull) {
		return nil, f.endings.turnAway()
	}
	if err != nil {
		return nil, unreadBody(err)
	}
	return body, nil
}

// outbound returns the request for the client, which puts in its own token.
func outbound(r *http.Request, target *url.URL, body []byte) *http.Request {
	header := r.Header.Clone()
	dropHopByHop(header)

	// The body is here already, so the caller's wish to be asked for it has been met.
	header.Del("Expect")

	// The client copies the body. Unlike a bytes.Reader, Buffers drops what it has given, so a waiting
	// call holds only one copy.
	return &http.Request{Method: r.Method, URL: target, Header: header, Body: io.NopCloser(&net.Buffers{body})}
}

// send makes the call. Its waiting ends when its patience does, when the caller hangs up, or when the
// proxy stops. None of those cuts off a request that has left.
func (f *forwarder) send(caller context.Context, c *call, req *http.Request) (*http.Response, error) {
	// A proxy that is stopping has room for no call.
	if f.endings.isStopping() {
		return nil, errFull
	}

	hasRoom := f.calls.TryAcquire(1)
	if !hasRoom {
		return nil, errFull
	}
	defer f.calls.Release(1)

	patience, opts := wishesOf(req.Header, f.maxWait)
	waiting, stopWaiting := context.WithTimeout(c.observedIn(caller), patience)
	defer stopWaiting()

	stopWatching := context.AfterFunc(f.running, stopWaiting)
	defer stopWatching()

	ctx, release := linkharbor.Graceful(waiting, endlessGrace)
	defer release()

	// Call the transport directly. An http.Client would put the query, which may hold secrets, into its errors.
	resp, err := f.client.HTTPClient(opts...).Transport.RoundTrip(req.WithContext(ctx))

	waited, _ := c.waits()
	f.minutes.noteCall(waited, errors.Is(err, linkharbor.ErrNotSent))
	return resp, err
}

// relay writes the service's answer to the caller.
func relay(w http.ResponseWriter, c *call, resp *http.Response) {
	// Only the body of a failure can be cut short, and then the status is still the answer.
	body, _ := io.ReadAll(resp.Body)
	body = c.hideTokens(resp.Header, body)

	dropHopByHop(resp.Header)
	if c.method != http.MethodHead {
		resp.Header.Set("Content-Length", strconv.Itoa(len(body)))
	}

	// An entry without a value keeps net/http from guessing a type where the service gave none.
	w.Header()["Content-Type"] = nil
	maps.Copy(w.Header(), resp.Header)
	w.WriteHeader(resp.StatusCode)

	// If this fails, the caller has gone.
	_, _ = w.Write(body)
}

// dropHopByHop removes the headers that are about one connection, and not about the message.
func dropHopByHop(header http.Header) {
	for _, name := range members(header, "Connection") {
		header.Del(name)
	}

	for _, name := range []string{
		"Connection", "Keep-Alive", "Proxy-Authenticate", "Proxy-Authorization", "Proxy-Connection",
		"Te", "Trailer", "Transfer-Encoding", "Upgrade",
	} {
		header.Del(name)
	}
}
