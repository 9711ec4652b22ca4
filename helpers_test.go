package linkharbor_test

import (
	"context"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	lh "github.com/linkharbor/linkharbor"
	fake "github.com/linkharbor/linkharbor/linkharbortest"
)

const (
	tokenPath = "/v1/token"
	noPages   = `{"items":[]}`
	always    = -1 // Fault.Times
)

// bubble runs a subtest in virtual time, which starts at midnight UTC.
func bubble(t *testing.T, name string, test func(*testing.T)) {
	t.Helper()
	t.Run(name, func(t *testing.T) { synctest.Test(t, test) })
}

func header(pairs ...string) http.Header {
	h := http.Header{}
	for i := 0; i < len(pairs); i += 2 {
		h.Add(pairs[i], pairs[i+1])
	}
	return h
}

func rate(remaining int, more ...string) http.Header {
	return header(append(more, "X-RateLimit-Limit", "600", "X-RateLimit-Remaining", strconv.Itoa(remaining), "X-RateLimit-Bucket", "user")...)
}

func ok(h http.Header) fake.Fault { return fake.Fault{Status: 200, Header: h, Body: noPages} }

func throttle(retryAfter string) fake.Fault {
	return fake.Fault{Status: 429, Header: header("Retry-After", retryAfter), Body: `{"error":"rate_limited"}`}
}

func list(t *testing.T, client *lh.Client, opts ...lh.CallOption) error {
	_, err := client.ListPages(t.Context(), opts...)
	return err
}

// mustList makes n calls in a row, and returns how long they took.
func mustList(t *testing.T, client *lh.Client, n int, opts ...lh.CallOption) time.Duration {
	t.Helper()
	start := time.Now()
	for range n {
		require.NoError(t, list(t, client, opts...))
	}
	return time.Since(start)
}

// listAtOnce makes n calls together, and returns how long they took.
func listAtOnce(t *testing.T, client *lh.Client, n int, opts ...lh.CallOption) time.Duration {
	t.Helper()
	start := time.Now()
	var calls sync.WaitGroup
	for range n {
		calls.Go(func() { assert.NoError(t, list(t, client, opts...)) })
	}
	calls.Wait()
	return time.Since(start)
}

func listWithin(t *testing.T, client *lh.Client, limit time.Duration) error {
	ctx, cancel := context.WithTimeout(t.Context(), limit)
	defer cancel()
	_, err := client.ListPages(ctx)
	return err
}

// apiCalls returns the requests other than token exchanges.
func apiCalls(server *fake.Server) (calls []fake.Request) {
	for _, r := range server.Requests() {
		if r.URI != tokenPath {
			calls = append(calls, r)
		}
	}
	return calls
}

func asAPIError(t *testing.T, err error) *lh.APIError {
	t.Helper()
	var apiErr *lh.APIError
	require.ErrorAs(t, err, &apiErr)
	return apiErr
}

func assertRetryIn(t *testing.T, err error, want time.Duration) {
	t.Helper()
	at, known := lh.RetryAt(err)
	require.True(t, known, "no retry time in %v", err)
	assert.InDelta(t, want.Seconds(), time.Until(at).Seconds(), 0.1)
}

func assertBetween(t *testing.T, got, low, high time.Duration) {
	t.Helper()
	assert.GreaterOrEqual(t, got, low)
	assert.LessOrEqual(t, got, high)
}

type transportFunc func(*http.Request) (*http.Response, error)

func (f transportFunc) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// scripted returns a client with a fixed key, whose requests all go to answer.
func scripted(t *testing.T, answer transportFunc, opts ...lh.Option) *lh.Client {
	t.Helper()
	client, err := lh.NewClient(append([]lh.Option{
		lh.WithBaseURL(fake.BaseURL), lh.WithBearerToken("fixed-key"), lh.WithHTTPClient(&http.Client{Transport: answer}),
	}, opts...)...)
	require.NoError(t, err)
	return client
}

func respond(status int, h http.Header, body string) (*http.Response, error) {
	return &http.Response{StatusCode: status, Header: h, Body: io.NopCloser(strings.NewReader(body))}, nil
}

func another(t *testing.T, server *fake.Server, opts ...lh.Option) *lh.Client {
	t.Helper()
	client, err := server.Client(opts...)
	require.NoError(t, err)
	return client
}

// recorder collects values from concurrent callbacks.
type recorder[T any] struct {
	mu     sync.Mutex
	values []T
}

func (r *recorder[T]) add(value T) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.values = append(r.values, value)
}

func (r *recorder[T]) hook(_ context.Context, value T) { r.add(value) }

// take returns what came since the last take.
func (r *recorder[T]) take() []T {
	r.mu.Lock()
	defer r.mu.Unlock()
	values := r.values
	r.values = nil
	return values
}
