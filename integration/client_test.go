package integration_test

import (
	"bytes"
	"context"
	"encoding/json"
	"math"
	"mime/multipart"
	"net/http"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	lh "github.com/linkharbor/linkharbor"
	fake "github.com/linkharbor/linkharbor/linkharbortest"
)

func TestBadOptionsNameTheirCause(t *testing.T) {
	t.Setenv("LH_KEY_ID", "env-id")
	t.Setenv("LH_KEY_SECRET", "env-secret")
	t.Setenv("LH_BASE_URL", "")
	for want, opts := range map[string][]lh.Option{
		"key secret is empty":         {lh.WithAPIKey("id", " ")},
		"key id is empty":             {lh.WithAPIKey("", "secret")},
		"key secret is inside quotes": {lh.WithAPIKey("id", `"hunter2-secret"`)},
		"line break":                  {lh.WithAPIKey("id", "hunter2\nsecret")},
		"two kinds of credential":     {lh.WithAPIKey("id", "secret"), lh.WithBearerToken("hunter2")},
		"needs WithBaseURL":           {lh.WithBearerToken("hunter2")},
		"needs a function":            {lh.WithCredentials(nil)},
		"WithInsecureHTTP":            {lh.WithBaseURL("http://api.linkharbor.test")},
		"https://host/path":           {lh.WithBaseURL("linkharbor.test")},
		"cannot hold a user":          {lh.WithBaseURL("https://me:hunter2@linkharbor.test")},
		`".." segment`:                {lh.WithBaseURL("https://linkharbor.test/a/..")},
		"base URL is empty":           {lh.WithBaseURL("")},
		"zero Option":                 {{}},
		"WithHTTPClient":              {lh.WithHTTPClient(nil)},
		"WithLogger":                  {lh.WithLogger(nil)},
		"user agent":                  {lh.WithUserAgent("a\r\nb")},
		"WithRetries":                 {lh.WithRetries(-1, time.Second)},
		"WithRateLimitRetries":        {lh.WithRateLimitRetries(1, 0, -1)},
		"WithAuthRetries":             {lh.WithAuthRetries(-1)},
		"WithMaxWait":                 {lh.WithMaxWait(-1)},
		"WithMaxInFlight":             {lh.WithMaxInFlight(0)},
		"WithMaxReplyBytes":           {lh.WithMaxReplyBytes(0)},
		"WithBrakeThreshold":          {lh.WithBrakeThreshold(math.NaN())},
		"WithReserve":                 {lh.WithReserve(1)},
		"WithFreeQuotaOnly":           {lh.WithFreeQuotaOnly(-1)},
		"WithAlertThresholds":         {lh.WithAlertThresholds(lh.AlertThresholds{DailyLow: 20})},
		"WithSharedBudget":            {lh.WithSharedBudget(nil)},
		"WithTokenStore":              {lh.WithTokenStore(nil)},
		"NewIngestClient":             {lh.WithSigningKey("hunter2")},
	} {
		t.Run(want, func(t *testing.T) {
			_, err := lh.NewClient(opts...)
			require.ErrorContains(t, err, want)
			assert.NotContains(t, err.Error(), "hunter2")
		})
	}
}

func TestSettingsComeFromTheEnvironment(t *testing.T) {
	server := fake.New()
	t.Setenv("LH_KEY_ID", " "+fake.KeyID)
	t.Setenv("LH_KEY_SECRET", fake.KeySecret+" \r\n")
	t.Setenv("LH_BASE_URL", " HTTPS://LinkHarbor.test/\n")
	client, err := lh.NewClient(lh.WithHTTPClient(&http.Client{Transport: server.Transport()}), lh.WithUserAgent("sync/1"))
	require.NoError(t, err)
	assert.Empty(t, server.Requests(), "NewClient does no I/O")
	mustList(t, client, 1)
	assert.Equal(t, "sync/1", apiCalls(server)[0].Header.Get("User-Agent"))

	t.Setenv("LH_KEY_SECRET", "")
	_, err = lh.NewClient()
	assert.ErrorContains(t, err, "LH_KEY_SECRET is empty")
}

func TestOddPagesLoseNothing(t *testing.T) {
	const body = `{"items":[{"id":9007199254740993,"slug":"a","title":"A","views":9007199254740995},{"id":"p2","title":{"en":"B"}},{"id":[1]},7],"plan":"pro"}`
	server, client := fake.Start(t)
	server.Inject(fake.Fault{Status: 200, Body: body})
	pages, err := client.ListPages(t.Context())
	require.NoError(t, err)
	require.Len(t, pages.Items, 4)
	assert.JSONEq(t, body, string(pages.Raw))
	first := pages.Items[0]
	assert.EqualExportedValues(t, lh.Page{ID: "9007199254740993", Slug: "a", Title: "A", Raw: first.Raw}, first)
	assert.EqualExportedValues(t, lh.Page{ID: "p2", Raw: json.RawMessage(`{"id":"p2","title":{"en":"B"}}`)}, pages.Items[1])
	assert.Empty(t, pages.Items[2].ID)

	var fields map[string]any
	require.NoError(t, first.Decode(&fields))
	assert.Equal(t, json.Number("9007199254740995"), fields["views"])
	stored, err := json.Marshal(first)
	require.NoError(t, err)
	assert.Equal(t, []byte(first.Raw), stored)

	for _, body := range []string{`{}`, `{"items":null}`, `{"items":3}`, ``} {
		server.Inject(fake.Fault{Status: 200, Body: body})
		assert.ErrorContains(t, list(t, client), "unusable reply", body)
	}
}

