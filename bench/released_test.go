package bench

import (
	"fmt"
	"slices"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/stretchr/testify/assert"

	"github.com/linkharbor/linkharbor"
	"github.com/linkharbor/linkharbor/contrib/redisbudget"
)

// released makes a client of release 31e0420, on a Redis of the workspace "bench" if
// budget is set. Only released.sh, which builds that commit beside this one, sets it.
var released func(w *world, budget linkharbor.SharedBudget) call

// releasedBudget is that release's own script, behind today's interface.
var releasedBudget func(redis.UniversalClient) linkharbor.SharedBudget

func needReleased(t *testing.T) {
	if released == nil {
		t.Skip("it needs release 31e0420; run bench/released.sh")
	}
}

// mixed makes the first clients of a run as the release does, and the rest as today.
func mixed(old int, oldBudget, newBudget linkharbor.SharedBudget) contender {
	return contender{"31e0420", func(w *world) func() call {
		today := sdk()
		if newBudget != nil {
			today = sdk(linkharbor.WithSharedBudget(newBudget))
		}
		newClient, made := today.clients(w), 0
		return func() call {
			if made++; made <= old {
				return released(w, oldBudget)
			}
			return newClient()
		}
	}}
}

func TestReleasedAndNewClientsShareAWorkspace(t *testing.T) {
	needReleased(t)
	for _, onRedis := range []bool{false, true} {
		for _, c := range []struct{ old, all int }{{1, 2}, {4, 5}, {4, 8}, {1, 5}, {15, 30}} {
			t.Run(fmt.Sprintf("%d of %d released, Redis %v", c.old, c.all, onRedis), func(t *testing.T) {
				t.Parallel()
				w := saturating("mixed", c.all, 8)
				with := func(old int) result {
					var oldBudget, newBudget linkharbor.SharedBudget
					if onRedis {
						rdb := startRedis(t)
						oldBudget, newBudget = newOutside(t, releasedBudget(rdb)), newOutside(t, redisbudget.New(rdb, "bench"))
					}
					return simulate(t, w, mixed(old, oldBudget, newBudget), *firstSeed)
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
	needReleased(t)
	for _, s := range foreignLimiters() {
		t.Run(s.name, func(t *testing.T) {
			t.Parallel()
			now, lost := measure(t, s, sdk())
			then, lostThen := measure(t, s, mixed(1, nil, nil))
			t.Logf("%s; released: %s", describe(s.targets, now, lost), describe(s.targets, then, lostThen))
			assert.Zero(t, lost)
			assert.LessOrEqual(t, now[0], then[0]*1.05) // one pause of 5 s more or less in each minute
		})
	}
}
