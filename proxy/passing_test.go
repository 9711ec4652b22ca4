package proxy_test

import (
	"compress/gzip"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/linkharbor/linkharbor/linkharbortest"
	"github.com/linkharbor/linkharbor/proxy"
)

func TestARequestAndItsAnswerPassUnchanged(t *testing.T) {
	inVirtualTime(t, func(t *testing.T, r *rig) {
		r.fake.Handle("PATCH /v1/links/{id}", func(w http.ResponseWriter, _ *http.Request) {
			w.Header()["Set-Cookie"] = []string{"a=1", "b=2"}
			w.Header().Set("Connection", "X-Hop")
			w.Header().Set("X-Hop", "1")
			w.WriteHeader(http.StatusAccepted)
			_, _ = w.Write([]byte("\xff not JSON"))
		})
		const target = "/v1/links/a%2Fb?z=1&a=%7e;b&q={x}|+&z=2"

		got := r.call(http.MethodPatch, target, "\x00 body",
			"Content-Type: image/png", "Cookie: c=3", "User-Agent: mine", "Prefer: return=minimal",
			"Connection: keep-alive, x-hop", "X-Hop: 1", "Proxy-Authorization: Basic a", "Expect: 100-continue")

		sent := r.fake.Requests()[1]
		assert.Equal(t, http.MethodPatch, sent.Method)
		assert.Equal(t, target, sent.URI)
		assert.Equal(t, "\x00 body", string(sent.Body))
		assert.NotContains(t, sent.Header.Get("Authorization"), r.token)

		sent.Header.Del("Authorization")
		assert.Equal(t, http.Header{
			"Accept": {"application/json"}, "Content-Type": {"image/png"}, "Cookie": {"c=3"},
			"Prefer": {"return=minimal"}, "User-Agent": {"mine"},
		}, sent.Header)

		assert.Equal(t, http.StatusAccepted, got.status)
		assert.Equal(t, "\xff not JSON", got.body)
		assert.Equal(t, []string{"a=1", "b=2"}, got.header["Set-Cookie"])
		assert.Equal(t, "599", got.header.Get("X-RateLimit-Remaining"))
		assert.NotContains(t, got.header, "X-Hop")

		r.list()
		assert.NotContains(t, r.fake.Requests()[2].Header, "Cookie", "one caller's cookies are not another's")
	})
}

func TestAnEscapedSlashStaysBesideAnUnescapedCharacter(t *testing.T) {
	inVirtualTime(t, func(t *testing.T, r *rig) {
		r.call(http.MethodGet, "/v1/links/a%2Fb|c", "")

		assert.Equal(t, "/v1/links/a%2Fb%7Cc", r.fake.Requests()[1].URI)
	})
}

func TestTheServicesRefusalsAndRedirectsPass(t *testing.T) {
	for _, status := range []int{301, 307, 308, 400, 403, 404, 413, 422, 429, 501} {
		inVirtualTime(t, func(t *testing.T, r *rig) {
			const body = `{"error":"its_own","message":"Nein"}`
			header := http.Header{"Location": {"/v1/there?a=b"}, "Retry-After": {"600"}}
			r.fake.Inject(linkharbortest.Fault{Status: status, Body: body, Header: header})

			got := r.create()

			assert.Equal(t, status, got.status)
			assert.Equal(t, body, got.body)
			assert.Subset(t, got.header, header)
			assert.Equal(t, 1, r.fake.Stats().Calls)
		})
	}
}

