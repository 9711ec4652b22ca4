package linkharbor_test

import (
	"errors"
	"net/http"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	lh "github.com/linkharbor/linkharbor"
	fake "github.com/linkharbor/linkharbor/linkharbortest"
)

func startDaily(t *testing.T, quota fake.DailyQuota, opts ...lh.Option) (*fake.Server, *lh.Client) {
	server, client := fake.Start(t, opts...)
	server.SetLimit(1_000_000)
	server.SetDailyQuota(quota)
	return server, client
}

func TestTheDailyBrake(t *testing.T) {
	for name, quota := range map[string]fake.DailyQuota{
		"by own use":     {Limit: 1000, Used: 800},
		"by the network": {Limit: 1000, UsedByOthers: 800},
	} {
		bubble(t, "grows over the last tenth "+name, func(t *testing.T) {
			_, client := startDaily(t, quota)
			assert.Zero(t, mustList(t, client, 101))
			var gap time.Duration
			for range 98 {
				next := mustList(t, client, 1)
				assertBetween(t, next, gap+1, 2*time.Second)
				gap = next
			}
			assert.Greater(t, gap, 1900*time.Millisecond)
			assert.Zero(t, mustList(t, client, 1, lh.Urgent()))
		})
	}
	bubble(t, "is off with credits, and free 0 blocks nothing", func(t *testing.T) {
		server, client := startDaily(t, fake.DailyQuota{Limit: 100, PaidRequests: 42_000}, lh.WithDailySpread())
		assert.Zero(t, mustList(t, client, 200))
		assert.Equal(t, 41_900, server.DailyQuota().PaidRequests)
	})
	bubble(t, "is off once the server serves beyond the quota", func(t *testing.T) {
		server, client := fake.Start(t)
		fault := ok(header("X-Quota-Limit", "100", "X-Quota-Free-Remaining", "0"))
		fault.Times = always
		server.Inject(fault)
		assert.Equal(t, 2*time.Second, mustList(t, client, 50))
	})
	bubble(t, "can spread the room until the server's reset", func(t *testing.T) {
		server, client := fake.Start(t, lh.WithDailySpread())
		server.SetClockSkew(14 * time.Hour)
		server.SetDailyQuota(fake.DailyQuota{Limit: 100, Cost: func(*http.Request) int { return 10 }})
		assert.InDelta(t, 9, mustList(t, client, 10, lh.Cost(10)).Hours(), 0.01)
		assert.Zero(t, server.Stats().RateLimited)
	})
}

func TestASpentQuota(t *testing.T) {
	bubble(t, "fails at once, then locally but for a probe a minute", func(t *testing.T) {
		time.Sleep(15 * time.Hour)
		server, client := startDaily(t, fake.DailyQuota{Limit: 10, Used: 10})
		for second := range 180 {
			err := list(t, client, lh.Urgent())
			require.ErrorIs(t, err, lh.ErrQuotaExhausted)
			require.NotErrorIs(t, err, lh.ErrRateLimited)
			assertRetryIn(t, err, 9*time.Hour-time.Duration(second)*time.Second)
			time.Sleep(time.Second)
		}
		assert.Equal(t, 3, server.Stats().Calls)
		server.SetDailyQuota(fake.DailyQuota{Limit: 10, Used: 10, PaidRequests: 100})
		assert.Zero(t, mustList(t, client, 20), "credits were bought")
	})
	bubble(t, "lets one of many callers probe, and ends at the reset", func(t *testing.T) {
		server, client := startDaily(t, fake.DailyQuota{Limit: 100, Used: 100})
		server.SetLatency(100 * time.Millisecond)
		for range 2 {
			var calls sync.WaitGroup
			for range 30 {
				calls.Go(func() { assert.ErrorIs(t, list(t, client), lh.ErrQuotaExhausted) })
			}
			calls.Wait()
			time.Sleep(time.Minute)
		}
		assert.Equal(t, 2, server.Stats().Calls)
		time.Sleep(24*time.Hour - 2*time.Minute)
		assert.Less(t, listAtOnce(t, client, 30), time.Second)
	})
	for name, c := range map[string]struct {
		reset, credits string
		exhausted      bool
	}{
		"a distant reset": {"2000-01-01T09:00:00Z", "0.00", true},
		"a near reset":    {"2000-01-01T00:00:30Z", "0.00", false},
		"credits":         {"2000-01-01T09:00:00Z", "4.20", false},
	} {
		bubble(t, "or not, for a plain 429 with "+name, func(t *testing.T) {
			server, client := fake.Start(t)
			server.Inject(fake.Fault{Status: 429, Header: header("X-Quota-Free-Remaining", "0", "X-Quota-Reset", c.reset, "X-Credits-Remaining", c.credits)})
			err := list(t, client)
			assert.Equal(t, c.exhausted, errors.Is(err, lh.ErrQuotaExhausted))
			assert.Equal(t, c.exhausted, err != nil)
		})
	}
}

func TestFreeQuotaOnly(t *testing.T) {
	bubble(t, "stops at the margin, however many call, and resumes the next day", func(t *testing.T) {
		server, client := startDaily(t, fake.DailyQuota{Limit: 100, UsedByOthers: 70, PaidRequests: 1000}, lh.WithFreeQuotaOnly(5))
		server.SetLatency(3 * time.Second)
		var refusals recorder[error]
		var calls sync.WaitGroup
		for range 100 {
			calls.Go(func() {
				if err := list(t, client, lh.Urgent()); err != nil {
					refusals.add(err)
				}
			})
		}
		calls.Wait()
		assert.Equal(t, 25, server.Stats().Calls)
		assert.Equal(t, 1000, server.DailyQuota().PaidRequests)
		err := refusals.take()[0]
		require.ErrorIs(t, err, lh.ErrQuotaExhausted)
		at, _ := lh.RetryAt(err)
		time.Sleep(time.Until(at))
		mustList(t, client, 2)
	})
	bubble(t, "counts a batch's cost", func(t *testing.T) {
		_, client := startDaily(t, fake.DailyQuota{Limit: 100, PaidRequests: 1000}, lh.WithFreeQuotaOnly(0))
		mustList(t, client, 1)
		require.ErrorContains(t, list(t, client, lh.Cost(100)), "could spend credits")
		mustList(t, client, 1, lh.Cost(99))
	})
	bubble(t, "refuses a server that sends no figures", func(t *testing.T) {
		server, client := fake.Start(t, lh.WithFreeQuotaOnly(0))
		mustList(t, client, 1)
		require.ErrorContains(t, list(t, client), "no daily quota figures")
		assert.Equal(t, 1, server.Stats().Calls)
	})
}

func TestDailyFiguresFollowTheReset(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, client := startDaily(t, fake.DailyQuota{Limit: 100, Used: 95})
		mustList(t, client, 1)
		time.Sleep(24 * time.Hour)
		assert.Zero(t, mustList(t, client, 10))
		q, _ := client.Quota()
		assert.Equal(t, 90, q.Daily.FreeRemaining)
	})
}
