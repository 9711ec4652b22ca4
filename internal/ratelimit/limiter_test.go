package ratelimit

import (
	"context"
	"math/rand/v2"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/linkharbor/linkharbor/internal/ratelimit/minute"
	"github.com/linkharbor/linkharbor/internal/ratelimit/rule"
	"github.com/linkharbor/linkharbor/internal/routes"
	"github.com/linkharbor/linkharbor/internal/serverclock"
	"github.com/linkharbor/linkharbor/internal/waitlimit"
	"github.com/linkharbor/linkharbor/internal/wire"
)

func upTo(random *rand.Rand, d time.Duration) time.Duration {
	return time.Duration(random.Int64N(int64(d)))
}

// counter is a server reduced to its count of each minute.
type counter struct {
	limit int
	skew  time.Duration
	clock serverclock.Clock // the client's
	mu    sync.Mutex
	used  map[int64]int
}

// serve takes out to arrive and back to return. A lost reply is still counted.
func (c *counter) serve(out, back time.Duration, lost bool) rule.Reply {
	sent := time.Now()
	time.Sleep(out)
	now := time.Now().Add(c.skew)
	c.mu.Lock()
	c.used[now.Unix()/60]++
	rate := wire.Rate{Limit: c.limit, Remaining: max(c.limit-c.used[now.Unix()/60], 0)}
	c.mu.Unlock()
	time.Sleep(back)
	if lost {
		return rule.Reply{Result: rule.Failed}
	}
	c.clock.Observe(now.Truncate(time.Second), sent, time.Now())
	return rule.Reply{Result: rule.Served, Sent: sent, Received: time.Now(), Date: now.Truncate(time.Second), QuotaHeaders: wire.QuotaHeaders{Rate: rate}}
}

// A waiter that was never served would deadlock the bubble, which fails the test.
func TestAloneItKeepsToTheLimitAndEveryWaiterIsServedOrLeaves(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes a second or more")
	}

	for seed := range uint64(300) {
		synctest.Test(t, func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			server := &counter{limit: 1 + random.IntN(100), skew: upTo(random, 2*time.Minute) - time.Minute, used: map[int64]int{}}
			config := Config{MaxInFlight: 1 + random.IntN(32), Minute: minute.Config{Brake: float64(random.IntN(3)) / 2, Reserve: random.Float64() / 2}}
			p := New(config, &server.clock)
			leg, spread := 1+upTo(random, 2*time.Second), 1+upTo(random, 3*time.Minute)
			time.Sleep(upTo(random, time.Minute))
			first, err := p.Acquire(t.Context(), routes.Route{}, rule.Request{}, new(waitlimit.Policy), nil)
			require.NoError(t, err)
			p.Finish(t.Context(), first, server.serve(0, 0, false)) // no limit can be kept before it is known

			var callers sync.WaitGroup
			for range 3 * server.limit {
				req := rule.Request{Urgent: random.IntN(10) == 0, Retry: random.IntN(10) == 0}
				waitLimit := &waitlimit.Policy{Config: waitlimit.Config{NoWait: random.IntN(10) == 0}}
				arrive, out, back, lost := upTo(random, spread), upTo(random, leg), upTo(random, leg), random.IntN(10) == 0
				stay, leaves := upTo(random, time.Minute), random.IntN(5) == 0
				callers.Go(func() {
					time.Sleep(arrive)
					ctx, cancel := context.WithCancel(t.Context())
					defer cancel()
					if leaves {
						defer time.AfterFunc(stay, cancel).Stop()
					}
					permit, err := p.Acquire(ctx, routes.Route{}, req, waitLimit, func(rule.Verdict) {})
					if err != nil {
						assert.True(t, leaves || waitLimit.NoWait, "seed %d: %v", seed, err)
						return
					}
					p.Finish(t.Context(), permit, server.serve(out, back, lost))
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

func TestRoutesAndBucketsAreBounded(t *testing.T) {
	p := New(Config{MaxInFlight: 1}, new(serverclock.Clock))
	for i := range 10 * routes.MaxRoutes {
		permit, err := p.Acquire(t.Context(), routes.Route{uint64(i), uint64(i), uint64(i)}, rule.Request{}, new(waitlimit.Policy), nil)
		require.NoError(t, err)
		p.Finish(t.Context(), permit, rule.Reply{Result: rule.Served, QuotaHeaders: wire.QuotaHeaders{Rate: wire.Rate{Bucket: string(rune('A' + i%50)), Limit: 1e6, Remaining: 1e6}}})
	}
	assert.LessOrEqual(t, p.buckets.routes.Len(), routes.MaxRoutes)
	assert.Len(t, p.buckets.all, maxBuckets)
}
