package roundtrip

import (
	"bytes"
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"net/http/httptrace"
	"sync/atomic"
)

// requestTrace follows one request through net/http, by the hooks of httptrace. It has two jobs.
//
// The first is to keep net/http from sending the request twice. When a connection fails, net/http may try
// again on another, even with a write that the server has applied. It does not resend a body that it cannot
// rewind, so the request is given no GetBody. A request without a body is stopped in gotConn.
//
// The second is to note how far the request got, from which judge (trace_verdict.go) tells whether the server
// can have acted on it.
//
// net/http runs the hooks on goroutines of its own, so the notes are atomic.
type requestTrace struct {
	trace httptrace.ClientTrace

	// cancel ends the request's context.
	cancel context.CancelFunc

	// body is nil if the request has none.
	body *watchedBody

	// firstHop is the host and port that net/http sought a connection to, which are the proxy's
	// if there is one. It is nil until net/http begins to look.
	firstHop atomic.Pointer[string]

	// connected says that it got a connection, and reusedConn that an earlier request had used it.
	connected  atomic.Bool
	reusedConn atomic.Bool

	// http2Conn is that connection, if it speaks HTTP/2 over TLS.
	http2Conn atomic.Pointer[tls.Conn]

	// wroteHeaders says that the headers were written, though perhaps only to a buffer.
	wroteHeaders atomic.Bool

	// wroteHTTP1 says that they were written as HTTP/1.1. Only a write without a body notes it.
	wroteHTTP1 atomic.Bool

	// heldBackBody says that the headers left alone, because of "Expect: 100-continue".
	heldBackBody atomic.Bool

	// awaitingReply says that the headers have been written, and no byte of a reply has come.
	awaitingReply atomic.Bool

	// answered says that some byte of a reply has come.
	answered atomic.Bool

	// stoppedResend says that a second try began, and gotConn stopped it. resendOnSameConn says that it would
	// have used the same HTTP/2 connection as the first.
	stoppedResend    atomic.Bool
	resendOnSameConn atomic.Bool
}

// watch returns req with its body and context, ready to be sent once, and the trace that follows it. cancel
// must end ctx.
func watch(ctx context.Context, cancel context.CancelFunc, req http.Request, body []byte) (*http.Request, *requestTrace) {
	t := &requestTrace{cancel: cancel}
	t.trace = httptrace.ClientTrace{
		GetConn:              func(hostPort string) { t.firstHop.Store(&hostPort) },
		GotConn:              t.gotConn,
		WroteHeaders:         t.noteHeaders,
		Wait100Continue:      func() { t.heldBackBody.Store(true) },
		GotFirstResponseByte: t.noteAnswer,
	}

	// An empty body is left out. net/http would take it to be of unknown length, and would send
	// no "Content-Length: 0", without which some gateways refuse a POST.
	switch {
	case len(body) > 0:
		t.attachBody(&req, body)
	case !IsRead(req.Method):
		// This hook costs an allocation for each header, so other requests go without it.
		t.trace.WroteHeaderField = t.noteProtocol
	}

	return req.WithContext(httptrace.WithClientTrace(ctx, &t.trace)), t
}

// attachBody gives req a body that cannot be rewound, and that notes when it is read.
func (t *requestTrace) attachBody(req *http.Request, body []byte) {
	t.body = new(watchedBody)
	t.body.data.Reset(body)

	req.Body = t.body
	req.ContentLength = int64(len(body))
}

// gotConn is run each time that net/http has a connection for the request. If the request has
// been written and not answered, this connection is for a second try, which gotConn stops.
func (t *requestTrace) gotConn(info httptrace.GotConnInfo) {
	http2Conn := asHTTP2(info.Conn)

	isResend := t.awaitingReply.Load()
	if !isResend {
		t.connected.Store(true)
		t.reusedConn.Store(info.Reused)
		t.http2Conn.Store(http2Conn)
		return
	}

	t.resendOnSameConn.Store(http2Conn != nil && http2Conn == t.http2Conn.Load())
	t.stoppedResend.Store(true)
	t.cancel()

	// HTTP/1.1 writes the request before it looks at the context, so its connection must be
	// closed too. No other request is using it. An HTTP/2 connection carries other requests,
	// and there the cancel is enough.
	if http2Conn == nil {
		_ = info.Conn.Close()
	}
}

// noteProtocol is run for each header that is written. HTTP/2 has no Host header.
func (t *requestTrace) noteProtocol(name string, _ []string) {
	if name == "Host" {
		t.wroteHTTP1.Store(true)
	}
}

func (t *requestTrace) noteHeaders() {
	t.wroteHeaders.Store(true)
	t.awaitingReply.Store(true)
}

func (t *requestTrace) noteAnswer() {
	t.answered.Store(true)
	t.awaitingReply.Store(false)
}

// asHTTP2 returns conn if it speaks HTTP/2 over TLS, and otherwise nil.
func asHTTP2(conn net.Conn) *tls.Conn {
	tlsConn, ok := conn.(*tls.Conn)
	if !ok || tlsConn.ConnectionState().NegotiatedProtocol != "h2" {
		return nil
	}
	return tlsConn
}

// watchedBody is a request's body that notes whether anything has tried to read it.
type watchedBody struct {
	data    bytes.Reader
	wasRead atomic.Bool
}

func (b *watchedBody) Read(p []byte) (int, error) {
	b.wasRead.Store(true)
	return b.data.Read(p)
}

func (*watchedBody) Close() error {
	return nil
}
