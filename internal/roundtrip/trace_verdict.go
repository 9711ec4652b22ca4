// This file decides, from a request's trace, whether the server can have acted on a request that got no
// reply. A wrong "no" would have a write applied twice, so each "no" needs a proof.

package roundtrip

import (
	"context"
	"errors"
	"net/http"
	"regexp"
	"strings"
)

// judge says what became of req, for which transport gave err before any status came.
// neverLeft says that the server cannot have acted on it, and is true only if that is certain.
// stale says that a kept connection was at fault.
func (t *requestTrace) judge(transport http.RoundTripper, req *http.Request, err error) (neverLeft, stale bool) {
	if !t.connected.Load() {
		// If net/http looked for a connection and got none, it wrote nothing. If it did not
		// even look, the transport may be one that runs no hooks, and only its error can tell.
		soughtConn := t.firstHop.Load() != nil
		return soughtConn || isDialError(err) || isHandshakeFault(err), false
	}

	// The server has had the request, even if err is about a later try by a transport of the user's.
	if t.answered.Load() {
		return false, false
	}

	// net/http tries again when it blames the connection. A transport that wraps it may try
	// again for any reason, which proves nothing.
	if t.stoppedResend.Load() {
		return isNetHTTP(transport) && t.resendWasHarmless(req), true
	}

	// An interrupted request proves nothing, since net/http may still be writing it. A
	// transport of the user's may interrupt it with a context of its own.
	interrupted := req.Context().Err() != nil ||
		errors.Is(err, context.Canceled) ||
		errors.Is(err, context.DeadlineExceeded)
	if interrupted {
		return false, false
	}

	neverLeft = t.wasNotWritten() || wasTurnedAway(err)
	return neverLeft, neverLeft && t.reusedConn.Load()
}

// wasNotWritten reports whether net/http gave up before the request's headers had left.
func (t *requestTrace) wasNotWritten() bool {
	if t.body == nil {
		return !t.wroteHeaders.Load()
	}

	// net/http asks for the body as soon as the headers have left, unless it holds the body
	// back. A server may act on the headers alone, so that is no proof.
	return !t.body.wasRead.Load() && !t.heldBackBody.Load()
}

// resendWasHarmless reports whether net/http can have begun its second try of req only because
// the server had not acted on the first.
func (t *requestTrace) resendWasHarmless(req *http.Request) bool {
	// Over HTTP/1.1, net/http resends a write only if none of it was written, unless it has one of these
	// headers.
	if t.wroteHTTP1.Load() {
		return req.Header["Idempotency-Key"] == nil && req.Header["X-Idempotency-Key"] == nil
	}

	// Over HTTP/2, only REFUSED_STREAM leaves the connection in use. A new connection follows a
	// GOAWAY, which is harmless, but also a PROTOCOL_ERROR, which is not. net/http does not
	// tell which it was.
	return t.resendOnSameConn.Load()
}

// isNetHTTP reports whether transport is net/http's own, with nothing around it.
func isNetHTTP(transport http.RoundTripper) bool {
	if _, ok := transport.(Shared); ok {
		transport = http.DefaultTransport
	}

	switch transport.(type) {
	case *http.Transport, *tunedTransport:
		return true
	default:
		return false
	}
}

// turnedAwayTexts matches the start of the errors that prove a request was not processed. It
// must be the start, because other errors go on to quote what the server said.
var turnedAwayTexts = regexp.MustCompile(`^(http2: Transport: cannot retry err \[)?(` + strings.Join([]string{
	// A GOAWAY whose last stream is below the request's, whatever its code (RFC 9113, 6.8).
	`http2: Transport received Server's graceful shutdown GOAWAY`,
	`http2: Transport received GOAWAY from server`,

	// A reset of the request's own stream, with this code (RFC 9113, 8.7).
	`stream error: stream ID \d+; REFUSED_STREAM`,

	// An HTTP/1.1 connection that was closed before the request was handed to it.
	`http: server closed idle connection`,
}, "|") + `)`)

// wasTurnedAway reports whether err proves that the server did not process the request.
//
// net/http exports no type for these errors, so this goes by the text. Tests over real
// connections will notice if that changes.
func wasTurnedAway(err error) bool {
	return turnedAwayTexts.MatchString(rootCause(err).Error())
}
