package proxy_test

import (
	"compress/gzip"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/linkharbor/linkharbor/linkharbortest"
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
	for _, status := range []int{302, 303, 307, 400, 403, 404, 413, 422, 429, 501} {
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
