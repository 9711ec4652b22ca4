package integration_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	lh "github.com/linkharbor/linkharbor"
	fake "github.com/linkharbor/linkharbor/linkharbortest"
)

func TestEachDocumentedCodeMatchesOneSentinel(t *testing.T) {
	sentinels := []error{
		lh.ErrRateLimited, lh.ErrQuotaExhausted, lh.ErrUnauthorized, lh.ErrKeyLocked, lh.ErrInsufficientScope,
		lh.ErrFeatureNotAvailable, lh.ErrTooLarge, lh.ErrValidation, lh.ErrOutcomeUnknown,
	}
	for _, c := range []struct {
		status int
		code   string
		want   error
	}{
		{429, "rate_limited", lh.ErrRateLimited},
		{429, "", lh.ErrRateLimited},
		{429, "quota_exceeded", lh.ErrQuotaExhausted},
		{429, "api_key_locked", lh.ErrKeyLocked},
		{401, "", lh.ErrUnauthorized},
		{401, "invalid_secret", lh.ErrUnauthorized},
		{401, "signature_invalid", lh.ErrUnauthorized},
		{403, "insufficient_scope", lh.ErrInsufficientScope},
		{403, "feature_not_available", lh.ErrFeatureNotAvailable},
		{413, "request_too_large", lh.ErrTooLarge},
		{413, "payload_too_large", lh.ErrTooLarge},
		{422, "validation_failed", lh.ErrValidation},
		{400, "invalid_json", lh.ErrValidation},
		{404, "", nil},
	} {
		client := scripted(t, func(*http.Request) (*http.Response, error) {
			return respond(c.status, nil, `{"error":"`+c.code+`","message":"Zu viele"}`)
		}, lh.WithRateLimitRetries(0, 0, 0))
		for _, err := range []error{list(t, client), &lh.APIError{StatusCode: c.status, Code: c.code}} {
			for _, sentinel := range sentinels {
				assert.Equal(t, errors.Is(c.want, sentinel), errors.Is(err, sentinel), "%v as %v", err, sentinel)
			}
		}
	}
}

func TestDetailsAreReachableAndInTheMessage(t *testing.T) {
	server, client := fake.Start(t)
	err := client.Do(t.Context(), "PUT", "/v1/x", strings.Repeat("a", 70_000), nil)
	limit, known := asAPIError(t, err).MaxBytes()
	assert.True(t, known)
	assert.EqualValues(t, 65536, limit)
	require.ErrorContains(t, err, "65536")
	assert.Equal(t, 599, asAPIError(t, err).Quota.Rate.Remaining)

	server.Inject(fake.Fault{Status: 422, Body: `{"error":"validation_failed","message":"line\nbreak","details":{"field":"title"}}`})
	err = client.Do(t.Context(), "PUT", "/v1/x", nil, nil)
	assert.JSONEq(t, `{"field":"title"}`, string(asAPIError(t, err).Details))
	require.EqualError(t, err, `linkharbor: PUT /v1/x: 422 validation_failed: line break (details {"field":"title"})`)
	assert.Equal(t, 2, server.Stats().Calls, "neither is retried")
}

