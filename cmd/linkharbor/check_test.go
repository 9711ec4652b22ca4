package main

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	fake "github.com/linkharbor/linkharbor/linkharbortest"
)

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
		"part of a list":  {fault: fake.Fault{Status: 200, Body: `{"items":[],"next_cursor":"Private title"}`, AfterHandling: true}, results: "ok ok FAIL ok ok", code: exitFailed, requests: 3},
		"a next link":     {spoil: func(h http.Header) { h.Set("Link", `</v1/pages?page=2>; rel="next"`) }, results: "ok ok FAIL ok ok", code: exitFailed, requests: 3},
		"another field":   {fault: fake.Fault{Status: 200, Body: `{"items":[],"total":0}`, AfterHandling: true}, results: "ok ok ok ok ok", requests: 3},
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
