package roundtrip

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net/http"
	"net/url"

	"github.com/linkharbor/linkharbor/internal/retry"
	"github.com/linkharbor/linkharbor/internal/secret"
)

// Breakdown describes a round trip that brought no whole reply.
type Breakdown struct {
	// Err is what went wrong. It is safe to print.
	Err error

	// NeverLeft says that the server cannot have acted on the request. If it is false, the
	// server may or may not have.
	NeverLeft bool

	// Stale says that a kept connection was at fault, so that another may well work.
	Stale bool

	// Lasting says that another attempt would fail in the same way.
	Lasting bool
}

// Outcome returns what the retry rule needs to know of b.
func (b *Breakdown) Outcome() retry.Outcome {
	return retry.Outcome{Class: b.class(), MayHaveRun: !b.NeverLeft}
}

func (b *Breakdown) class() retry.Class {
	switch {
	case b.Stale:
		return retry.Stale
	case b.Lasting:
		return retry.Final
	default:
		return retry.Transient
	}
}

// setTransportError sets b.Err to an error from the transport, with the request's query
// struck out of it.
//
// A bad certificate, or a server that does not speak TLS, ends the handshake before any
// request is written, and will do so again. For those it also sets NeverLeft and Lasting.
func (b *Breakdown) setTransportError(err error, query string) {
	switch {
	case isCertificateError(err):
		b.Err = withoutQuery(err, query)
		b.NeverLeft = true
		b.Lasting = true
	case isPlainHTTP(err):
		b.Err = http.ErrSchemeMismatch
		b.NeverLeft = true
		b.Lasting = true
	default:
		b.Err = withoutQuery(err, query)
	}
}

// isA reports whether err, or an error that it wraps, has the type E.
func isA[E error](err error) bool {
	var target E
	return errors.As(err, &target)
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

// withoutQuery returns err in a form that does not print query, which may hold secrets.
// net/http's own transport never prints it, but a transport of the user's may.
func withoutQuery(err error, query string) error {
	// A url.Error prints the whole URL, so only its cause is kept.
	var urlErr *url.Error
	for errors.As(err, &urlErr) {
		err = urlErr.Err
	}

	hide := secret.Redactor([]string{query})
	text := hide(err.Error())
	if text == err.Error() {
		return err
	}
	return &rewordedError{text: text, cause: &err}
}

// rewordedError gives an error another text. errors.Is and errors.As still find the cause.
type rewordedError struct {
	text string

	// cause is behind a pointer, so that %#v prints an address and not the original text.
	cause *error
}

func (e *rewordedError) Error() string {
	return e.text
}

func (e *rewordedError) Unwrap() error {
	return *e.cause
}
