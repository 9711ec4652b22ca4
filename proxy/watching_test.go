package proxy_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/linkharbor/linkharbor"
	"github.com/linkharbor/linkharbor/linkharbortest"
)

type healthReport struct {
	status int

	Health struct {
		OK     bool   `json:"ok"`
		Error  string `json:"error"`
		Queued int    `json:"queued"`
	} `json:"health"`
	Quota linkharbor.QuotaSnapshot `json:"quota"`
	Keys  []healthReport           `json:"keys"`
}

func (r *rig) health() healthReport {
	got := r.call(http.MethodGet, "/-/health", "", "Authorization: ")

	report := healthReport{status: got.status}
	require.NoError(r.t, json.Unmarshal([]byte(got.body), &report))
	return report
}

func (r *rig) minuteLines() []string {
	// The lines are written in the background.
	synctest.Wait()

	return r.logs.after("msg=minute ")
}

func TestHealthNeedsNoTokenAndSendsNothing(t *testing.T) {
	inVirtualTime(t, func(t *testing.T, r *rig) {
		fresh := r.health()
		assert.Equal(t, http.StatusOK, fresh.status)
		assert.Nil(t, fresh.Quota.Rate)
		assert.Equal(t, http.StatusMethodNotAllowed, r.call(http.MethodPost, "/-/health", "").status)
		assert.Empty(t, r.fake.Requests())

		r.list()
		assert.Equal(t, 599, r.health().Quota.Rate.Remaining)

		r.fake.Inject(linkharbortest.Outage(time.Hour, 503))
		together(8, func() reply { return r.call(http.MethodGet, "/v1/pages?q=private-query", "") })

		down := r.health()
		assert.Equal(t, http.StatusServiceUnavailable, down.status)
		assert.Equal(t, "The service is failing", down.Health.Error)
		assert.Equal(t, "The service is failing", down.Keys[0].Health.Error)

		assert.Len(t, r.logs.after("WARN msg=alert kind=outage"), 1)
		assert.Empty(t, r.logs.after("private-query"))
	})
}

func TestEachMinuteWithTrafficGetsOneLine(t *testing.T) {
	inVirtualTime(t, func(t *testing.T, r *rig) {
		r.fake.Spend(100)
		r.list()
		r.list()
		r.call(http.MethodPost, thingsPath, "not counted")
		time.Sleep(5 * time.Minute)

		r.emptyTheBudget()
		r.list("Prefer: wait=0")
		waited := r.list().took.Round(time.Millisecond)
		r.handler.Close()

		assert.Equal(t, []string{
			"used=102 limit=600 by_proxy=2 calls=3 not_sent=0 longest_wait=0s",
			"used=600 limit=600 by_proxy=1 calls=2 not_sent=1 longest_wait=0s",
			"used=1 limit=600 by_proxy=1 calls=1 not_sent=0 longest_wait=" + waited.String(),
		}, r.minuteLines())
	})
}

func TestALineComesWhenItsMinuteEndsAndHasTheDailyQuota(t *testing.T) {
	inVirtualTime(t, func(t *testing.T, r *rig) {
		r.fake.SetClockSkew(23 * time.Second)
		r.fake.SetDailyQuota(linkharbortest.DailyQuota{Limit: 2500, Used: 2100, PaidRequests: 42_000})
		r.list()

		time.Sleep(19 * time.Second)
		assert.Empty(t, r.minuteLines())

		time.Sleep(3 * time.Second)
		require.Len(t, r.minuteLines(), 1)
		assert.Regexp(t, `free_remaining=399 daily_limit=2500 .*credits=4.2`, r.minuteLines()[0])
		assert.Len(t, r.logs.after("WARN msg=alert kind=daily_low"), 1)
	})
}

func TestAMinuteWithoutRepliesShowsNoQuota(t *testing.T) {
	inVirtualTime(t, func(t *testing.T, r *rig) {
		r.fake.Inject(linkharbortest.Outage(time.Hour, 0))
		r.create("Prefer: wait=0")
		time.Sleep(3 * time.Minute)

		require.Len(t, r.minuteLines(), 1)
		assert.Regexp(t, `^calls=1 not_sent=1 `, r.minuteLines()[0])
	})
}

func TestABusyProxyLogsTheServersMinutesAndNoWarning(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes a second or more")
	}

	for _, skew := range []time.Duration{0, 23400 * time.Millisecond, -7700 * time.Millisecond} {
		inVirtualTime(t, func(t *testing.T, r *rig) {
			legs := rand.New(rand.NewPCG(1, 2))
			r.fake.SetLatencyFunc(func() time.Duration { return time.Duration(20+legs.IntN(40)) * time.Millisecond })
			r.fake.SetClockSkew(skew)
			time.Sleep((secondsLeftInMinute+5)*time.Second - skew)

			var callers sync.WaitGroup
			for range 8 {
				callers.Go(func() {
					for range 250 {
						r.list()
					}
				})
			}
			callers.Wait()
			r.handler.Close()

			lines := r.minuteLines()
			require.Len(t, lines, 4)
			for i, want := range []int{600, 600, 600, 200} {
				var used, own int
				_, err := fmt.Sscanf(lines[i], "used=%d limit=600 by_proxy=%d", &used, &own)
				require.NoError(t, err)
				assert.InDelta(t, want, used, 5, lines[i])
				assert.InDelta(t, want, own, 5, lines[i])
			}

			assert.NotEmpty(t, r.logs.after("msg=alert kind=minute_low"))
			assert.Empty(t, r.logs.after("WARN"))
		})
	}
}

func TestOneFailingEndpointIsNamedAsSuchButNotByItsPath(t *testing.T) {
	const path = "/v1/customers/alice@example.com"

	inVirtualTime(t, func(t *testing.T, r *rig) {
		r.list()
		r.fake.Inject(linkharbortest.Fault{Path: path, Times: -1})
		for range 12 {
			r.call(http.MethodPost, path, "{}")
		}

		assert.Contains(t, r.page(), "The service answers, but one endpoint keeps failing.")
		assert.Equal(t, "The service answers, but one endpoint keeps failing", r.health().Health.Error)
		assert.NotContains(t, r.call(http.MethodGet, "/-/health", "").body, "alice")
	})
}

func TestAServiceThatCannotBeReachedAtTheStartShowsForAWhile(t *testing.T) {
	withSecondKey(t, func(t *testing.T, r, _ *rig) {
		r.fake.Inject(linkharbortest.Outage(time.Minute, 0))
		r.handler.CheckKeys(t.Context())
		assert.Equal(t, http.StatusServiceUnavailable, r.health().status)

		time.Sleep(2 * time.Minute)
		assert.Equal(t, http.StatusServiceUnavailable, r.health().status)
		assert.Contains(t, r.page(), "The service could not be reached.")

		time.Sleep(2 * time.Minute)
		assert.Equal(t, http.StatusOK, r.health().status, "or no load balancer would send the call that shows more")
		assert.Equal(t, http.StatusOK, r.list().status)
	})
}

func TestAMinutesLineThatCannotBeWrittenHoldsUpNoCall(t *testing.T) {
	inVirtualTime(t, func(t *testing.T, r *rig) {
		resume := r.logs.stall()
		for range 3 {
			assert.Equal(t, http.StatusOK, r.list().status)
			time.Sleep(time.Minute)
		}
		assert.Empty(t, r.minuteLines())

		resume()
		r.handler.Close()
		assert.Len(t, r.minuteLines(), 3)
	})
}
