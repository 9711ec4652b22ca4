package linkharbor

import (
	"errors"
	"fmt"
	"net/url"
	"strings"

	"github.com/linkharbor/linkharbor/internal/address"
	"github.com/linkharbor/linkharbor/internal/pacer/rule"
	"github.com/linkharbor/linkharbor/internal/roundtrip"
	"github.com/linkharbor/linkharbor/internal/wire"
)

// maxURIBytes is the service's limit on a path and its query together.
const maxURIBytes = 16 << 10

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

// newRequest returns a request with the client's defaults, as changed by opts. Every kind of call
// begins here, and then adds its body and its decoder.
func (c *chain) newRequest(method string, target url.URL, opts []CallOption) (*request, error) {
	method = strings.ToUpper(strings.TrimSpace(method))
	if !wire.IsToken(method) {
		return nil, errors.New("linkharbor: the method must be a word such as GET or POST")
	}

	req := &request{
		http: roundtrip.Request{
			Method:     method,
			URL:        target,
			Timeout:    c.attemptTimeout,
			Repeatable: c.policy.Repeats(method),
		},
		pace: rule.Request{Cost: 1},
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
	size := len(req.http.URL.RequestURI())
	if size > maxURIBytes {
		return nil, fmt.Errorf("%w: path and query are %d bytes, and the limit is %d", ErrTooLarge, size, maxURIBytes)
	}
	return req, nil
}
