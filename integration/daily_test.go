package integration_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"strconv"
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

func TestFreeQuotaOnlyAfterLostReplies(t *testing.T) {
	cost := func(r *http.Request) int { return map[bool]int{false: 1, true: 833}[r.URL.RawQuery != ""] }
	batch := []lh.CallOption{lh.Cost(833), lh.Query("batch", "1")}
	for _, limit := range []int{1000, 2500} {
		for _, charged := range []bool{false, true} {
			bubble(t, fmt.Sprint("finds out what was spent of ", limit, ", charged ", charged), func(t *testing.T) {
				server, client := startDaily(t, fake.DailyQuota{Limit: limit, PaidRequests: 10_000, Cost: cost}, lh.WithFreeQuotaOnly(0))
				mustList(t, client, 1)
				lost := fake.Fault{Status: 502, Times: always}
				if charged {
					lost = fake.Fault{AfterHandling: true, Times: always}
				}
				server.Inject(lost)
				require.Error(t, list(t, client, batch...))
				server.ClearFaults()
				fits := limit-server.DailyQuota().Used > 833
				assert.Equal(t, fits, list(t, client, batch...) == nil)
				for list(t, client, lh.Urgent()) == nil { //nolint:revive // it spends what is left
				}
				assert.Equal(t, []int{limit, 10_000}, []int{server.DailyQuota().Used, server.DailyQuota().PaidRequests})
			})
		}
	}
	bubble(t, "and the limit outlives the reset", func(t *testing.T) {
		server, client := startDaily(t, fake.DailyQuota{Limit: 100, PaidRequests: 1000}, lh.WithFreeQuotaOnly(0))
		mustList(t, client, 1)
		for range 3 {
			err := list(t, client, lh.Cost(500))
			require.ErrorIs(t, err, lh.ErrQuotaExhausted)
			assertRetryIn(t, err, 24*time.Hour)
			time.Sleep(24 * time.Hour)
		}
		assert.Equal(t, 1, server.Stats().Calls)
	})
}

func TestFreeQuotaOnlyNeverSpendsACredit(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes a second or more")
	}

	const credits = 1_000_000
	var quota, spent int
	for seed := *firstSeed; seed < *firstSeed+5**simulations; seed++ {
		bubble(t, fmt.Sprint("seed ", seed), func(t *testing.T) {
			d, server := dice{rand.New(rand.NewPCG(seed, 1))}, fake.New()
			limit, network := 3+d.IntN(60), d.fork()
			server.SetClockSkew(d.upTo(2*time.Minute) - time.Minute)
			time.Sleep(24*time.Hour - 70*time.Second - d.upTo(time.Minute))
			server.SetDailyQuota(fake.DailyQuota{Limit: limit, PaidRequests: credits, Cost: func(r *http.Request) int {
				units, _ := strconv.Atoi(r.FormValue("units"))
				return max(units, 1)
			}})
			// A request reaches the server even if its caller has left, and replies overtake each other.
			var mu sync.Mutex
			var calm atomic.Bool
			client := another(t, server, lh.WithFreeQuotaOnly(0), lh.WithHTTPClient(&http.Client{Transport: transportFunc(func(r *http.Request) (*http.Response, error) {
				mu.Lock()
				out, back, fate := network.upTo(3*time.Second), network.upTo(3*time.Second), network.IntN(10)
				mu.Unlock()
				if calm.Load() {
					return server.Transport().RoundTrip(r)
				}
				replies := make(chan *http.Response, 1)
				go func() {
					var resp *http.Response
					if time.Sleep(out); fate > 0 {
						resp, _ = server.Transport().RoundTrip(r.WithContext(context.Background())) //nolint:bodyclose // it is handed on
					}
					time.Sleep(back)
					replies <- resp
				}()
				select {
				case resp := <-replies:
					if fate < 2 {
						return respond(502, nil, "")
					} else if fate == 2 {
						return nil, io.ErrUnexpectedEOF
					}
					return resp, nil
				case <-r.Context().Done():
					return nil, r.Context().Err()
				}
			})}))
			calm.Store(true)
			mustList(t, client, 1) // nobody can vouch for the first call
			calm.Store(false)
			var workers sync.WaitGroup
			for range 1 + d.IntN(32) {
				d := d.fork()
				workers.Go(func() {
					for range 10 {
						time.Sleep(d.upTo(40 * time.Second))
						units := 1 + d.IntN(2)*d.IntN(limit)
						ctx, cancel := context.WithTimeout(t.Context(), d.upTo(time.Minute)>>d.IntN(6))
						_, _ = client.ListPages(ctx, lh.Cost(units), lh.Query("units", strconv.Itoa(units))) // the account is what is checked
						cancel()
					}
				})
			}
			workers.Wait()
			time.Sleep(time.Minute)
			assert.Equal(t, credits, server.DailyQuota().PaidRequests)
			quota, spent = quota+limit, spent+server.DailyQuota().Used
		})
	}
	assert.Greater(t, spent, quota/2, "refusing everything would be safe too")
}

func TestASpreadTurnPastTheDeadlineIsRefusedAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, client := startDaily(t, fake.DailyQuota{Limit: 24}, lh.WithDailySpread())
		mustList(t, client, 1)
		start := time.Now()
		err := listWithin(t, client, time.Minute)
		require.ErrorIs(t, err, lh.ErrNotSent)
		assertRetryIn(t, err, time.Hour)

		go func() { _ = listWithin(t, client, 2*time.Hour) }()
		synctest.Wait()
		at, _ := lh.RetryAt(listWithin(t, client, 90*time.Minute))
		assert.InDelta(t, 2, time.Until(at).Hours(), 0.1, "behind another call")
		assert.Zero(t, time.Since(start))
	})
}
