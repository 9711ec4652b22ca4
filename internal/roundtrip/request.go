package roundtrip

import (
	"fmt"
	"net/http"
	"net/url"
	"time"
)

// Request is all that a [Sender] needs for one round trip. Sending does not change it, so
// the same Request serves for every attempt of a call.
type Request struct {
	Method string
	URL    url.URL

	// Header holds the caller's own headers. They replace the SDK's of the same name.
	Header http.Header

	// Authorization and ContentType are the values of those headers. An empty one is not sent.
	Authorization string
	ContentType   string

	Body []byte

	// Timeout bounds the round trip, including the reading of the reply.
	Timeout time.Duration

	// Repeatable says that the request may be sent again even if it has taken effect.
	Repeatable bool

	// WholeFailure has the body of a failure read as far as that of a success, and not only
	// up to MaxErrorBytes. It is for a reply that goes on to another library.
	WholeFailure bool
}

// SetHeader sets one of the caller's headers, in place of any value that it had.
func (r *Request) SetHeader(name, value string) {
	if r.Header == nil {
		r.Header = http.Header{}
	}
	r.Header.Set(name, value)
}

// Key returns a text that is the same for requests with the same path, query, headers and
// body. It leaves out the method and the host, so it is for comparing one client's GETs.
func (r *Request) Key() string {
	// fmt prints a map in the order of its keys, and %q keeps the parts apart.
	return fmt.Sprintf("%q %q %q", r.URL.RequestURI(), map[string][]string(r.Header), r.Body)
}

// IsRead reports whether HTTP defines method as having no effect on the server.
func IsRead(method string) bool {
	switch method {
	case http.MethodGet, http.MethodHead, http.MethodOptions, http.MethodTrace:
		return true
	default:
		return false
	}
}