func TestLengthsAndTypesAreTrueOnTheWire(t *testing.T) {
	r, proxyURL := onLoopback(t)
	text := strings.Repeat("text ", 2000)
	r.fake.Handle("/v1/packed", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Encoding", "gzip")
		packer := gzip.NewWriter(w)
		_, _ = io.WriteString(packer, text)
		_ = packer.Close()
	})
	r.fake.Handle("/v1/untyped", func(w http.ResponseWriter, _ *http.Request) {
		w.Header()["Content-Type"] = nil
		_, _ = io.WriteString(w, "<html>")
	})
	r.fake.Handle("HEAD /v1/sized", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", "1234")
	})

	fetch := func(method, path string) (http.Header, string) {
		req := r.request(t.Context(), method, proxyURL+path, nil, "Accept-Encoding: br")
		req.RequestURI = ""
		resp, err := http.DefaultClient.Do(req)
		require.NoError(t, err)

		body, err := io.ReadAll(resp.Body)
		require.NoError(t, err)
		require.NoError(t, resp.Body.Close())
		return resp.Header, string(body)
	}

	header, body := fetch(http.MethodGet, "/v1/packed")
	assert.Equal(t, text, body)
	assert.Equal(t, "10000", header.Get("Content-Length"))
	assert.NotContains(t, header, "Content-Encoding")

	header, _ = fetch(http.MethodGet, "/v1/untyped")
	assert.NotContains(t, header, "Content-Type")

	header, _ = fetch(http.MethodHead, "/v1/sized")
	assert.Equal(t, "1234", header.Get("Content-Length"))
}

func TestHeadersOfGatewaysAreDropped(t *testing.T) {
	inVirtualTime(t, func(t *testing.T, r *rig) {
		headers := []string{"X-Request-Id: kept"}
		for _, name := range []string{
			"Forwarded", "X-Forwarded-For", "x-forwarded-host", "X-Forwarded-Proto", "X_Forwarded_For", "X-Real-IP", "Via",
			"True-Client-IP", "CF-Connecting-IP", "X-Cluster-Client-Ip", "X-Original-URL", "X-Envoy-External-Address",
		} {
			headers = append(headers, name+": 10.0.0.7")
		}

		r.list(headers...)

		sent := r.fake.Requests()[1].Header
		assert.ElementsMatch(t, []string{"Accept", "Authorization", "User-Agent", "X-Request-Id"}, slices.Collect(maps.Keys(sent)))
	})
}

func TestLinksUnderTheBaseURLLeadBackToTheProxy(t *testing.T) {
	const (
		service = linkharbortest.BaseURL
		atProxy = "http://example.com" // the host of httptest's requests
		foreign = "https://other.test/v1/a"
	)

	for _, c := range []struct{ basePath, link, want string }{
		{"", service + "/v1/a%2Fb?z=%7e&a=1#top", atProxy + "/v1/a%2Fb?z=%7e&a=1#top"},
		{"", "https://LinkHarbor.test:443/v1/a", atProxy + "/v1/a"},
		{"", "//linkharbor.test/v1/a", atProxy + "/v1/a"},
		{"", "?page=2", "/v1/pages?page=2"},
		{"", foreign, foreign},
		{"", service + ".other.test/v1/a", service + ".other.test/v1/a"},
		{"/api", service + "/api/v1/a", atProxy + "/v1/a"},
		{"/api", "/api/v1/a", "/v1/a"},
		{"/api", "/apis/login", service + "/apis/login"},
		{"/api/v1", service + "/api/v1/a", atProxy + "/v1/a"},
	} {
		inVirtualTime(t, func(t *testing.T, r *rig) {
			linkTo := func(target string) string {
				return "<" + target + `>; rel="next"; title="<` + service + `/v1/a>", <` + foreign + ">; rel=help"
			}
			r.fake.Inject(
				linkharbortest.Fault{Method: "POST", Path: strings.TrimSuffix(c.basePath, "/v1") + "/v1/token", Status: 200, Body: `{"token":"granted"}`},
				linkharbortest.Fault{Status: 302, Header: http.Header{"Location": {c.link}, "Link": {linkTo(c.link)}}},
			)

			got := r.list()

			assert.Equal(t, http.StatusFound, got.status)
			assert.Equal(t, c.want, got.header.Get("Location"))
			assert.Equal(t, linkTo(c.want), got.header.Get("Link"))
		}, func(config *proxy.Config) { config.BaseURL += c.basePath })
	}
}

func TestLinksKeepTheHTTPSOfAGatewayInFront(t *testing.T) {
	inVirtualTime(t, func(t *testing.T, r *rig) {
		r.fake.Inject(linkharbortest.Fault{Status: 201, Header: http.Header{"Location": {linkharbortest.BaseURL + "/v1/a"}}})

		assert.Equal(t, "https://example.com/v1/a", r.create("X-Forwarded-Proto: https").header.Get("Location"))
	})
}
