package bench

import (
	"fmt"
	"math"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"

	"github.com/linkharbor/linkharbor"
	"github.com/linkharbor/linkharbor/contrib/redisbudget"
)

// release is an earlier release of the SDK, built beside this one.
type release struct {
	commit string
	// client uses the shared budget unless that is nil.
	client func(w *world, budget linkharbor.SharedBudget) call
	// budget is the release's own Redis script, behind today's interface.
	budget func(redis.UniversalClient) linkharbor.SharedBudget
	// judgeWrite reads the release's own errors.
	judgeWrite func(error) ending
}

// releases is empty unless released.sh runs the tests.
var releases []release

// releasedJobClients has, by commit, the releases that have a bulk package.
var releasedJobClients = map[string]func(*world) (call, jobRunner){}

func needReleases(t *testing.T) {
	if len(releases) == 0 {
		t.Skip("it needs the earlier releases; run bench/released.sh")
	}
}

// forEachRelease runs test once for each earlier release.
func forEachRelease(t *testing.T, test func(*testing.T, release)) {
	needReleases(t)
	for _, r := range releases {
		t.Run(r.commit, func(t *testing.T) { test(t, r) })
	}
}

// alone makes every client of a run as the release does.
func (r release) alone() contender {
	c := r.mixed(math.MaxInt, nil, nil)
	c.jobClient = releasedJobClients[r.commit]
	c.judgeWrite = r.judgeWrite
	return c
}

// mixed makes the first clients of a run as the release does, and the rest as today.
func (r release) mixed(old int, oldBudget, newBudget linkharbor.SharedBudget) contender {
	return contender{name: r.commit, clients: func(w *world) func() call {
		today := sdk()
		if newBudget != nil {
			today = sdk(linkharbor.WithSharedBudget(newBudget))
		}
		newClient := today.clients(w)
		var made atomic.Int64
		return func() call {
			if made.Add(1) <= int64(old) {
				return r.client(w, oldBudget)
			}
			return newClient()
		}
	}}
}

func TestReleasedAndNewClientsShareAWorkspace(t *testing.T) { forEachRelease(t, shareAWorkspace) }

func shareAWorkspace(t *testing.T, earlier release) {
	for _, onRedis := range []bool{false, true} {
		for _, c := range []struct{ old, all int }{{1, 2}, {4, 5}, {4, 8}, {1, 5}, {15, 30}} {
			t.Run(fmt.Sprintf("%d of %d released, Redis %v", c.old, c.all, onRedis), func(t *testing.T) {
				t.Parallel()
				w := saturating("mixed", c.all, 8)
				with := func(old int) result {
					var oldBudget, newBudget linkharbor.SharedBudget
					if onRedis {
						rdb := startRedis(t)
						oldBudget, newBudget = newOutside(t, earlier.budget(rdb)), newOutside(t, redisbudget.New(rdb, "bench"))
					}
					return simulate(t, w, earlier.mixed(old, oldBudget, newBudget), *firstSeed)
				}
				r, allOld, allNew := with(c.old), with(c.all), with(0)
				// A kind's share is its calls a client, against an equal share.
				shares := func(pick func(int) bool, clients int) (mean, worst float64) {
					minutes, fair := r.perMinute(w, pick), float64(clients*w.limit)/float64(c.all)
					for _, calls := range minutes {
						mean += float64(calls) / fair / float64(len(minutes))
					}
					return mean, float64(slices.Min(minutes)) / fair
				}
				oldMean, oldWorst := shares(func(client int) bool { return client < c.old }, c.old)
				newMean, newWorst := shares(func(client int) bool { return client >= c.old }, c.all-c.old)
				t.Logf("429s: %d mixed, %d released alone, %d new alone; share: released %.2f (worst minute %.2f), new %.2f (%.2f)",
					r.throttled, allOld.throttled, allNew.throttled, oldMean, oldWorst, newMean, newWorst)
				assert.Zero(t, r.lost)
				assert.LessOrEqual(t, r.throttled, max(allOld.throttled, allNew.throttled))
				assert.Greater(t, min(oldMean, newMean), 0.5)
				assert.Positive(t, min(oldWorst, newWorst))
			})
		}
	}
}

func TestReleasedIsNoFasterBehindOtherLimiters(t *testing.T) {
	forEachRelease(t, raceBehindOtherLimiters)
}

func raceBehindOtherLimiters(t *testing.T, earlier release) {
	for _, s := range foreignLimiters() {
		t.Run(s.name, func(t *testing.T) {
			t.Parallel()
			now, lost := measure(t, s, sdk())
			then, lostThen := measure(t, s, earlier.alone())
			t.Logf("%s; released: %s", describe(s.targets, now, lost), describe(s.targets, then, lostThen))
			assert.Zero(t, lost)
			assert.LessOrEqual(t, now[0], then[0]*1.05) // one pause of 5 s more or less in each minute
		})
	}
}
