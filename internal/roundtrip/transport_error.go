package roundtrip

import (
	"errors"
	"net/http"
	"net/url"

	"github.com/linkharbor/linkharbor/internal/retry"
	"github.com/linkharbor/linkharbor/internal/secret"
)

// TransportError describes a round trip that brought no whole reply.
type TransportError struct {
	// Err is what went wrong. It is safe to print.
	Err error

	// NeverLeft says that the server cannot have acted on the request. If it is false, the
	// server may or may not have.
	NeverLeft bool

	// WasCutOff says that the end of the call's context has ended the request. Err is then that context's.
	WasCutOff bool

	// Stale says that a kept connection was at fault, so that another may well work.
	Stale bool

	// Lasting says that another attempt would fail in the same way. Together with NeverLeft, it
	// means a fault in the client's set-up, such as a proxy that refuses it.
	Lasting bool
}

// Attempt returns what the retry policy needs to know of e.
func (e *TransportError) Attempt() retry.Attempt {
	return retry.Attempt{Kind: e.kind(), MayHaveRun: !e.NeverLeft}
}

func (e *TransportError) kind() retry.Kind {
	switch {
	case e.Stale:
		return retry.Stale
	case e.Lasting:
		return retry.Final
	default:
		return retry.Transient
	}
}

// setCause sets e.Err to an error from the transport, with the request's query struck out of it. It also sets
// Lasting, if the error shows a fault in the client's set-up.
func (e *TransportError) setCause(err error, query string) {
	if isHandshakeFault(err) || isProxyRefusal(err) {
		e.Lasting = true
	}

	// crypto/tls's own words for this do not say what is wrong.
	if isPlainHTTP(err) {
		err = http.ErrSchemeMismatch
	}
	e.Err = withoutQuery(err, query)
}

// withoutQuery returns err in a form that does not print query, which may hold secrets.
// net/http's own transport never prints it, but a transport of the user's may.
func withoutQuery(err error, query string) error {
	// A url.Error prints the whole URL, so only its cause is kept.
	var urlErr *url.Error
	for errors.As(err, &urlErr) {
		if urlErr.Err == nil {
			return errors.New("the transport failed, and gave no cause")
		}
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
