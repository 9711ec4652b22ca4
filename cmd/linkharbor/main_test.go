package main

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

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

type outcome struct {
	code     int
	out, err string
}

func command(t *testing.T, stdin string, args ...string) outcome {
	var out, err strings.Builder
	code := run(t.Context(), args, streams{strings.NewReader(stdin), &out, &err})
	for _, secret := range []string{fake.KeySecret, "token-", "private-query"} {
		assert.NotContains(t, out.String()+err.String(), secret)
	}
	return outcome{code, out.String(), err.String()}
}

func TestUsage(t *testing.T) {
	server := account(t, nil)
	for _, args := range []string{"--help", "check --help", "api -h", "bulk -h", "fake --help"} {
		got := command(t, "", strings.Fields(args)...)
		assert.Equal(t, outcome{exitOK, got.out, ""}, got)
		assert.Contains(t, got.out, "Usage:")
	}
	for args, want := range map[string]string{
		"": "Usage:", "pages": "unknown command", "api": "one PATH", "api a b": "one PATH", "check now": "only flags", "check --secret=x": "not defined",
		"api -d {a /v1/echo": "needs JSON", "api -d @- /v1/echo": "needs JSON", "api -d @missing /v1/echo": "missing",
		"api /v1/x/{id}": "placeholder", "fake -addr 0.0.0.0:0": "loopback", "fake -addr 8080": "loopback",
	} {
		got := command(t, "", strings.Fields(args)...)
		assert.Equal(t, outcome{exitUsage, "", got.err}, got, args)
		assert.Contains(t, got.err, want)
	}
	t.Setenv("LH_KEY_SECRET", "")
	assert.Equal(t, outcome{exitUsage, "", "linkharbor: LH_KEY_SECRET is empty\n"}, command(t, "", "check"))
	assert.Empty(t, server.Requests())
}

func TestAPI(t *testing.T) {
	t.Run("a loop makes one exchange", func(t *testing.T) {
		server := account(t, nil)
		for range 100 {
			require.Equal(t, outcome{out: `{"items":[{"id":"1","slug":"","title":"Private title"}]}` + "\n"}, command(t, "", "api", "/v1/pages"))
		}
		assert.Equal(t, fake.Stats{Exchanges: 1, Calls: 100}, server.Stats())
	})
	t.Run("takes a body in three ways", func(t *testing.T) {
		server, file := account(t, nil), filepath.Join(t.TempDir(), "body.json")
		const body = `{"n":9007199254740993}`
		require.NoError(t, os.WriteFile(file, []byte("\ufeff"+body+"\r\n"), 0o600))
		for _, c := range [][]string{{"POST", "-d", body, "/v1/echo"}, {"PUT", "/v1/echo", "-X", "put", "-d", "@" + file}, {"POST", "-d", "@-", "v1/echo"}} {
			assert.Equal(t, outcome{out: body + "\n"}, command(t, body, append([]string{"api"}, c[1:]...)...))
			assert.Equal(t, c[0], server.Requests()[len(server.Requests())-1].Method)
		}
	})
	t.Run("-v tells of attempts and waits", func(t *testing.T) {
		account(t, nil).Inject(fake.Fault{Status: 503})
		got := command(t, "", "api", "-v", "/v1/pages?q=private-query")
		assert.Regexp(t, `(?s)token exchange: ok.*attempt 1: GET \S+/v1/pages: 503.*waiting \S+: backoff.*attempt 2: .*: 200, .* 599 of 600`, got.err)
	})
	for code, fault := range map[int]fake.Fault{
		exitFailed:  {Status: 404},
		exitKey:     {Path: "/v1/token", Status: 401},
		exitLater:   {Status: 429, Header: http.Header{"Retry-After": {"7200"}}},
		exitUnknown: fake.GatewayPage(502),
	} {
		t.Run(fmt.Sprint("exit code ", code), func(t *testing.T) {
			account(t, nil).Inject(fault)
			got := command(t, "", "api", "-X", "POST", "/v1/echo")
			assert.Equal(t, outcome{code, "", got.err}, got)
			assert.Contains(t, got.err, strconv.Itoa(fault.Status))
		})
	}
}

func TestCheck(t *testing.T) {
	drop := func(name string) func(http.Header) {
		return func(h http.Header) { h[http.CanonicalHeaderKey(name)] = nil }
	}
	for name, c := range map[string]struct {
		fault          fake.Fault
		spoil          func(http.Header)
		results        string
		code, requests int
	}{
		"all is well":     {results: "ok ok ok ok ok", requests: 3},
		"a wrong key":     {fault: fake.Fault{Path: "/v1/token", Status: 401}, results: "FAIL skip skip skip skip", code: exitKey, requests: 1},
		"no life":         {fault: fake.Fault{Path: "/v1/token", Status: 200, Body: `{"token":"token-odd"}`}, results: "ok FAIL ok ok ok", code: exitFailed, requests: 3},
		"another shape":   {fault: fake.Fault{Status: 200, Body: `{"data":["Private title"]}`, AfterHandling: true}, results: "ok ok FAIL ok ok", code: exitFailed, requests: 2},
		"an outage":       {fault: fake.GatewayPage(503), results: "ok ok FAIL skip skip", code: exitLater, requests: 2},
		"no quota header": {spoil: drop("X-RateLimit-Remaining"), results: "ok ok ok FAIL ok", code: exitFailed, requests: 3},
		"no Date":         {spoil: drop("Date"), results: "ok ok ok ok FAIL", code: exitFailed, requests: 3},
		"a stuck counter": {spoil: func(h http.Header) { h.Set("X-RateLimit-Remaining", "7") }, results: "ok ok ok FAIL ok", code: exitFailed, requests: 3},
	} {
		t.Run(name, func(t *testing.T) {
			server := account(t, c.spoil)
			server.AddBearerToken("token-odd")
			server.SetClockSkew(time.Until(time.Now().Truncate(time.Minute).Add(20 * time.Second)))
			if c.fault.Times = -1; c.fault.Status != 0 {
				server.Inject(c.fault)
			}
			got := command(t, "", "check", "--json")
			var report checkReport
			require.NoError(t, json.Unmarshal([]byte(got.out), &report))
			var results []string
			for _, f := range report.Findings {
				results = append(results, f.Result)
				assert.Equal(t, f.Result == fails, f.Advice != "")
			}
			assert.Equal(t, c.results, strings.Join(results, " "))
			assert.Equal(t, []int{c.code, c.requests, c.requests}, []int{got.code, report.Requests, len(server.Requests())})
			assert.Equal(t, c.code == exitOK, report.OK)
			assert.NotContains(t, got.out+got.err, "Private title")
			assert.Equal(t, len(results), strings.Count(command(t, "", "check").out, "\n"))
		})
	}
}
