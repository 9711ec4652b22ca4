package main

import (
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	lh "github.com/linkharbor/linkharbor"
	fake "github.com/linkharbor/linkharbor/linkharbortest"
)

// account points the command at a fake on loopback, which spoil may change the replies of.
func account(t *testing.T, spoil func(http.Header)) *fake.Server {
	server := fake.New()
	server.SetPages(lh.Page{ID: "1", Title: "Private title"})
	server.Handle("/v1/echo", func(w http.ResponseWriter, r *http.Request) { _, _ = io.Copy(w, r.Body) })
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		reply := httptest.NewRecorder()
		server.ServeHTTP(reply, r)
		if maps.Copy(w.Header(), reply.Header()); spoil != nil {
			spoil(w.Header())
		}
		w.WriteHeader(reply.Code)
		_, _ = reply.Body.WriteTo(w)
	}))
	t.Cleanup(web.Close)
	cache := t.TempDir()
	for name, value := range map[string]string{
		"LH_BASE_URL": web.URL, "LH_KEY_ID": fake.KeyID, "LH_KEY_SECRET": fake.KeySecret, "XDG_CACHE_HOME": cache, "HOME": cache, "LocalAppData": cache,
	} {
		t.Setenv(name, value)
	}
	return server
}

type runResult struct {
	code     int
	out, err string
}

func command(t *testing.T, stdin string, args ...string) runResult {
	var out, err strings.Builder
	code := run(t.Context(), args, streams{strings.NewReader(stdin), &out, &err})
	for _, secret := range []string{fake.KeySecret, "token-", "private-query"} {
		assert.NotContains(t, out.String()+err.String(), secret)
	}
	return runResult{code, out.String(), err.String()}
}

func TestUsage(t *testing.T) {
	server := account(t, nil)
	for _, args := range []string{"--help", "check --help", "api -h", "bulk -h", "fake --help", "version -h"} {
		got := command(t, "", strings.Fields(args)...)
		assert.Equal(t, runResult{exitOK, got.out, ""}, got)
		assert.Contains(t, got.out, "Usage:")
	}
	for args, want := range map[string]string{
		"": "Usage:", "pages": "unknown command", "api": "one PATH", "api a b": "one PATH", "check now": "only flags", "version 2": "only flags", "check --secret=x": "not defined",
		"api -d {a /v1/echo": "needs JSON", "api -d @- /v1/echo": "needs JSON", "api -d @missing /v1/echo": "missing",
		"api /v1/x/{id}": "placeholder", "fake -addr 0.0.0.0:0": "loopback", "fake -addr 8080": "loopback",
	} {
		got := command(t, "", strings.Fields(args)...)
		assert.Equal(t, runResult{exitUsage, "", got.err}, got, args)
		assert.Contains(t, got.err, want)
	}
	t.Setenv("LH_KEY_SECRET", "")
	assert.Equal(t, runResult{exitUsage, "", "linkharbor: LH_KEY_SECRET is empty\n"}, command(t, "", "check"))
	assert.Empty(t, server.Requests())
}
