// Package roundtrip makes one HTTP exchange, and tells how far a failed one got.
package roundtrip

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"net/http/httptrace"
	"strings"
	"sync/atomic"
)

// Witness keeps net/http from sending a request twice, and sees how far it got.
// net/http would resend unseen by the pacer, and even a write that has been applied.
type Witness struct {
	trace  httptrace.ClientTrace
	cancel context.CancelFunc
	body   *watchedBody // nil if there is none

	dialing, connected, reused, unanswered, stopped atomic.Bool
}

// Watch prepares req to be sent once with body. cancel must end ctx.
func Watch(ctx context.Context, cancel context.CancelFunc, req *http.Request, body []byte, repeatable bool) (*http.Request, *Witness) {
	w := &Witness{cancel: cancel}
	w.trace = httptrace.ClientTrace{
		GetConn:              func(string) { w.dialing.Store(true) },
		GotConn:              w.gotConn,
		WroteHeaders:         func() { w.unanswered.Store(true) },
		GotFirstResponseByte: func() { w.unanswered.Store(false) },
	}
	// net/http cannot resend a body without GetBody, and says why it wanted to. Only
	// a write that we must not repeat needs that reason enough to carry an empty one.
	if len(body) > 0 || !repeatable && !IsRead(req.Method) {
		w.body = new(watchedBody)
		w.body.data.Reset(body)
		req.Body, req.ContentLength = w.body, int64(len(body))
		if len(body) == 0 {
			// HTTP/1.1 would chunk it. A name in lower case gets past net/http's filter.
			req.TransferEncoding, req.Header["content-length"] = []string{"identity"}, []string{"0"} //nolint:staticcheck // see above
		}
	}
	return req.WithContext(httptrace.WithClientTrace(ctx, &w.trace)), w
}

// IsRead reports whether HTTP defines method as having no effect.
func IsRead(method string) bool {
	return method == http.MethodGet || method == http.MethodHead || method == http.MethodOptions || method == http.MethodTrace
}

// gotConn stops a second try of a request that is still unanswered.
func (w *Witness) gotConn(info httptrace.GotConnInfo) {
	if !w.unanswered.Load() {
		w.connected.Store(true)
		w.reused.Store(info.Reused)
		return
	}
	w.stopped.Store(true)
	w.cancel()
	// HTTP/1.1 writes before it looks at the context. Its connection is ours alone.
	if secure, ok := info.Conn.(*tls.Conn); !ok || secure.ConnectionState().NegotiatedProtocol != "h2" {
		_ = info.Conn.Close() // it is being thrown away
	}
}

// Stopped reports whether the request was ended to keep it from going out again.
func (w *Witness) Stopped() bool { return w.stopped.Load() }

// NeverLeft reports whether the request that failed with err cannot have been
// processed. interrupted says that its context ended, perhaps in mid-write.
func (w *Witness) NeverLeft(err error, interrupted bool) bool {
	if !w.connected.Load() {
		var opErr *net.OpError
		return w.dialing.Load() || errors.As(err, new(*net.DNSError)) || errors.As(err, &opErr) && opErr.Op == "dial"
	}
	// net/http asks for the body as soon as the head has been written.
	return !interrupted && (w.body != nil && !w.body.asked.Load() || turnedAway(err))
}

// Stale reports whether a kept connection was at fault, so that another may well work.
func (w *Witness) Stale(err error, interrupted bool) bool {
	return w.Stopped() || w.reused.Load() && w.NeverLeft(err, interrupted)
}

// turnedAway recognises the two ways in which HTTP/2 promises that a stream was not
// processed. net/http exports no type for either; tests on real frames guard the text.
func turnedAway(err error) bool {
	text := err.Error()
	return strings.Contains(text, "graceful shutdown GOAWAY") || strings.Contains(text, "received GOAWAY from server") ||
		strings.Contains(text, "REFUSED_STREAM")
}

type watchedBody struct {
	data  bytes.Reader
	asked atomic.Bool
}

func (b *watchedBody) Read(p []byte) (int, error) {
	b.asked.Store(true)
	return b.data.Read(p)
}

func (*watchedBody) Close() error { return nil }
