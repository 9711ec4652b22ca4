package integration_test

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	lh "github.com/linkharbor/linkharbor"
	fake "github.com/linkharbor/linkharbor/linkharbortest"
)

// wayIn makes one call to server, on a client of its own.
type wayIn func(ctx context.Context, t *testing.T, server *fake.Server) error

func viaDo(method, path string, opts ...lh.CallOption) wayIn {
	return func(ctx context.Context, t *testing.T, server *fake.Server) error {
		return another(t, server).Do(ctx, method, path, nil, nil, opts...)
	}
}

func viaHTTPClient(method, path string, opts ...lh.CallOption) wayIn {
	return func(ctx context.Context, t *testing.T, server *fake.Server) error {
		return throughHTTPClient(ctx, another(t, server).HTTPClient(opts...), method, fake.BaseURL+path)
	}
}

func viaListPages(opts ...lh.CallOption) wayIn {
	return func(ctx context.Context, t *testing.T, server *fake.Server) error {
		_, err := another(t, server).ListPages(ctx, opts...)
		return err
	}
}

func viaIngest(ctx context.Context, t *testing.T, server *fake.Server) error {
	client, err := server.IngestClient()
	require.NoError(t, err)

	_, err = client.Send(ctx, lh.Event{Name: "e"})
	return err
}

func gracefully(way wayIn) wayIn {
	return func(ctx context.Context, t *testing.T, server *fake.Server) error {
		ctx, stop := lh.Graceful(ctx, time.Second)
		defer stop()
		return way(ctx, t, server)
	}
}

// The ways of one kind differ only in how the call comes in.
var waysByKind = map[string]map[string]wayIn{
	"a read": {
		"Do":                  viaDo("GET", "/v1/pages"),
		"ListPages":           viaListPages(),
		"HTTPClient":          viaHTTPClient("GET", "/v1/pages"),
		"MaxAge":              viaListPages(lh.MaxAge(time.Minute)),
		"HTTPClient, MaxAge":  viaHTTPClient("GET", "/v1/pages", lh.MaxAge(time.Minute)),
		"Graceful":            gracefully(viaListPages()),
		"Graceful and MaxAge": gracefully(viaListPages(lh.MaxAge(time.Minute))),
	},
	"a write": {
		"Do":         viaDo("POST", "/v1/rows/1"),
		"HTTPClient": viaHTTPClient("POST", "/v1/rows/1"),
		"Graceful":   gracefully(viaDo("POST", "/v1/rows/1")),
	},
	"a write that may be repeated": {
		"Do":         viaDo("PUT", "/v1/rows/1"),
		"Idempotent": viaDo("POST", "/v1/rows/1", lh.Idempotent()),
		"HTTPClient": viaHTTPClient("PUT", "/v1/rows/1"),
		"ingest":     viaIngest,
	},
}

// drawFault returns a fault that lasts for good.
func drawFault(d dice) fake.Fault {
	faults := []fake.Fault{
		{}, {Hang: true}, {Refuse: true},
		{Status: 302}, {Status: 307}, {Status: 401}, {Status: 404}, {Status: 408}, {Status: 413}, {Status: 422},
		{Status: 500}, {Status: 501}, fake.GatewayPage(502), fake.GatewayPage(504),
		{Status: http.StatusForbidden, Body: `{"error":"insufficient_scope"}`},
		{Status: 429, Body: `{"error":"quota_exceeded"}`},
		{Status: 503, Header: header("Retry-After", "20")},
		{Status: 503, Header: header("Retry-After", "2000")},
		throttle("20"), throttle("2000"),
	}

	fault := faults[d.IntN(len(faults))]
	fault.Times = always
	return fault
}

func TestTheSameFaultEndsACallAlikeWhicheverWayItCameIn(t *testing.T) {
	for seed := *firstSeed; seed < *firstSeed+*simulations; seed++ {
		d := dice{rand.New(rand.NewPCG(seed, 2))}
		fault := drawFault(d)
		limit := []time.Duration{10 * time.Second, time.Hour}[d.IntN(2)]
		isCancelled := d.oneIn(3)

		for kind, ways := range waysByKind {
			outcomes := map[string][]string{}

			for name, way := range ways {
				bubble(t, fmt.Sprint("seed ", seed, ", ", kind, ", ", name), func(t *testing.T) {
					server := fake.New()
					server.Inject(fault)

					ctx, cancel := context.WithTimeout(t.Context(), limit)
					defer cancel()
					if isCancelled {
						defer time.AfterFunc(100*time.Millisecond, cancel).Stop()
					}

					outcomes[name] = sentinels(way(ctx, t, server))
					time.Sleep(time.Minute)
				})
			}

			for _, name := range slices.Sorted(maps.Keys(outcomes)) {
				assert.Equal(t, outcomes["Do"], outcomes[name], "seed %d, %s by %s: %+v", seed, kind, name, fault)
			}
		}
	}
}
