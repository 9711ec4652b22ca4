package integration_test

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	lh "github.com/linkharbor/linkharbor"
	fake "github.com/linkharbor/linkharbor/linkharbortest"
)

func TestUnderOverloadWritesAreRefusedAndNotCutOff(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes a second or more")
	}

	const calls, gap, deadline = 3600, time.Minute / 1200, 3 * time.Second
	const quick = 50 * time.Millisecond

	for name, c := range map[string]struct {
		// takes says how long the n-th call's request takes. A call with an id divisible by slowEvery
		// goes to a route of its own.
		takes     func(n int, d dice) time.Duration
		slowEvery int
		unknown   int64
	}{
		"steady replies": {takes: func(int, dice) time.Duration { return quick }},
		"replies that vary": {
			takes:   func(_ int, d dice) time.Duration { return time.Duration(float64(quick) * math.Exp(d.NormFloat64()/2)) },
			unknown: 2,
		},
		"a slow route beside a quick one": {
			takes: func(n int, _ dice) time.Duration {
				if n%25 == 0 {
					return 10 * quick
				}
				return quick
			},
			slowEvery: 25,
		},
		"a service that becomes slower": {
			takes: func(n int, _ dice) time.Duration {
				if n > calls/2 {
					return 10 * quick
				}
				return quick
			},
			unknown: 5,
		},
	} {
		bubble(t, name, func(t *testing.T) {
			server, client := fake.Start(t)
			handleSlowly(server)
			server.Handle("/v1/other", takeAsLongAsAsked)
			d := dice{rand.New(rand.NewPCG(1, 1))}

			var unknown, done atomic.Int64
			post := func(path string, takes time.Duration) {
				ctx, cancel := context.WithTimeout(t.Context(), deadline)
				defer cancel()

				err := client.Do(ctx, "POST", path, nil, nil, lh.Query("delay", takes.String()))
				switch {
				case err == nil:
					done.Add(1)
				case errors.Is(err, lh.ErrOutcomeUnknown):
					unknown.Add(1)
				default:
					_, namesTime := lh.RetryAt(err)
					assert.True(t, namesTime && errors.Is(err, lh.ErrNotSent), "%v", err)
				}
			}

			var posts sync.WaitGroup
			for n := range calls {
				path, takes := "/v1/slow", c.takes(n, d)
				if c.slowEvery > 0 && n%c.slowEvery == 0 {
					path = "/v1/other"
				}

				posts.Go(func() { post(path, takes) })
				time.Sleep(gap)
			}
			posts.Wait()
			time.Sleep(time.Second) // Handlers outlive the requests that were cut off.

			assert.LessOrEqual(t, unknown.Load(), c.unknown)
			assert.Greater(t, done.Load(), int64(1800))
		})
	}
}

func TestACallWithLittleTime(t *testing.T) {
	start := func(t *testing.T) (*fake.Server, *lh.Client) {
		server, client := fake.Start(t, lh.WithMaxInFlight(1))
		server.SetLatency(80 * time.Millisecond)
		handleSlowly(server)
		mustList(t, client, 3)
		return server, client
	}

	bubble(t, "is sent if it has nothing to wait for", func(t *testing.T) {
		_, client := start(t)
		assert.NoError(t, listWithin(t, client, 130*time.Millisecond))
	})

	bubble(t, "gives up behind other calls while there is time for a request", func(t *testing.T) {
		_, client := start(t)
		go callSlowly(t, client, 5*time.Second)
		synctest.Wait()

		began := time.Now()
		err := listWithin(t, client, time.Second)
		require.ErrorIs(t, err, lh.ErrNotSent)
		require.ErrorIs(t, err, context.DeadlineExceeded)
		assertRetryIn(t, err, time.Second)
		assert.Equal(t, 840*time.Millisecond, time.Since(began))

		time.Sleep(5 * time.Second)
	})
}

func TestWaitingAgreesWithHealth(t *testing.T) {
	assertBoth := func(t *testing.T, client *lh.Client, want lh.WaitCause) {
		t.Helper()
		assert.Equal(t, want, client.Waiting())
		assert.Equal(t, want, client.Health().WaitingFor)
	}

	bubble(t, "in an outage, and when idle after it", func(t *testing.T) {
		_, client := startDown(t, time.Minute)
		require.Error(t, listWithin(t, client, 100*time.Millisecond))
		assertBoth(t, client, lh.WaitOutage)

		time.Sleep(2 * time.Minute)
		assertBoth(t, client, "")
	})

	bubble(t, "in a backoff", func(t *testing.T) {
		server, client := fake.Start(t)
		server.Inject(fake.GatewayPage(502))

		var call sync.WaitGroup
		defer call.Wait()
		call.Go(func() { mustList(t, client, 1) })
		synctest.Wait()
		assertBoth(t, client, lh.WaitBackoff)
	})

	bubble(t, "after a 429 that no call waits out", func(t *testing.T) {
		server, client := fake.Start(t)
		server.Inject(throttle("30"))
		require.Error(t, list(t, client, lh.NoWait()))
		assertBoth(t, client, lh.WaitRateLimited)
	})
}