func TestOddReplies(t *testing.T) {
	html := func(status int) fake.Fault {
		return fake.Fault{Status: status, Header: header("Content-Type", "text/html", "Retry-After", "3"), Body: "<h1>Gateway\x1b[31m</h1>" + strings.Repeat("x", 5000)}
	}
	bubble(t, "an HTML 429 is honoured", func(t *testing.T) {
		server, client := fake.Start(t)
		server.Inject(html(429))
		assertBetween(t, mustList(t, client, 1), 3*time.Second, 5*time.Second)
	})
	bubble(t, "an HTML 502 or 200 is named, and not quoted", func(t *testing.T) {
		server, client := fake.Start(t, lh.WithRetries(0, 0))
		server.Inject(html(502), html(200), html(200))
		for i, err := range []error{list(t, client), list(t, client), client.Do(t.Context(), "DELETE", "/v1/x", nil, nil)} {
			assert.Equal(t, []int{502, 200, 200}[i], asAPIError(t, err).StatusCode)
			require.ErrorContains(t, err, "(text/html body)")
			assert.NotContains(t, err.Error(), "Gateway")
			assert.Less(t, len(err.Error()), 300)
		}
	})
	bubble(t, "a 200 that ends early is repeated if safe", func(t *testing.T) {
		for _, end := range []error{io.EOF, io.ErrUnexpectedEOF} {
			attempts := 0
			client := scripted(t, func(*http.Request) (*http.Response, error) {
				if attempts++; attempts == 2 {
					return respond(200, nil, `{"b":2}`)
				}
				return &http.Response{StatusCode: 200, Body: io.NopCloser(io.MultiReader(strings.NewReader(`{"a":1,`), iotest.ErrReader(end)))}, nil
			})
			var out map[string]int
			require.NoError(t, client.Do(t.Context(), "GET", "/v1/x", nil, &out))
			require.ErrorIs(t, client.Do(t.Context(), "POST", "/v1/x", nil, &out), lh.ErrOutcomeUnknown)
			assert.Equal(t, map[string]int{"b": 2}, out)
			assert.Equal(t, 3, attempts)
		}
	})
	bubble(t, "a 204 or an empty body is a success", func(t *testing.T) {
		server, client := fake.Start(t)
		server.Inject(fake.Fault{Status: 204}, fake.Fault{Status: 200, Body: "\n"})
		for range 2 {
			assert.NoError(t, client.Do(t.Context(), "DELETE", "/v1/x", nil, new(int)))
		}
	})
	bubble(t, "an endless body is refused at the cap", func(t *testing.T) {
		for status, want := range map[int]string{200: "WithMaxReplyBytes", 404: "404"} {
			body := &endless{}
			client := scripted(t, func(*http.Request) (*http.Response, error) {
				return &http.Response{StatusCode: status, Body: io.NopCloser(body)}, nil
			}, lh.WithMaxReplyBytes(1<<16))
			require.ErrorContains(t, list(t, client), want)
			assert.LessOrEqual(t, body.read, 1<<16+1)
		}
	})
	bubble(t, "large integers keep their digits", func(t *testing.T) {
		server, client := fake.Start(t)
		server.Inject(fake.Fault{Status: 200, Body: `{"n":9007199254740993}`, Times: 2})
		var typed struct{ N int64 }
		var loose any
		require.NoError(t, client.Do(t.Context(), "GET", "/v1/x", nil, &typed))
		require.NoError(t, client.Do(t.Context(), "GET", "/v1/x", nil, &loose))
		assert.EqualValues(t, 9007199254740993, typed.N)
		assert.Equal(t, map[string]any{"n": json.Number("9007199254740993")}, loose)
	})
}

type endless struct{ read int }

func (e *endless) Read(p []byte) (int, error) {
	e.read += len(p)
	return len(p), nil
}

func TestReplyCapAppliesAfterDecompression(t *testing.T) {
	var packed bytes.Buffer
	zipper := gzip.NewWriter(&packed)
	_, err := zipper.Write(make([]byte, 1<<20))
	require.NoError(t, errors.Join(err, zipper.Close()))
	server := fake.New()
	server.Inject(fake.Fault{Status: 200, Header: header("Content-Encoding", "gzip"), Body: packed.String()})
	web := httptest.NewServer(server)
	defer web.Close()
	client := another(t, server, lh.WithBaseURL(web.URL), lh.WithHTTPClient(web.Client()), lh.WithMaxReplyBytes(100_000))
	assert.ErrorContains(t, list(t, client), "WithMaxReplyBytes")
}

