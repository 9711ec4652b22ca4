package bulk_test

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	lh "github.com/linkharbor/linkharbor"
	"github.com/linkharbor/linkharbor/bulk"
	fake "github.com/linkharbor/linkharbor/linkharbortest"
)

func bubble(t *testing.T, name string, test func(*testing.T)) {
	t.Helper()
	t.Run(name, func(t *testing.T) { synctest.Test(t, test) })
}

// shop is a fake that takes writes, and a client of it.
type shop struct {
	*fake.Server
	client *lh.Client
}

func newShop(t *testing.T) shop {
	server, client := fake.Start(t)
	server.SetLatency(80 * time.Millisecond)
	server.Handle("/v1/things/{id}", func(http.ResponseWriter, *http.Request) {})
	return shop{server, client}
}

func (s shop) write(ctx context.Context, item int) error {
	return s.client.Do(ctx, "POST", fmt.Sprint("/v1/things/", item), nil, nil)
}

func (s shop) read(ctx context.Context, item int) error {
	return s.client.Do(ctx, "GET", fmt.Sprint("/v1/things/", item), nil, nil)
}

// applied counts how often each item took effect.
func (s shop) applied() map[int]int {
	times := map[int]int{}
	for _, r := range s.Requests() {
		if item, err := strconv.Atoi(strings.TrimPrefix(r.URI, "/v1/things/")); err == nil && r.Applied {
			times[item]++
		}
	}
	return times
}

func upTo(n int) []int {
	items := make([]int, n)
	for i := range items {
		items[i] = i
	}
	return items
}

func itemsOf[T any](failures []bulk.Failure[T]) (items []T) {
	for _, f := range failures {
		items = append(items, f.Item)
	}
	return items
}

func at(item int, f fake.Fault) fake.Fault {
	f.Path = fmt.Sprint("/v1/things/", item)
	return f
}

func TestEachItemEndsInOneWay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newShop(t)
		s.Inject(at(7, fake.Fault{Status: 404}), at(3, fake.Fault{Status: 422}), at(20, fake.Fault{AfterHandling: true}), at(30, fake.Fault{Status: 429, Times: 3}))
		report, err := bulk.Run(t.Context(), s.client, upTo(1000), s.write)
		require.ErrorIs(t, err, lh.ErrOutcomeUnknown)
		assert.Equal(t, "997 done, 2 failed, 1 unknown, 0 not started", report.String())
		assert.Equal(t, [][]int{{3, 7}, {20}}, [][]int{itemsOf(report.Failed), itemsOf(report.Unknown)})
		require.ErrorIs(t, report.Failed[0].Err, lh.ErrValidation)
		assert.Len(t, s.applied(), 998)
		assert.Equal(t, 1, slices.Max(slices.Collect(maps.Values(s.applied()))))

		report, err = bulk.Run(t.Context(), s.client, nil, s.write)
		require.NoError(t, err)
		assert.Zero(t, *report)
	})
}

func TestRepeatableItemsRunAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newShop(t)
		s.Inject(at(1, fake.Fault{AfterHandling: true}), at(2, fake.Fault{AfterHandling: true, Times: -1}), at(3, fake.Fault{AfterHandling: true}), at(3, fake.Fault{Status: 409}))
		report, _ := bulk.Run(t.Context(), s.client, upTo(5), s.write, bulk.Repeatable(), bulk.Workers(1))
		assert.Equal(t, []int{2, 3}, itemsOf(report.Unknown), "a later refusal does not clear the doubt")
		assert.Equal(t, map[int]int{0: 1, 1: 2, 2: 3, 3: 1, 4: 1}, s.applied())
	})
}

func TestWhatStopsAJobAtOnce(t *testing.T) {
	for want, fault := range map[error]fake.Fault{
		lh.ErrUnauthorized:        {Path: "/v1/token", Status: 401},
		lh.ErrKeyLocked:           {Path: "/v1/token", Status: 403, Body: `{"error":"api_key_locked","details":{"retry_after_sec":60}}`},
		lh.ErrInsufficientScope:   {Status: 403, Body: `{"error":"insufficient_scope"}`, After: 40, Times: -1},
		lh.ErrFeatureNotAvailable: {Status: 403, Body: `{"error":"feature_not_available"}`, After: 40, Times: -1},
	} {
		bubble(t, want.Error(), func(t *testing.T) {
			s, start := newShop(t), time.Now()
			s.Inject(fault)
			report, err := bulk.Run(t.Context(), s.client, upTo(1000), s.write)
			require.ErrorIs(t, err, want)
			assert.Less(t, time.Since(start), time.Second)
			assert.Empty(t, report.Unknown)
			assert.Len(t, s.applied(), report.Done)
			assert.Greater(t, len(report.NotStarted), 900)
		})
	}
	for name, leave := range map[string]func(){"panic: oops": func() { panic("oops") }, "did not return": runtime.Goexit} {
		bubble(t, name, func(t *testing.T) {
			report, err := bulk.Run(t.Context(), newShop(t).client, upTo(3), func(context.Context, int) error { leave(); return nil }, bulk.Workers(1))
			require.ErrorContains(t, err, name)
			assert.Equal(t, "0 done, 0 failed, 1 unknown, 2 not started", report.String())
		})
	}
}

