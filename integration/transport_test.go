package integration_test

import (
	"io"
	"net/http"
	"net/http/httptest"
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

type trackedBody struct {
	io.Reader
	closed bool
}

func (b *trackedBody) Close() error {
	b.closed = true
	return nil
}

// answer is what came of a request through HTTPClient.
type answer struct {
	status  int
	body    string
	checked error
}

func post(t *testing.T, hc *http.Client, url string) (answer, error) {
	body := &trackedBody{Reader: strings.NewReader("payload")}
	req, err := http.NewRequestWithContext(t.Context(), http.MethodPost, url, body)
	require.NoError(t, err)
	req.Header = header("Authorization", "Bearer placeholder", "X-Own", "1")
	resp, err := hc.Do(req)
	assert.True(t, body.closed)
	assert.Equal(t, header("Authorization", "Bearer placeholder", "X-Own", "1"), req.Header, "the request is unchanged")
	assert.Equal(t, url, req.URL.String())
	if err != nil {
		return answer{}, err
	}
	defer func() { require.NoError(t, resp.Body.Close()) }()
	checked := lh.CheckResponse(resp)
	data, err := io.ReadAll(resp.Body)
	return answer{resp.StatusCode, string(data), checked}, err
}

func TestHTTPClient(t *testing.T) {
	bubble(t, "has the token, retries and options", func(t *testing.T) {
		server, client := fake.Start(t)
		server.Handle("POST /v1/echo", func(w http.ResponseWriter, r *http.Request) { _, _ = io.Copy(w, r.Body) })
		server.Inject(throttle("2"), fake.Fault{Status: 401}, fake.Fault{Status: 503})
		got, err := post(t, client.HTTPClient(lh.Idempotent(), lh.Query("b", "2")), "https://LINKHARBOR.test:443/v1/echo?a=1")
		require.NoError(t, err)
		assert.Equal(t, answer{status: 200, body: "payload"}, got)
		last := apiCalls(server)[3]
		assert.Equal(t, "/v1/echo?a=1&b=2", last.URI)
		assert.Equal(t, "1", last.Header.Get("X-Own"))
	})
	bubble(t, "returns a final failure as a response", func(t *testing.T) {
		server, client := fake.Start(t)
		const body = `{"error":"x","request_id":"r-1"}`
		for status, attempts := range map[int]int{307: 1, 403: 1, 502: 1, 429: 4, 401: 2} {
			server.Inject(fake.Fault{Status: status, Body: body, Header: header("Location", "https://other.test"), Times: attempts})
			got, err := post(t, client.HTTPClient(), fake.BaseURL+"/v1/x")
			require.NoError(t, err)
			assert.JSONEq(t, body, got.body)
			e := asAPIError(t, got.checked)
			assert.Equal(t, []int{status, status, attempts}, []int{got.status, e.StatusCode, e.Attempts})
			assert.Equal(t, "r-1", e.RequestID)
		}
	})
	bubble(t, "returns an error when there is no response", func(t *testing.T) {
		server, client := fake.Start(t)
		server.SetLimit(1)
		server.Inject(fake.Fault{})
		_, err := post(t, client.HTTPClient(), fake.BaseURL+"/v1/x")
		require.ErrorIs(t, err, lh.ErrOutcomeUnknown)
		mustList(t, client, 1)
		_, err = post(t, client.HTTPClient(lh.NoWait()), fake.BaseURL+"/v1/x")
		assertRetryIn(t, err, time.Minute)
	})
	bubble(t, "serves no other origin", func(t *testing.T) {
		server, client := fake.Start(t)
		for _, origin := range []string{"https://other.test", "http://linkharbor.test", "https://linkharbor.test:8443", "https://linkharbor.test.other.test"} {
			_, err := post(t, client.HTTPClient(), origin+"/v1/x")
			require.ErrorContains(t, err, "serves only https://linkharbor.test")
		}
		assert.Empty(t, server.Requests())
	})
}

func TestCheckResponseSaysWhatDoWould(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := fake.New()
		client := scripted(t, server.Transport().RoundTrip)
		for name, hc := range map[string]*http.Client{"ours": client.HTTPClient(), "another": {Transport: server.Transport()}} {
			hc.Timeout = time.Minute
			bearer := map[string]string{"ours": "fixed-key", "another": "placeholder"}[name]
			server.Inject(fake.Fault{Status: 502, Header: header("Retry-After", "5"), Body: `{"error":"down","message":"bad ` + bearer + `"}`})
			got, err := post(t, hc, fake.BaseURL+"/v1/x")
			require.NoError(t, err)
			require.IsType(t, new(lh.APIError), got.checked)
			require.ErrorIs(t, got.checked, lh.ErrOutcomeUnknown, name)
			require.ErrorContains(t, got.checked, "POST /v1/x: 502 down: bad [hidden]")
			_, known := lh.RetryAt(got.checked)
			assert.False(t, known)
		}
	})
}

func TestCheckResponseNamesATimeForAWriteThatIsSafeToRepeat(t *testing.T) {
	request := httptest.NewRequestWithContext(t.Context(), http.MethodPut, "/v1/x", nil)
	err := lh.CheckResponse(&http.Response{StatusCode: 503, Header: header("Retry-After", "5"), Body: http.NoBody, Request: request})

	require.ErrorIs(t, err, lh.ErrOutcomeUnknown)
	_, known := lh.RetryAt(err)
	assert.True(t, known)
}

func TestHTTPClientPassesOffNoPartAsWhole(t *testing.T) {
	t.Run("of a reply", func(t *testing.T) {
		long := strings.Repeat("x", 100_000)
		for want, end := range map[error]error{nil: io.EOF, io.ErrUnexpectedEOF: io.ErrUnexpectedEOF} {
			got, err := post(t, scripted(t, func(*http.Request) (*http.Response, error) {
				return &http.Response{StatusCode: 404, Body: io.NopCloser(io.MultiReader(strings.NewReader(long), iotest.ErrReader(end)))}, nil
			}).HTTPClient(), fake.BaseURL+"/v1/x")
			require.ErrorIs(t, err, want)
			assert.Len(t, got.body, len(long))
		}
	})
	for want, spoil := range map[string]func(*http.Request){
		"ContentLength is 99": func(r *http.Request) { r.ContentLength = 99 },
		"ContentLength is 2":  func(r *http.Request) { r.ContentLength = 2 },
		"HTTP forbids":        func(r *http.Request) { r.Header.Set("X-A", "a\x01b") },
		"not escaped":         func(r *http.Request) { r.URL.RawQuery = "a=\n" },
	} {
		t.Run(want, func(t *testing.T) {
			server, client := fake.Start(t)
			req, err := http.NewRequestWithContext(t.Context(), http.MethodPost, fake.BaseURL+"/v1/x", strings.NewReader("payload"))
			require.NoError(t, err)
			spoil(req)
			_, err = client.HTTPClient().Do(req) //nolint:bodyclose // there is no response
			require.ErrorContains(t, err, want)
			require.ErrorIs(t, err, lh.ErrNotSent)
			assert.Empty(t, server.Requests())
		})
	}
}
