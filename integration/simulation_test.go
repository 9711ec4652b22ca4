package integration_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	lh "github.com/linkharbor/linkharbor"
	fake "github.com/linkharbor/linkharbor/linkharbortest"
)

var (
	simulations = flag.Uint64("simulations", 40, "how many seeds TestSimulation runs")
	firstSeed   = flag.Uint64("seed", 0, "its first seed")
)

// dice is one goroutine's share of a seed.
type dice struct{ *rand.Rand }

func (d dice) upTo(limit time.Duration) time.Duration { return time.Duration(d.Int64N(int64(limit))) }

func (d dice) oneIn(n int) bool { return d.IntN(n) == 0 }

func (d dice) fork() dice { return dice{rand.New(rand.NewPCG(d.Uint64(), 0))} }

// A goroutine that is left fails its bubble. A seed fixes what is done and when, but
// not the order of goroutines within one instant, nor the client's own jitter.
func TestSimulation(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes a second or more")
	}

	seen := map[string]int{}
	for seed := *firstSeed; seed < *firstSeed+*simulations; seed++ {
		bubble(t, fmt.Sprint("seed ", seed), func(t *testing.T) {
			for _, call := range simulate(t, dice{rand.New(rand.NewPCG(seed, 0))}) {
				for _, kind := range []error{nil, lh.ErrOutcomeUnknown, lh.ErrNotSent, lh.ErrUnavailable} {
					if errors.Is(call.err, kind) {
						seen[fmt.Sprint(kind)]++
					}
				}
			}
		})
	}
	if t.Log(seen); *simulations >= 10 {
		assert.Len(t, seen, 4, "every kind of outcome is reached")
	}
}

type simulatedCall struct {
	method, id string
	err        error
}

func simulate(t *testing.T, d dice) []simulatedCall {
	server, legs := fake.New(), d.fork()
	server.SetLimit(30 + d.IntN(600))
	server.SetLatencyFunc(func() time.Duration { return legs.upTo(200 * time.Millisecond) })
	server.Handle("/v1/things/{id}", func(http.ResponseWriter, *http.Request) {})
	var calls recorder[simulatedCall]
	var workers, trouble sync.WaitGroup
	for c := range 1 + d.IntN(6) {
		client := another(t, server, lh.WithRetries(d.IntN(7), 500*time.Millisecond), lh.WithMaxInFlight(1+d.IntN(16)),
			lh.WithMaxWait(d.upTo(3*time.Minute)))
		for w := range 1 + d.IntN(8) {
			d := d.fork()
			workers.Go(func() {
				for i := range 12 {
					time.Sleep(d.upTo(5 * time.Second))
					calls.add(simulateCall(t, d, client, fmt.Sprint(c, "-", w, "-", i)))
				}
			})
		}
	}
	running, stop := context.WithCancel(t.Context())
	trouble.Go(func() { makeTrouble(running, d, server) })
	workers.Wait()
	stop()
	trouble.Wait()
	time.Sleep(time.Minute) // an exchange outlives its callers

	applied := map[string]int{}
	require.Less(t, len(server.Requests()), 10_000, "the record is whole")
	for _, r := range server.Requests() {
		if r.Applied {
			applied[strings.TrimPrefix(r.URI, "/v1/things/")]++
		}
	}
	all := calls.take()
	for _, call := range all {
		n, what := applied[call.id], fmt.Sprintf("%s %s: %v", call.method, call.id, call.err)
		assert.False(t, call.method == "POST" && n > 1, "applied twice: %s", what)
		assert.False(t, call.method != "GET" && n > 0 && call.err != nil && !errors.Is(call.err, lh.ErrOutcomeUnknown), "applied in silence: %s", what)
		assert.False(t, n > 0 && errors.Is(call.err, lh.ErrNotSent), "applied, though not sent: %s", what)
		assert.False(t, n == 0 && call.err == nil, "never applied: %s", what)
		_, invited := lh.RetryAt(call.err)
		assert.False(t, call.method == "POST" && n > 0 && invited, "invited to send again: %s", what)
	}
	return all
}

func simulateCall(t *testing.T, d dice, client *lh.Client, id string) simulatedCall {
	timeLimit := 1 + d.upTo(10*time.Minute)>>d.IntN(12)
	ctx, cancel := context.WithTimeout(t.Context(), timeLimit)
	if d.oneIn(3) {
		cancel()
		ctx, cancel = context.WithCancel(t.Context())
		defer time.AfterFunc(timeLimit, cancel).Stop()
	}
	defer cancel()
	opt := []lh.CallOption{lh.Urgent(), lh.NoWait(), lh.AttemptTimeout(1 + d.upTo(time.Second)), lh.Cost(1)}[min(d.IntN(10), 3)]
	call, start := simulatedCall{method: []string{"GET", "POST", "PUT"}[d.IntN(3)], id: id}, time.Now()
	call.err = client.Do(ctx, call.method, "/v1/things/"+id, nil, nil, opt)
	assert.LessOrEqual(t, time.Since(start), timeLimit, "%s returned late", id)
	return call
}

func makeTrouble(ctx context.Context, d dice, server *fake.Server) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(d.upTo(15 * time.Second)):
		}
		switch status := []int{0, 500, 502, 503}[d.IntN(4)]; d.IntN(12) {
		case 0:
			server.Inject(fake.Outage(d.upTo(time.Minute), status))
		case 1:
			server.Inject(fake.Maintenance(d.upTo(30 * time.Second)))
		case 2:
			server.SetClockSkew(d.upTo(2*time.Minute) - time.Minute)
		case 3:
			server.ExpireTokens()
		case 4:
			server.Spend(d.IntN(600))
		case 5:
			server.Inject(fake.Fault{Path: tokenPath, Status: status, Hang: d.oneIn(4), Times: 1 + d.IntN(3)})
		case 6:
			server.Inject(fake.Fault{Status: []int{401, 408, 429}[d.IntN(3)], Times: 1 + d.IntN(5)})
		default:
			server.Inject(fake.Fault{Status: status, Hang: d.oneIn(5), AfterHandling: d.oneIn(2), Times: 1 + d.IntN(8)})
		}
	}
}
