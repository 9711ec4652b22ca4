package linkharbor

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/linkharbor/linkharbor/internal/address"
	"github.com/linkharbor/linkharbor/internal/call"
	"github.com/linkharbor/linkharbor/internal/roundtrip"
	"github.com/linkharbor/linkharbor/internal/wire"
)

// maxURIBytes is the service's limit on a path and its query together.
const maxURIBytes = 16 << 10

// CallOption configures one call. If an option is invalid, the call sends nothing and returns an
// error that matches [ErrNotSent]. The zero CallOption is invalid.
type CallOption struct {
	apply func(*request) error
}

// request is a call that is being built. The options write to it.
type request struct {
	call.Call

	// capture is from Capture, and may be nil.
	capture *Response
}

// newRequest returns a request with the client's defaults, as changed by opts. Every kind of call
// begins here, and then adds its body and its decoder.
func newRequest(config *call.Config, method string, target url.URL, opts []CallOption) (*request, error) {
	method = strings.ToUpper(strings.TrimSpace(method))
	if !wire.IsToken(method) {
		return nil, errors.New("linkharbor: the method must be a word such as GET or POST")
	}

	req := new(request)
	req.Cost = 1
	req.HTTP = roundtrip.Request{
		Method:     method,
		URL:        target,
		Timeout:    config.AttemptTimeout,
		Repeatable: config.Retry.Repeats(method),
	}

	for _, opt := range opts {
		if opt.apply == nil {
			return nil, errors.New("linkharbor: a zero CallOption was given")
		}
		if err := opt.apply(req); err != nil {
			return nil, err
		}
	}

	// The size is known only after the options, because Query adds to it.
	size := len(req.HTTP.URL.RequestURI())
	if size > maxURIBytes {
		return nil, fmt.Errorf("%w: path and query are %d bytes, and the limit is %d", ErrTooLarge, size, maxURIBytes)
	}
	return req, nil
}

// isCallOption reports whether the in or out of Client.Do is in fact an option. Both take any
// type, so a call that leaves one of them out still compiles.
func isCallOption(argument any) bool {
	switch argument.(type) {
	case CallOption, *CallOption, []CallOption:
		return true
	default:
		return false
	}
}

// Query adds a parameter to the query, and escapes its key and value. It may be given several
// times, also with the same key. The key must not be empty.
func Query(key, value string) CallOption {
	return CallOption{apply: func(req *request) error {
		if key == "" {
			return errors.New("linkharbor: Query needs a key")
		}

		if req.HTTP.URL.RawQuery != "" {
			req.HTTP.URL.RawQuery += "&"
		}
		req.HTTP.URL.RawQuery += url.QueryEscape(key) + "=" + url.QueryEscape(value)
		return nil
	}}
}

// Header sets a header of the request, in place of any value that it had.
//
// A malformed name, or a value that holds a control character, is an error. So are the headers
// that the client manages: Authorization, Host, Content-Length, Transfer-Encoding and
// Accept-Encoding.
func Header(name, value string) CallOption {
	name = http.CanonicalHeaderKey(strings.TrimSpace(name))
	value = strings.TrimSpace(value)

	return CallOption{apply: func(req *request) error {
		if !wire.IsToken(name) {
			return errors.New("linkharbor: a header needs a name that is one word of letters, digits, dashes and the like")
		}
		if wire.HasControl(value) {
			return fmt.Errorf("linkharbor: the value of header %s holds a control character", name)
		}
		if slices.Contains(roundtrip.ManagedHeaders(), name) {
			return fmt.Errorf("linkharbor: header %s is set by the client", name)
		}

		req.HTTP.SetHeader(name, value)
		return nil
	}}
}

// Path builds a path for [Client.Do]. It puts the ids, in order, in place of each {name} of
// template. Each id loses the spaces around it, and is escaped so that it stays one segment:
//
//	Path("/v1/pages/{id}", "a/b") // "/v1/pages/a%2Fb"
//
// It returns an error if there is not one id for each placeholder. It also refuses an id that is
// empty, "." or "..", because those would lead to another endpoint.
func Path[S ~string](template string, ids ...S) (string, error) {
	return address.Fill(template, ids)
}
