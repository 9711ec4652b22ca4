package pacer

import (
	"context"
	"math/rand/v2"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/linkharbor/linkharbor/internal/wire"
)

func upTo(random *rand.Rand, d time.Duration) time.Duration {
	return time.Duration(random.Int64N(int64(d)))
}

// counter is a server reduced to its count of each minute.
type counter struct {
	limit int
	skew  time.Duration
	mu    sync.Mutex
	used  map[int64]int
}

// serve takes out to arrive and back to return. A lost reply is still counted.
func (c *counter) serve(out, back time.Duration, lost bool) Reply {
	sent := time.Now()
	time.Sleep(out)
	now := time.Now().Add(c.skew)
	c.mu.Lock()
	c.used[now.Unix()/60]++
	rate := wire.Rate{Limit: c.limit, Remaining: max(c.limit-c.used[now.Unix()/60], 0)}
	c.mu.Unlock()
	time.Sleep(back)
	if lost {
		return Reply{Result: Failed}
	}
	return Reply{Result: Served, Sent: sent, Received: time.Now(), Date: now.Truncate(time.Second), Figures: wire.Figures{Rate: rate}}
}

// A waiter that was never served would deadlock the bubble, which fails the test.
func TestAloneItKeepsToTheLimitAndEveryWaiterIsServedOrLeaves(t *testing.T) {
	for seed := range uint64(300) {
		synctest.Test(t, func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			server := &counter{limit: 1 + random.IntN(100), skew: upTo(random, 2*time.Minute) - time.Minute, used: map[int64]int{}}
			config := Config{MaxInFlight: 1 + random.IntN(32), Brake: float64(random.IntN(3)) / 2, Reserve: random.Float64() / 2}
			p := New(config, func(context.Context, Cause, time.Duration) func() { return func() {} })
			leg, spread := 1+upTo(random, 2*time.Second), 1+upTo(random, 3*time.Minute)
			time.Sleep(upTo(random, time.Minute))
			first, err := p.Acquire(t.Context(), Request{})
			require.NoError(t, err)
			p.Finish(first, server.serve(0, 0, false)) // no limit can be kept before it is known

			var callers sync.WaitGroup
			for range 3 * server.limit {
				req := Request{Urgent: random.IntN(10) == 0, NoWait: random.IntN(10) == 0, Retry: random.IntN(10) == 0}
				arrive, out, back, lost := upTo(random, spread), upTo(random, leg), upTo(random, leg), random.IntN(10) == 0
				patience, leaves := upTo(random, time.Minute), random.IntN(5) == 0
				callers.Go(func() {
					time.Sleep(arrive)
					ctx, cancel := context.WithCancel(t.Context())
					defer cancel()
					if leaves {
						defer time.AfterFunc(patience, cancel).Stop()
					}
					ticket, err := p.Acquire(ctx, req)
					if err != nil {
						assert.True(t, leaves || req.NoWait, "seed %d: %v", seed, err)
						return
					}
					p.Finish(ticket, server.serve(out, back, lost))
				})
			}
			callers.Wait()
			for _, used := range server.used {
				assert.LessOrEqual(t, used, server.limit, "seed %d", seed)
			}
			assert.Zero(t, p.inFlight)
			assert.Nil(t, p.timer, "no timer at rest")
		})
	}
}

func TestLessRemainingNeverGivesAShorterGap(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	for range 300 {
		p := pace{limit: 1 + random.IntN(1000), inFlight: random.IntN(16), crowd: float64(random.IntN(3)) * random.ExpFloat64(), left: upTo(random, time.Minute)}
		threshold := random.Float64()
		var brake, line, day time.Duration
		for p.room = p.limit; p.room >= 0; p.room-- {
			require.GreaterOrEqual(t, p.brakeGap(threshold), brake, "%+v", p)
			require.GreaterOrEqual(t, p.lineDelay(), line, "%+v", p)
			require.GreaterOrEqual(t, dailyBrakeGap(p.room, p.limit), day, "%+v", p)
			brake, line, day = p.brakeGap(threshold), p.lineDelay(), dailyBrakeGap(p.room, p.limit)
		}
		require.LessOrEqual(t, brake, maxGap)
		require.LessOrEqual(t, day, dailyMaxGap)
	}
}

func TestRoutesIgnoreIDs(t *testing.T) {
	assert.Equal(t, RouteOf("GET", "/v1/pages/1/links"), RouteOf("GET", "/v1/pages/pg_9F/links"))
	assert.NotEqual(t, RouteOf("GET", "/v1/pages/1/links"), RouteOf("GET", "/v1/pages/1/stats"))
	assert.NotEqual(t, RouteOf("GET", "/v1/pages"), RouteOf("POST", "/v1/pages"))
}

func TestRoutesAndBucketsAreBounded(t *testing.T) {
	p := New(Config{MaxInFlight: 1}, nil)
	for i := range 10 * maxRoutes {
		ticket, err := p.Acquire(t.Context(), Request{Route: Route(i)})
		require.NoError(t, err)
		p.Finish(ticket, Reply{Result: Served, Figures: wire.Figures{Rate: wire.Rate{Bucket: string(rune('A' + i%50)), Limit: 1e6, Remaining: 1e6}}})
	}
	assert.LessOrEqual(t, len(p.routes), maxRoutes)
	assert.Len(t, p.buckets, maxBuckets)
}
