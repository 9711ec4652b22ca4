package integration_test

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

// list makes one ListPages call, and returns its error.
func list(t *testing.T, client *linkharbor.Client, opts ...linkharbor.CallOption) error {
	_, err := client.ListPages(t.Context(), opts...)
	return err
}

// mustList makes n calls in a row, and returns how long they took. It ends the test if one fails.
func mustList(t *testing.T, client *linkharbor.Client, n int, opts ...linkharbor.CallOption) time.Duration {
	t.Helper()

	start := time.Now()
	for range n {
		require.NoError(t, list(t, client, opts...))
	}
	return time.Since(start)
}

// apiCalls returns the requests that server has had, other than token exchanges.
func apiCalls(server *linkharbortest.Server) []linkharbortest.Request {
	var requests []linkharbortest.Request
	for _, request := range server.Requests() {
		if request.URI != tokenPath {
			requests = append(requests, request)
		}
	}
	return requests
}

// throttle returns a 429 with the given Retry-After header.
func throttle(retryAfter string) linkharbortest.Fault {
	return linkharbortest.Fault{
		Status: http.StatusTooManyRequests,
		Header: http.Header{"Retry-After": {retryAfter}},
		Body:   `{"error":"rate_limited"}`,
	}
}

// assertBetween checks that got is from low to high, both included.
func assertBetween(t *testing.T, got, low, high time.Duration) {
	t.Helper()

	assert.GreaterOrEqual(t, got, low)
	assert.LessOrEqual(t, got, high)
}

// transportFunc is an http.RoundTripper made of one function.
type transportFunc func(*http.Request) (*http.Response, error)

// RoundTrip calls f.
func (f transportFunc) RoundTrip(r *http.Request) (*http.Response, error) {
	return f(r)
}

// scripted returns a client with a fixed key, whose requests all go to answer.
func scripted(t *testing.T, answer transportFunc, opts ...linkharbor.Option) *linkharbor.Client {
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

// respond returns a response for a transportFunc to give.
func respond(status int, header http.Header, body string) (*http.Response, error) {
	return &http.Response{StatusCode: status, Header: header, Body: io.NopCloser(strings.NewReader(body))}, nil
}