func TestRequestBodies(t *testing.T) {
	type page struct {
		Title string `json:"title"`
	}
	for want, ins := range map[string][]any{
		`{}`:            {nil, (*page)(nil), map[string]int(nil), []int(nil)},
		`{"title":"x"}`: {page{"x"}, &page{"x"}, json.RawMessage(`{"title":"x"}`)},
	} {
		for _, in := range ins {
			server, client := fake.Start(t)
			server.Inject(fake.Fault{Status: 204})
			require.NoError(t, client.Do(t.Context(), " post", "v1/things", in, nil))
			assert.Equal(t, want, string(apiCalls(server)[0].Body))
			assert.Equal(t, "application/json", apiCalls(server)[0].Header.Get("Content-Type"))
		}
	}
}

func TestBadCallsSendNothing(t *testing.T) {
	server, client := fake.Start(t)
	do := func(path string, in, out any, opts ...lh.CallOption) error {
		return client.Do(t.Context(), "POST", path, in, out, opts...)
	}
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	for _, c := range []struct {
		err  error
		want string
	}{
		{do("/v1/x", os.Stdin, nil), "linkharbor.Body"},
		{do("/v1/x", []byte("{}"), nil), "linkharbor.Body"},
		{do("/v1/x", lh.Body("", []byte("x")), nil), "content type"},
		{do("/v1/x", func() {}, nil), "encoding the request"},
		{do("/v1/x", nil, struct{}{}), "out must be"},
		{do("/v1/x", nil, (*int)(nil)), "out must be"},
		{do("https://other.test/v1/x", nil, nil), "no host"},
		{do("//other.test/v1/x", nil, nil), "no host"},
		{do("/v1/pages//links", nil, nil), "empty segment"},
		{do("", nil, nil), "path must"},
		{do("/v1/pages/../token", nil, nil), `".." segment`},
		{do("/v1/pages/%2e%2E", nil, nil), `".." segment`},
		{do("/v1/pages/a#b", nil, nil), "holds #"},
		{do("/v1/100%", nil, nil), "escapes nothing"},
		{do("/v1/x?q="+strings.Repeat("a", 16<<10), nil, nil), "too large"},
		{do("/v1/x", nil, nil, lh.Query("q", strings.Repeat("é", 3000))), "too large"},
		{do("/v1/x", nil, nil, lh.Query("", "x")), "needs a key"},
		{do("/v1/x", nil, nil, lh.Header("X-A", "a\r\nX-B: b")), "control character"},
		{do("/v1/x", nil, nil, lh.Header("X A", "a")), "needs a name"},
		{do("/v1/x", nil, nil, lh.Header("authorization", "a")), "set by the client"},
		{do("/v1/x", nil, nil, lh.Cost(0)), "Cost"},
		{do("/v1/x", nil, nil, lh.AttemptTimeout(0)), "AttemptTimeout"},
		{do("/v1/x", nil, nil, lh.Capture(nil)), "Capture"},
		{do("/v1/x", nil, nil, lh.CallOption{}), "zero CallOption"},
		{client.Do(t.Context(), "GE T", "/v1/x", nil, nil), "method"},
		{client.Do(cancelled, "POST", "/v1/x", nil, nil), "canceled"},
	} {
		require.ErrorContains(t, c.err, c.want)
		assert.NotErrorIs(t, c.err, lh.ErrOutcomeUnknown)
	}
	assert.Empty(t, server.Requests())
}

func TestAddresses(t *testing.T) {
	for _, c := range []struct{ base, path, want string }{
		{"/", "/v1/pages", "/v1/pages"},
		{"/gw", "/v1/pages", "/gw/v1/pages"},
		{"/gw/", " v1/pages\n", "/gw/v1/pages"},
		{"/v1", "/v1/pages", "/v1/pages"},
		{"/gw/v1/", "/pages", "/gw/v1/pages"},
		{"", "/v1/a%2Fb/ü x?q=a b&u=https://x", "/v1/a%2Fb/%C3%BC%20x?q=a%20b&u=https://x"},
	} {
		var got string
		client := scripted(t, func(r *http.Request) (*http.Response, error) {
			got = r.URL.String()
			return respond(204, nil, "")
		}, lh.WithBaseURL(fake.BaseURL+c.base))
		require.NoError(t, client.Do(t.Context(), "GET", c.path, nil, nil))
		assert.Equal(t, fake.BaseURL+c.want, got)
	}
	_, client := fake.Start(t, lh.WithBaseURL(fake.BaseURL+"/v1/"))
	assert.NoError(t, list(t, client), "the exchange doubles no /v1 either")
	_, client = fake.Start(t, lh.WithBaseURL("http://linkharbor.test"), lh.WithInsecureHTTP())
	assert.NoError(t, list(t, client))
}

