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

// witness keeps net/http from sending a request twice, and sees how far it got.
// net/http would resend unseen by the pacer, and even a write that has been applied.
type witness struct {
	trace  httptrace.ClientTrace
	cancel context.CancelFunc
	body   *watchedBody // nil if there is none

	dialing, connected, reused, unanswered, stopped atomic.Bool
}

// watch prepares req to be sent once with body. cancel must end ctx.
func watch(ctx context.Context, cancel context.CancelFunc, req http.Request, body []byte, repeatable bool) (*http.Request, *witness) {
	w := &witness{cancel: cancel}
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
func (w *witness) gotConn(info httptrace.GotConnInfo) {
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

// judge tells whether a request that got no answer cannot have been processed, and
// whether a kept connection was at fault. interrupted says that its context ended,
// perhaps in mid-write.
func (w *witness) judge(err error, interrupted bool) (neverLeft, stale bool) {
	if !w.connected.Load() {
		var opErr *net.OpError
		return w.dialing.Load() || errors.As(err, new(*net.DNSError)) || errors.As(err, &opErr) && opErr.Op == "dial", false
	}
	// net/http asks for the body as soon as the head has been written.
	neverLeft = !interrupted && (w.body != nil && !w.body.asked.Load() || turnedAway(err))
	return neverLeft, w.stopped.Load() || neverLeft && w.reused.Load()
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
