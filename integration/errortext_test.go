package integration_test

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	lh "github.com/linkharbor/linkharbor"
	fake "github.com/linkharbor/linkharbor/linkharbortest"
)

// assertNames checks that the text of err begins with the request, and shows no query.
func assertNames(t *testing.T, err error, request string) {
	t.Helper()

	require.Error(t, err)
	assert.Regexp(t, "^linkharbor: "+request+": ", err.Error())
	assert.Equal(t, 1, strings.Count(err.Error(), "linkharbor: "), err.Error())
	assert.NotContains(t, err.Error(), "private")
}

func TestEveryFailedCallNamesItsMethodAndPath(t *testing.T) {
	for name, fault := range map[string]fake.Fault{
		"a 404":                     {Status: 404},
		"a 503":                     {Status: 503},
		"a 401":                     {Status: 401},
		"a long 429":                throttle("7200"),
		"a lost reply":              {},
		"a refused connection":      {Refuse: true},
		"no answer in time":         {Hang: true},
		"a reply that does not fit": {Status: 200, Body: `"text"`},
		"a refused key":             {Path: tokenPath, Status: 401},
		"no token":                  {Path: tokenPath, Status: 503},
		"an outage":                 fake.Outage(time.Hour, 502),
	} {
		for _, method := range []string{"GET", "POST"} {
			bubble(t, method+" and "+name, func(t *testing.T) {
				server, client := fake.Start(t)
				fault.Times = always
				server.Inject(fault)

				// The later calls end unsent, for what the earlier ones have found.
				for row := range 5 {
					ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
					path := fmt.Sprint("/v1/rows/", row)
					assertNames(t, client.Do(ctx, method, path+"?key=private", nil, new(int)), method+" "+path)
					cancel()
				}
			})
		}
	}
}

func TestACallThatIsRefusedUnsentNamesItsMethodAndPath(t *testing.T) {
	server, client := fake.Start(t)
	ingest, err := server.IngestClient()
	require.NoError(t, err)
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()

	assertNames(t, client.Do(t.Context(), " put", "/v1/x?key=private", []byte("{}"), nil), "PUT /v1/x")
	assertNames(t, client.Do(t.Context(), "GET", "https://me:private@other.test/x", nil, nil), "GET \\(a whole URL\\)")
	assertNames(t, client.Do(cancelled, "GET", "/v1/x", nil, nil), "GET /v1/x")
	assertNames(t, list(t, client, lh.Cost(0)), "GET /v1/pages")

	_, err = client.ListPages(cancelled, lh.MaxAge(time.Minute))
	assertNames(t, err, "GET /v1/pages")

	_, err = lh.List[link](t.Context(), client, "/v1/100%?key=private")
	assertNames(t, err, "GET /v1/100%")

	_, err = ingest.Send(t.Context(), lh.Event{})
	assertNames(t, err, `POST /v1/ingest/\w+`)
}

// These bodies echo the query a=1&invite=SECRET/code, each in its own way.
var echoes = map[string]string{
	"HTML":                        `<p>No answer for /v1/x?a=1&amp;invite=SECRET&#x2F;code`,
	"text that is escaped twice":  `no upstream for %2Fv1%2Fx%3Fa%3D1%26invite%3DSECRET%252Fcode`,
	"a gateway's message":         `{"message":"no route for SECRET&#47;code","details":["SECRET"]}`,
	"a gateway's sentence":        `{"error":"No route for SECRET&#47;code"}`,
	"a gateway's word":            `{"error":"BadGateway","message":"SECRET&#47;code"}`,
	"the service, with one value": `{"error":"upstream_failed","message":"no invite SECRET/code"}`,
	"the service, with escapes":   `{"error":"upstream_failed","details":{"url":"\/v1\/x?a=1\u0026invite=SECRET\/code"}}`,
}

func TestNoErrorLogOrHealthReportHasAnEchoedQuery(t *testing.T) {
	const path = "/v1/x?a=1&invite=SECRET%2Fcode"

	for name, body := range echoes {
		bubble(t, name, func(t *testing.T) {
			var shown bytes.Buffer
			logger := slog.New(slog.NewTextHandler(&shown, &slog.HandlerOptions{Level: slog.LevelDebug}))
			server, client := fake.Start(t, lh.WithLogger(logger))
			server.Inject(fake.Fault{Path: "/v1/x", Status: 502, Body: body, Times: always})

			resp, err := client.HTTPClient().Get(fake.BaseURL + path)
			require.NoError(t, err)
			err = lh.CheckResponse(resp)
			require.NoError(t, resp.Body.Close())
			assert.Equal(t, body, string(asAPIError(t, err).Body()))
			fmt.Fprintf(&shown, "%v %#[1]v\n", err)

			for range 4 {
				err := client.Do(t.Context(), http.MethodPost, path, nil, nil)
				require.Error(t, err)
				fmt.Fprintln(&shown, err, client.Health())
			}

			require.Error(t, client.Health().Err)
			assert.NotContains(t, shown.String(), "SECRET")
		})
	}
}

func TestAWordOfTheQueryDoesNotSpoilTheCode(t *testing.T) {
	server, client := fake.Start(t)
	server.Inject(fake.Fault{Status: 403, Body: `{"error":"insufficient_scope","message":"It needs pages:read"}`})

	err := list(t, client, lh.Query("state", "insufficient"))

	assert.ErrorIs(t, err, lh.ErrInsufficientScope)
	assert.ErrorContains(t, err, "It needs pages:read")
}