func TestPathMakesOneSegmentOfAnID(t *testing.T) {
	server, client := fake.Start(t)
	server.Handle("GET /v1/pages/{id}/links", func(w http.ResponseWriter, r *http.Request) {
		assert.NoError(t, json.NewEncoder(w).Encode(r.PathValue("id")))
	})
	for _, id := range []lh.ID{"a#b", "a?b=c", "a/b", "../x", "100%", "é {x}"} {
		path, err := lh.Path("/v1/pages/{id}/links", id)
		require.NoError(t, err)
		var got lh.ID
		require.NoError(t, client.Do(t.Context(), "GET", path, nil, &got))
		assert.Equal(t, id, got)
	}
	for _, id := range []string{"", " ", ".", ".."} {
		_, err := lh.Path("/v1/pages/{id}", id)
		require.ErrorContains(t, err, "cannot be an id")
	}
	_, err := lh.Path("/v1/pages/{id}", "a", "b")
	assert.ErrorContains(t, err, "1 placeholders for 2 ids")
}

func TestCallOptions(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, client := fake.Start(t)
		server.Inject(fake.Fault{Hang: true})
		var resp lh.Response
		took := mustList(t, client, 1, lh.Query("q", "a&b=c"), lh.Query("q", "d"), lh.Header(" x-trace ", "7\n"),
			lh.AttemptTimeout(2*time.Second), lh.Capture(&resp))
		assertBetween(t, took, 2*time.Second, 2500*time.Millisecond)
		sent := apiCalls(server)[1]
		assert.Equal(t, "/v1/pages?q=a%26b%3Dc&q=d", sent.URI)
		assert.Equal(t, "7", sent.Header.Get("X-Trace"))
		assert.Equal(t, []int{200, 2, 599}, []int{resp.StatusCode, resp.Attempts, resp.Quota.Rate.Remaining})
		assert.Equal(t, "user", resp.Header.Get("X-RateLimit-Bucket"))

		require.Error(t, client.Do(t.Context(), "GET", "/v1/missing", nil, nil, lh.Capture(&resp)))
		assert.Equal(t, 404, resp.StatusCode)
	})
}

func TestUploadIsRepeatedIntact(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var form bytes.Buffer
		writer := multipart.NewWriter(&form)
		require.NoError(t, writer.WriteField("file", "\x00\xff binary"))
		require.NoError(t, writer.Close())

		server, client := fake.Start(t)
		server.Handle("POST /v1/upload", func(w http.ResponseWriter, r *http.Request) {
			_, _ = w.Write([]byte(r.FormValue("file")))
		})
		server.Inject(throttle("1"), fake.Fault{Status: 401})
		var echoed []byte
		require.NoError(t, client.Do(t.Context(), "POST", "/v1/upload", lh.Body(writer.FormDataContentType(), form.Bytes()), &echoed))
		assert.Equal(t, "\x00\xff binary", string(echoed))
		require.Len(t, apiCalls(server), 3)
		for _, r := range apiCalls(server) {
			assert.Equal(t, form.Bytes(), r.Body)
		}
	})
}

func TestAChangedPageIsWritten(t *testing.T) {
	const raw = `{"id":7,"slug":"a","title":"Old","views":9007199254740993}`
	for want, change := range map[string]func(*lh.Page){
		`{"id":7,"slug":"a","title":"New","views":9007199254740993}`: func(p *lh.Page) { p.Title = "New" },
		`{"id":7,"slug":"","title":"Old","views":9007199254740993}`:  func(p *lh.Page) { p.Slug = "" },
		`{"id":7,"slug":"","title":"","views":9007199254740993}`:     func(p *lh.Page) { p.Slug, p.Title = "", "" },
		`{"id":"","slug":"","title":"","views":9007199254740993}`:    func(p *lh.Page) { p.ID, p.Slug, p.Title = "", "", "" },
		`{"id":7,"slug":"b","title":"Old","views":9007199254740993}`: func(p *lh.Page) { *p = lh.Page{Slug: "b", Raw: p.Raw} },
		raw: func(p *lh.Page) { *p = lh.Page{ID: "7", Raw: p.Raw} },
	} {
		var page lh.Page
		require.NoError(t, json.Unmarshal([]byte(raw), &page))
		change(&page)
		got, err := json.Marshal(page)
		require.NoError(t, err)
		assert.Equal(t, want, string(got))
	}
}
