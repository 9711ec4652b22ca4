package integration_test

import (
	"context"
	"net/http"
	"strconv"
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
