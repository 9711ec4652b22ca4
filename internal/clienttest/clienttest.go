// Package clienttest holds the helpers that both the root package's tests and the integration tests need.
// They make calls through the exported API, and build answers for the fake service to give. Only tests import it.
package clienttest

import (
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/linkharbor/linkharbor"
	"github.com/linkharbor/linkharbor/linkharbortest"
)

// TokenPath is the path of the token exchange.
const TokenPath = "/v1/token"

// List makes one ListPages call, and returns its error.
func List(t *testing.T, client *linkharbor.Client, opts ...linkharbor.CallOption) error {
	_, err := client.ListPages(t.Context(), opts...)
	return err
}

// MustList makes n calls in a row, and returns how long they took. It ends the test if one fails.
func MustList(t *testing.T, client *linkharbor.Client, n int, opts ...linkharbor.CallOption) time.Duration {
	t.Helper()

	start := time.Now()
	for range n {
		require.NoError(t, List(t, client, opts...))
	}
	return time.Since(start)
}

// APICalls returns the requests that server has had, other than token exchanges.
func APICalls(server *linkharbortest.Server) []linkharbortest.Request {
	var requests []linkharbortest.Request
	for _, request := range server.Requests() {
		if request.URI != TokenPath {
			requests = append(requests, request)
		}
	}
	return requests
}

// Throttle returns a 429 with the given Retry-After header.
func Throttle(retryAfter string) linkharbortest.Fault {
	return linkharbortest.Fault{
		Status: http.StatusTooManyRequests,
		Header: http.Header{"Retry-After": {retryAfter}},
		Body:   `{"error":"rate_limited"}`,
	}
}

// AssertBetween checks that got is from low to high, both included.
func AssertBetween(t *testing.T, got, low, high time.Duration) {
	t.Helper()

	assert.GreaterOrEqual(t, got, low)
	assert.LessOrEqual(t, got, high)
}

// TransportFunc is an http.RoundTripper made of one function.
type TransportFunc func(*http.Request) (*http.Response, error)

// RoundTrip calls f.
func (f TransportFunc) RoundTrip(r *http.Request) (*http.Response, error) {
	return f(r)
}

// Scripted returns a client with a fixed key, whose requests all go to answer.
func Scripted(t *testing.T, answer TransportFunc, opts ...linkharbor.Option) *linkharbor.Client {
	t.Helper()

	defaults := []linkharbor.Option{
		linkharbor.WithBaseURL(linkharbortest.BaseURL),
		linkharbor.WithBearerToken("fixed-key"),
		linkharbor.WithHTTPClient(&http.Client{Transport: answer}),
	}
	client, err := linkharbor.NewClient(append(defaults, opts...)...)
	require.NoError(t, err)
	return client
}

// Respond returns a response for a TransportFunc to give.
func Respond(status int, header http.Header, body string) (*http.Response, error) {
	return &http.Response{StatusCode: status, Header: header, Body: io.NopCloser(strings.NewReader(body))}, nil
}
