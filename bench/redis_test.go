package bench

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/linkharbor/linkharbor"
	"github.com/linkharbor/linkharbor/contrib/redisbudget"
	"github.com/linkharbor/linkharbor/internal/redistest"
)

// outside runs a budget's claims outside the synctest bubble. Virtual time stands
// still meanwhile, so a real Redis answers in no time.
type outside struct {
	linkharbor.SharedBudget
	jobs  chan func()
	done  chan struct{}
	trips atomic.Int64
}

func newOutside(t *testing.T, budget linkharbor.SharedBudget) *outside {
	o := &outside{SharedBudget: budget, jobs: make(chan func()), done: make(chan struct{})}
	t.Cleanup(func() { close(o.jobs) })
	go func() {
		for job := range o.jobs {
			job()
			o.done <- struct{}{}
		}
	}()
	return o
}

func (o *outside) Claim(_ context.Context, claim linkharbor.BudgetClaim) (grant linkharbor.BudgetGrant, err error) {
	o.trips.Add(1)
	o.jobs <- func() { grant, err = o.SharedBudget.Claim(context.Background(), claim) }
	<-o.done
	return grant, err
}

func startRedis(tb testing.TB) *redis.Client {
	rdb := redis.NewClient(&redis.Options{Network: "unix", Addr: redistest.Start(tb).Socket})
	tb.Cleanup(func() { require.NoError(tb, rdb.Close()) })
	return rdb
}

func hundredClients(minutes time.Duration) workload {
	return job("100 clients", 0, 100, 4).with(func(w *workload) { w.duration = (minutes+1)*time.Minute - w.start })
}

type fleetFigures struct {
	result
	worstMinute       float64 // share of the limit used, by anyone
	fewest, most      int     // calls of one client
	tripsPerCall      float64
	throttledByMinute float64
}

func fleetFiguresOf(w workload, r result, trips int64) fleetFigures {
	byClient := make([]int, w.clients)
	for _, d := range r.done {
		byClient[d.client]++
	}
	return fleetFigures{
		result:      r,
		worstMinute: float64(slices.Min(r.spentPerMinute(w))) / float64(w.limit),
		fewest:      slices.Min(byClient), most: slices.Max(byClient),
		tripsPerCall:      float64(trips) / float64(len(r.done)),
		throttledByMinute: float64(r.throttled) / r.elapsed.Minutes(),
	}
}

func (f fleetFigures) row(name string) string {
	refused := "-"
	if f.outsiderTries > 0 {
		refused = fmt.Sprintf("%.1f%%", 100*float64(f.outsiderRefused)/float64(f.outsiderTries))
	}
	return fmt.Sprintf("| %s | %.1f | %d | %.1f%% | %d-%d | %s | %.2f |\n",
		name, f.throttledByMinute, f.lost, 100*f.worstMinute, f.fewest, f.most, refused, f.tripsPerCall)
}

func simulateOnRedis(t *testing.T, w workload) fleetFigures {
	budget := newOutside(t, redisbudget.New(startRedis(t), "bench"))
	var r result
	synctest.Test(t, func(t *testing.T) { r = run(t, w, sdk(linkharbor.WithSharedBudget(budget)), 0) })
	return fleetFiguresOf(w, r, budget.trips.Load())
}

func withOutsider(w workload) workload {
	return w.with(func(w *workload) { w.outsiderPerMinute = 200 })
}

func TestFleetOnRedis(t *testing.T) {
	base := hundredClients(4)
	for name, w := range map[string]workload{
		"alone":             base,
		"with an outsider":  withOutsider(base),
		"one client":        base.with(func(w *workload) { w.clients = 1 }),
		"limit 120, skewed": base.with(func(w *workload) { w.limit, w.skew = 120, -23400*time.Millisecond }),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := simulateOnRedis(t, w)
			assert.Zero(t, f.lost)
			assert.GreaterOrEqual(t, f.fewest, len(f.done)/w.clients/2, "a client was starved")
			if w.outsiderPerMinute > 0 {
				assert.LessOrEqual(t, f.outsiderRefused, f.outsiderTries/50)
				assert.LessOrEqual(t, f.throttledByMinute, 2.0)
				assert.GreaterOrEqual(t, f.worstMinute, 0.9)
				return
			}
			assert.Zero(t, f.throttled)
			assert.GreaterOrEqual(t, f.worstMinute, 0.97)
		})
	}
}

// counted counts round trips in real time.
type counted struct {
	linkharbor.SharedBudget
	trips atomic.Int64
}

func (c *counted) Claim(ctx context.Context, claim linkharbor.BudgetClaim) (linkharbor.BudgetGrant, error) {
	c.trips.Add(1)
	return c.SharedBudget.Claim(ctx, claim)
}

func fleetTable(t *testing.T) string {
	var out strings.Builder
	out.WriteString("| 100 clients | 429s a minute | Calls lost | Budget used, worst minute | Calls per client | Outsider refused | Redis trips per call |\n|---|---|---|---|---|---|---|\n")
	w := hundredClients(10)
	for _, w := range []workload{
		w.with(func(w *workload) { w.name = "4 workers each" }),
		w.with(func(w *workload) { w.name, w.workers = "8 workers each", 8 }),
		withOutsider(w).with(func(w *workload) { w.name = "4 workers each, an outsider" }),
	} {
		out.WriteString(fleetFiguresOf(w, simulate(t, w, sdk(), 0), 0).row(w.name + ": headers alone"))
		out.WriteString(simulateOnRedis(t, w).row(w.name + ": **Redis**"))
	}

	w = hundredClients(3)
	budget := &counted{SharedBudget: redisbudget.New(startRedis(t), "bench")}
	r := run(t, w, sdk(linkharbor.WithSharedBudget(budget)), 0)
	out.WriteString(fleetFiguresOf(w, r, budget.trips.Load()).row("4 workers each, in real time: **Redis**"))
	return out.String()
}
