package integration_test

import (
	"math/rand/v2"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	lh "github.com/linkharbor/linkharbor"
	fake "github.com/linkharbor/linkharbor/linkharbortest"
)

// watchAlerts records "+kind" for each alert that begins, and "-kind" for each that clears.
func watchAlerts(client *lh.Client) *recorder[string] {
	alerts := new(recorder[string])
	client.OnAlert(func(a lh.Alert) { alerts.add(map[bool]string{true: "+", false: "-"}[a.Active] + string(a.Kind)) })
	return alerts
}

func TestEachAlertBeginsOnceAndClearsOnce(t *testing.T) {
	calm := fake.DailyQuota{Limit: 1000, PaidRequests: 50_000, IPsUsed: 1, IPsLimit: 3}
	for _, c := range []struct {
		kinds  []string
		change func(*fake.DailyQuota)
	}{
		{[]string{"daily_low"}, func(q *fake.DailyQuota) { q.Used = 800 }},
		{[]string{"daily_low", "spending_credits"}, func(q *fake.DailyQuota) { q.Used = 1000 }},
		{[]string{"credits_low"}, func(q *fake.DailyQuota) { q.PaidRequests = 9999 }},
		{[]string{"ip_slots_full"}, func(q *fake.DailyQuota) { q.IPsUsed = 3 }},
		{[]string{"network_ahead"}, func(q *fake.DailyQuota) { q.UsedByOthers = 300 }},
	} {
		bubble(t, c.kinds[len(c.kinds)-1], func(t *testing.T) {
			server, client := startDaily(t, calm)
			alerts := watchAlerts(client)
			expect := func(sign string, kinds ...string) {
				mustList(t, client, 3)
				var want []string
				for _, kind := range kinds {
					want = append(want, sign+kind)
				}
				assert.Equal(t, want, alerts.take())
			}
			expect("")
			trouble := calm
			c.change(&trouble)
			server.SetDailyQuota(trouble)
			expect("+", c.kinds...)
			server.Inject(ok(nil), ok(rate(500)), ok(nil))
			expect("") // absent headers clear nothing
			server.SetDailyQuota(calm)
			expect("-", c.kinds...)
		})
	}
}

func TestConcurrentRepliesMakeNoAlertFlap(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, client := fake.Start(t, lh.WithBrakeThreshold(0))
		random := rand.New(rand.NewPCG(1, 2))
		server.SetLatencyFunc(func() time.Duration { return time.Duration(random.Int64N(int64(200 * time.Millisecond))) })
		server.SetDailyQuota(fake.DailyQuota{Limit: 800, PaidRequests: 10_050})
		alerts := watchAlerts(client)
		listAtOnce(t, client, 1000)
		assert.Equal(t, []string{"+minute_low", "-minute_low", "+daily_low", "+spending_credits", "+credits_low"}, alerts.take())
	})
}

func TestAlertThresholdsAndCallbacks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		thresholds := lh.DefaultAlertThresholds()
		thresholds.MinuteLow = 0.9
		server, client := fake.Start(t, lh.WithAlertThresholds(thresholds))
		server.SetDailyQuota(fake.DailyQuota{Limit: 1000}) // no credits, which is no news
		alerts := watchAlerts(client)
		client.OnAlert(func(a lh.Alert) {
			if a.Active {
				assert.Equal(t, 540, a.Quota.Rate.Remaining)
				mustList(t, client, 1)
				panic("subscriber")
			}
			alerts.add("still subscribed")
		})
		mustList(t, client, 59)
		assert.Panics(t, func() { _ = list(t, client) })
		time.Sleep(61 * time.Second)
		mustList(t, client, 1)
		assert.Equal(t, []string{"+minute_low", "-minute_low", "still subscribed"}, alerts.take())
	})
}
