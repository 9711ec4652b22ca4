// This file looks into the errors that transports give.

package roundtrip

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"net/http"
)

// isA reports whether err, or an error that it wraps, has the type E.
func isA[E error](err error) bool {
	var target E
	return errors.As(err, &target)
}

// rootCause returns the innermost error that err wraps, or err itself if it wraps none.
func rootCause(err error) error {
	for {
		inner := errors.Unwrap(err)
		if inner == nil {
			return err
		}
		err = inner
	}
}

// failedOperation returns the network operation that err is about, such as "dial", or else "".
func failedOperation(err error) string {
	var opErr *net.OpError
	if !errors.As(err, &opErr) {
		return ""
	}
	return opErr.Op
}

// isDialError reports whether err comes from looking up the host or from connecting to it.
func isDialError(err error) bool {
	return isA[*net.DNSError](err) || failedOperation(err) == "dial"
}

// isHandshakeFault reports whether err comes from a bad certificate, or from a server that does
// not speak TLS. Both end the handshake before any request is written, and will do so again.
func isHandshakeFault(err error) bool {
	return isCertificateError(err) || isPlainHTTP(err)
}

// isCertificateError reports whether err says that the server's certificate was not accepted.
func isCertificateError(err error) bool {
	return isA[*tls.CertificateVerificationError](err) ||
		isA[x509.UnknownAuthorityError](err) ||
		isA[x509.HostnameError](err) ||
		isA[x509.CertificateInvalidError](err)
}

// isPlainHTTP reports whether err says that the server answered a TLS handshake in plain HTTP.
func isPlainHTTP(err error) bool {
	// A transport of the user's may go through an http.Client, which has an error for this.
	if errors.Is(err, http.ErrSchemeMismatch) {
		return true
	}

	var badRecord tls.RecordHeaderError
	return errors.As(err, &badRecord) && string(badRecord.RecordHeader[:]) == "HTTP/"
}
