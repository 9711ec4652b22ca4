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

// witness follows one request through net/http, by the hooks of httptrace. It has two jobs.
//
// The first is to keep net/http from sending the request twice. When a connection fails,
// net/http may try again on another, even with a write that the server has applied. It does
// not resend a body that it cannot rewind, so the witness gives it no GetBody. A request
// without a body is stopped in gotConn.
//
// The second is to tell, after a failure, whether the request can have reached the server.
// That is judge.
//
// net/http runs the hooks on goroutines of its own, so the flags are atomic.
type witness struct {
	trace httptrace.ClientTrace

	// cancel ends the request's context.
	cancel context.CancelFunc

	// body is nil if the request has none.
	body *watchedBody

	// soughtConn says that net/http began to look for a connection.
	soughtConn atomic.Bool

	// connected says that it got one, and reusedConn that an earlier request had used it.
	connected  atomic.Bool
	reusedConn atomic.Bool

	// awaitingReply says that the headers have been written, and no byte of a reply has come.
	awaitingReply atomic.Bool

	// stoppedResend says that net/http began a second try, and the witness stopped it.
	stoppedResend atomic.Bool
}

// watch returns req with its body and context, ready to be sent once, and the witness that
// follows it. cancel must end ctx. repeatable says that the SDK may repeat the request.
func watch(
	ctx context.Context,
	cancel context.CancelFunc,
	req http.Request,
	body []byte,
	repeatable bool,
) (*http.Request, *witness) {
	w := &witness{cancel: cancel}
	w.trace = httptrace.ClientTrace{
		GetConn:              func(string) { w.soughtConn.Store(true) },
		GotConn:              w.gotConn,
		WroteHeaders:         func() { w.awaitingReply.Store(true) },
		GotFirstResponseByte: func() { w.awaitingReply.Store(false) },
	}

	// When a body keeps net/http from resending, its error says why it wanted to, and that can
	// prove that the server did not act. Stopping it in gotConn gives no such proof. So a write
	// that must not be repeated carries a body even if that is empty.
	needsProof := !repeatable && !IsRead(req.Method)
	if len(body) > 0 || needsProof {
		w.attachBody(&req, body)
	}

	return req.WithContext(httptrace.WithClientTrace(ctx, &w.trace)), w
}

// attachBody gives req a body that cannot be rewound, and that notes when it is read.
func (w *witness) attachBody(req *http.Request, body []byte) {
	w.body = new(watchedBody)
	w.body.data.Reset(body)

	req.Body = w.body
	req.ContentLength = int64(len(body))

	// net/http takes a body with a ContentLength of 0 to be of unknown length, and HTTP/1.1
	// would send it in chunks. So turn that off, and write the length by hand. net/http drops
	// a Content-Length that it finds in Header, but not one whose name is in lower case.
	if len(body) == 0 {
		req.TransferEncoding = []string{"identity"}
		req.Header["content-length"] = []string{"0"} //nolint:staticcheck // The lower case is meant.
	}
}

// gotConn is run each time that net/http has a connection for the request. If the request has
// been written and not answered, this connection is for a second try, which gotConn stops.
func (w *witness) gotConn(info httptrace.GotConnInfo) {
	isResend := w.awaitingReply.Load()
	if !isResend {
		w.connected.Store(true)
		w.reusedConn.Store(info.Reused)
		return
	}

	w.stoppedResend.Store(true)
	w.cancel()

	// HTTP/1.1 writes the request before it looks at the context, so its connection must be
	// closed too. No other request is using it. An HTTP/2 connection carries other requests,
	// and there the cancel is enough.
	if !isHTTP2(info.Conn) {
		_ = info.Conn.Close()
	}
}

func isHTTP2(conn net.Conn) bool {
	tlsConn, ok := conn.(*tls.Conn)
	return ok && tlsConn.ConnectionState().NegotiatedProtocol == "h2"
}

// judge says what became of a request that failed with err before any status came. neverLeft
// says that the server cannot have acted on it, and is true only if that is certain. stale
// says that a kept connection was at fault.
//
// interrupted says that the request's context has ended.
func (w *witness) judge(err error, interrupted bool) (neverLeft, stale bool) {
	if !w.connected.Load() {
		// If net/http looked for a connection and got none, it wrote nothing. If it did not
		// even look, the transport may be one that runs no hooks, and only its error can tell.
		return w.soughtConn.Load() || isDialError(err), false
	}

	// An interrupted request proves nothing, since net/http may still be writing it.
	if !interrupted {
		neverLeft = w.bodyWasNeverRead() || wasTurnedAway(err)
	}

	// net/http tries again when it blames the connection, so a stopped resend counts too.
	keptConnWasDead := neverLeft && w.reusedConn.Load()
	stale = keptConnWasDead || w.stoppedResend.Load()

	return neverLeft, stale
}

// bodyWasNeverRead reports whether the request has a body that net/http did not ask for.
// net/http asks as soon as it has written the headers, so it cannot have written the request.
func (w *witness) bodyWasNeverRead() bool {
	return w.body != nil && !w.body.wasRead.Load()
}

// isDialError reports whether err comes from looking up the host or from connecting to it.
func isDialError(err error) bool {
	if isA[*net.DNSError](err) {
		return true
	}

	var opErr *net.OpError
	return errors.As(err, &opErr) && opErr.Op == "dial"
}

// wasTurnedAway reports whether err is one of the two ways in which an HTTP/2 server promises
// that it did not process a request: a GOAWAY that leaves the request out, or REFUSED_STREAM.
//
// net/http exports no type for either, so this goes by the text. Tests that send real HTTP/2
// frames will notice if that changes.
func wasTurnedAway(err error) bool {
	text := err.Error()

	return strings.Contains(text, "graceful shutdown GOAWAY") ||
		strings.Contains(text, "received GOAWAY from server") ||
		strings.Contains(text, "REFUSED_STREAM")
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