func TestWhatPausesAJob(t *testing.T) {
	for name, c := range map[string]struct {
		trouble func(shop)
		cause   lh.WaitCause
	}{
		"an outage":           {func(s shop) { s.Inject(fake.Outage(30*time.Minute, 0)) }, lh.WaitOutage},
		"maintenance":         {func(s shop) { s.Inject(fake.Maintenance(30 * time.Minute)) }, lh.WaitOutage},
		"a long 429":          {func(s shop) { s.Inject(fake.Fault{Status: 429, Header: http.Header{"Retry-After": {"1800"}}}) }, lh.WaitRateLimited},
		"a spent daily quota": {func(s shop) { s.SetDailyQuota(fake.DailyQuota{Limit: 1000, Used: 1000}) }, lh.WaitDailyBrake},
	} {
		for _, workers := range []int{1, 16} {
			run := func(ctx context.Context, t *testing.T, opts ...bulk.Option) (shop, *bulk.Report[int], time.Duration, error) {
				time.Sleep(23*time.Hour + 30*time.Minute)
				s, start := newShop(t), time.Now()
				c.trouble(s)
				report, err := bulk.Run(ctx, s.client, upTo(100), s.write, append(opts, bulk.Workers(workers))...)
				return s, report, time.Since(start), err
			}
			bubble(t, fmt.Sprint(name, ", workers: ", workers), func(t *testing.T) {
				causes := map[lh.WaitCause]int{}
				s, report, took, err := run(t.Context(), t, bulk.Progress(func(s bulk.Status) { causes[s.Waiting]++ }))
				require.NoError(t, err)
				assert.Equal(t, []int{100, 100}, []int{report.Done, len(s.applied())})
				assert.InDelta(t, 30.5, took.Minutes(), 0.5)
				assert.Greater(t, causes[c.cause], 29*60*4, "%v", causes)
			})
			bubble(t, "but not beyond the longest pause", func(t *testing.T) {
				_, report, took, err := run(t.Context(), t, bulk.LongestPause(10*time.Minute))
				require.ErrorContains(t, err, "longer than 10m")
				assert.Len(t, report.NotStarted, 100)
				assert.Less(t, took, 13*time.Minute)
			})
		}
	}
	bubble(t, "nor beyond the deadline", func(t *testing.T) {
		s := newShop(t)
		s.Inject(fake.Maintenance(30 * time.Minute))
		ctx, cancel := context.WithTimeout(t.Context(), 10*time.Minute)
		defer cancel()
		_, err := bulk.Run(ctx, s.client, upTo(100), s.read)
		require.ErrorIs(t, err, lh.ErrUnavailable)
		assert.NoError(t, ctx.Err())
	})
}

func TestItemsThatBreakTheServiceDoNotKeepTheRestWaiting(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newShop(t)
		for item := range 40 {
			s.Inject(at(item, fake.Fault{Status: 500, Times: -1}))
		}
		report, err := bulk.Run(t.Context(), s.client, upTo(200), s.read)
		require.Error(t, err)
		assert.Equal(t, 160, report.Done)
	})
}

func TestCancellingLeavesNothingUnknown(t *testing.T) {
	for seed := range uint64(20) {
		bubble(t, fmt.Sprint("seed ", seed), func(t *testing.T) {
			s := newShop(t)
			ctx, cancel := context.WithCancel(t.Context())
			after := time.Duration(rand.New(rand.NewPCG(seed, 0)).Int64N(int64(70*time.Second))) >> (seed % 6)
			stoppedAt := time.Now().Add(after)
			time.AfterFunc(after, cancel)
			report, err := bulk.Run(ctx, s.client, upTo(2000), s.write, bulk.Workers(50))
			require.ErrorIs(t, err, context.Canceled)
			assert.LessOrEqual(t, time.Since(stoppedAt), 80*time.Millisecond)
			assert.Equal(t, 2000, report.Done+len(report.NotStarted))
			applied := s.applied()
			assert.Len(t, applied, report.Done)
			assert.False(t, slices.ContainsFunc(report.NotStarted, func(item int) bool { return applied[item] > 0 }))
			time.Sleep(time.Second) // the exchange may be under way
		})
	}
}

func TestBadArgumentsRunNothing(t *testing.T) {
	s, journal := newShop(t), bulk.Journal(filepath.Join(t.TempDir(), "job"))
	for want, opts := range map[string][]bulk.Option{
		"zero Option": {{}}, "Workers": {bulk.Workers(0)}, "LongestPause": {bulk.LongestPause(-1)}, "Grace": {bulk.Grace(-1)},
		"Progress": {bulk.Progress(nil)}, "needs a path": {bulk.Journal(" ")}, "not expanded": {bulk.Journal("~/job")},
		"opening the journal": {bulk.Journal(t.TempDir())},
		"items' type, int":    {journal, bulk.ID(strings.ToLower)},
		"the same ID":         {journal, bulk.ID(func(int) string { return "" })},
		"needs a Journal":     {bulk.Settle(func(context.Context, int) bulk.Finding { return bulk.Landed })},
	} {
		report, err := bulk.Run(t.Context(), s.client, upTo(2), s.write, opts...)
		require.ErrorContains(t, err, want)
		assert.Len(t, report.NotStarted, 2)
	}
	_, err := bulk.Run(t.Context(), nil, upTo(2), s.write)
	require.ErrorContains(t, err, "needs a client")
	type hidden struct{ n int }
	_, err = bulk.Run(t.Context(), s.client, []hidden{{1}, {2}}, func(ctx context.Context, h hidden) error { return s.write(ctx, h.n) }, journal)
	require.ErrorContains(t, err, "their JSON does not")
	assert.Empty(t, s.Requests())
}