func TestWhatAnErrorSaysOfAWrite(t *testing.T) {
	lost := fake.Fault{AfterHandling: true, Times: always}
	for name, c := range map[string]struct {
		method  string
		faults  []fake.Fault
		matches []error
		retryAt bool
	}{
		"POST: a 429, then a lost reply":  {"POST", []fake.Fault{throttle("30"), lost}, []error{lh.ErrOutcomeUnknown}, false},
		"POST: a 401, then a lost reply":  {"POST", []fake.Fault{{Status: 401}, lost}, []error{lh.ErrOutcomeUnknown}, false},
		"POST: a 408, then a lost reply":  {"POST", []fake.Fault{{Status: 408, Header: header("Retry-After", "1")}, lost}, []error{lh.ErrOutcomeUnknown}, false},
		"POST: a 503 with Retry-After":    {"POST", []fake.Fault{{Status: 503, Header: header("Retry-After", "9")}}, []error{lh.ErrOutcomeUnknown}, false},
		"POST: refused connections":       {"POST", []fake.Fault{{Refuse: true, Times: always}}, []error{lh.ErrNotSent}, true},
		"POST: a long 429":                {"POST", []fake.Fault{throttle("7200")}, []error{lh.ErrRateLimited}, true},
		"POST: no token":                  {"POST", []fake.Fault{{Path: tokenPath, Times: always}}, []error{lh.ErrNotSent}, true},
		"POST: a web page":                {"POST", []fake.Fault{fake.GatewayPage(200)}, []error{lh.ErrOutcomeUnknown}, false},
		"POST: a reply that does not fit": {"POST", []fake.Fault{{Status: 201, Body: `{"id":"x"}`}}, []error{lh.ErrOutcomeUnknown, lh.ErrDecode}, false},
		"PUT: a 429, then lost replies":   {"PUT", []fake.Fault{throttle("30"), lost}, []error{lh.ErrOutcomeUnknown}, true},
		"PUT: a lost reply, then refused": {"PUT", []fake.Fault{{AfterHandling: true}, {Refuse: true, Times: always}}, []error{lh.ErrOutcomeUnknown}, true},
		"DELETE: a lost reply, then 404":  {"DELETE", []fake.Fault{{AfterHandling: true}, {Status: 404}}, []error{lh.ErrOutcomeUnknown}, false},
		"GET: 502s":                       {"GET", []fake.Fault{{Status: 502, Times: always}}, nil, true},
		"PUT: 502s":                       {"PUT", []fake.Fault{{Status: 502, Times: always}}, []error{lh.ErrOutcomeUnknown}, true},
		"GET: lost replies":               {"GET", []fake.Fault{lost}, nil, true},
		"GET: a reply that does not fit":  {"GET", []fake.Fault{{Status: 200, Body: `{"id":"x"}`}}, []error{lh.ErrDecode}, false},
	} {
		bubble(t, name, func(t *testing.T) {
			server, client := fake.Start(t)
			server.Handle("/v1/x", func(http.ResponseWriter, *http.Request) {})
			server.Inject(c.faults...)
			err := client.Do(t.Context(), c.method, "/v1/x", nil, new(struct{ ID int }))
			require.Error(t, err)
			for _, sentinel := range []error{lh.ErrOutcomeUnknown, lh.ErrNotSent, lh.ErrDecode, lh.ErrRateLimited, lh.ErrUnauthorized, lh.ErrUnavailable} {
				assert.Equal(t, slices.Contains(c.matches, sentinel), errors.Is(err, sentinel), "%v as %v", err, sentinel)
			}
			_, known := lh.RetryAt(err)
			assert.Equal(t, c.retryAt, known)
			if errors.Is(err, lh.ErrDecode) {
				assert.JSONEq(t, `{"id":"x"}`, string(asAPIError(t, err).Body()))
				assert.ErrorContains(t, err, "the call succeeded")
			}
		})
	}
}

func TestADeadlineThatEndsInTheQueueSaysNotSent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, client := fake.Start(t)
		server.SetLimit(2)
		mustList(t, client, 1)
		server.Inject(fake.Fault{Hang: true})
		go func() { _ = listWithin(t, client, 20*time.Second) }() // it may yet turn out to be free
		time.Sleep(10 * time.Second)
		err := listWithin(t, client, time.Second)
		require.ErrorIs(t, err, context.DeadlineExceeded)
		require.ErrorIs(t, err, lh.ErrNotSent)
		assertRetryIn(t, err, 49*time.Second)
	})
}

func TestSlipsAreNamed(t *testing.T) {
	server, client := fake.Start(t)
	for want, err := range map[string]error{
		"CallOption was given as in":  client.Do(t.Context(), "POST", "/v1/x", lh.Idempotent(), nil),
		"CallOption was given as out": client.Do(t.Context(), "GET", "/v1/x", nil, lh.Query("a", "b")),
		`placeholder "{id}"`:          client.Do(t.Context(), "DELETE", "/v1/x/{id}", nil, nil),
	} {
		require.ErrorContains(t, err, want)
		require.ErrorIs(t, err, lh.ErrNotSent)
	}
	assert.Empty(t, server.Requests())
}
