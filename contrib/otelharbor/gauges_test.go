package otelharbor_test

import (
	"context"
	"math/rand/v2"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/sdk/metric"

	"github.com/linkharbor/linkharbor"
	"github.com/linkharbor/linkharbor/contrib/otelharbor"
	"github.com/linkharbor/linkharbor/linkharbortest"
)

const lastMinuteUsed = "linkharbor.rate.last_minute_used{bucket=user}"

// startMeasured returns a fake and a client of it, at second 17 of a minute.
func startMeasured(t *testing.T) (*linkharbortest.Server, *linkharbor.Client, metric.Reader) {
	time.Sleep(17 * time.Second)

	reader := metric.NewManualReader()
	meters := metric.NewMeterProvider(metric.WithReader(reader))
	fake, client := linkharbortest.Start(t, otelharbor.Instrument(otelharbor.WithMeterProvider(meters)))
	return fake, client, reader
}

// listTogether has 8 workers make calls each, whatever becomes of those.
func listTogether(ctx context.Context, client *linkharbor.Client, calls int) {
	var workers sync.WaitGroup
	for range 8 {
		workers.Go(func() {
			for range calls {
				_, _ = client.ListPages(ctx)
			}
		})
	}
	workers.Wait()
}

func varyLatency(fake *linkharbortest.Server) {
	legs := rand.New(rand.NewPCG(1, 2))
	fake.SetLatencyFunc(func() time.Duration { return time.Duration(5+legs.IntN(70)) * time.Millisecond })
}

func assertAgreesWithQuota(t *testing.T, client *linkharbor.Client, series map[string]float64) {
	quota, _ := client.Quota()
	assert.Subset(t, series, map[string]float64{
		"linkharbor.rate.limit{bucket=user}":     float64(quota.Rate.Limit),
		"linkharbor.rate.remaining{bucket=user}": float64(quota.Rate.Remaining),
		"linkharbor.daily.used{}":                float64(quota.Daily.Used),
		"linkharbor.daily.free_remaining{}":      float64(quota.Daily.FreeRemaining),
	})

	_, showsNetwork := series["linkharbor.daily.network_used{}"]
	assert.Equal(t, quota.Daily.NetworkUsed != nil, showsNetwork)
}

func TestTheGaugesAgreeWithQuotaLongAfterAJob(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fake, client, reader := startMeasured(t)
		fake.SetDailyQuota(linkharbortest.DailyQuota{Limit: 1000, Used: 900, UsedByOthers: 10, PaidRequests: 5000})
		fake.Spend(562)
		listTogether(t.Context(), client, 1)

		for _, c := range []struct {
			idle                time.Duration
			minuteLow, dailyLow float64
		}{
			{idle: 0, minuteLow: 1, dailyLow: 1},
			{idle: 12 * time.Hour, minuteLow: 0, dailyLow: 1},
			{idle: 12 * time.Hour, minuteLow: 0, dailyLow: 0},
		} {
			time.Sleep(c.idle)

			series := collect(t, reader)
			assertAgreesWithQuota(t, client, series)
			assert.Subset(t, series, map[string]float64{
				"linkharbor.alert.active{kind=minute_low}":  c.minuteLow,
				"linkharbor.alert.active{kind=daily_low}":   c.dailyLow,
				"linkharbor.alert.active{kind=credits_low}": 1,
			})
		}

		// To the client, this alert has never cleared, so it does not raise it again.
		fake.Spend(590)
		listTogether(t.Context(), client, 1)
		assert.Equal(t, 1.0, collect(t, reader)["linkharbor.alert.active{kind=minute_low}"])
	})
}

func TestALateReplyRaisesNoGauge(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fake, client, reader := startMeasured(t)
		fake.SetDailyQuota(linkharbortest.DailyQuota{Limit: 5000})
		varyLatency(fake)

		for range 20 {
			listTogether(t.Context(), client, 1)
			assertAgreesWithQuota(t, client, collect(t, reader))
		}
	})
}

func TestTheLastMinutesUseIsTheWholeWorkspaces(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fake, client, reader := startMeasured(t)
		use := func(byOthers int) {
			fake.Spend(byOthers)
			_, err := client.ListPages(t.Context())
			require.NoError(t, err)
		}

		use(199)
		assert.Zero(t, collect(t, reader)[lastMinuteUsed], "no minute has finished")

		time.Sleep(time.Minute)
		assert.Equal(t, 200.0, collect(t, reader)[lastMinuteUsed])
		use(49)
		assert.Equal(t, 200.0, collect(t, reader)[lastMinuteUsed])

		time.Sleep(time.Minute)
		assert.Equal(t, 50.0, collect(t, reader)[lastMinuteUsed])

		time.Sleep(time.Minute)
		assert.Zero(t, collect(t, reader)[lastMinuteUsed])
		use(9)
		assert.Zero(t, collect(t, reader)[lastMinuteUsed], "the minute before this one had no reply")
	})
}

func TestTheLastMinutesUseStaysHighThroughAJob(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fake, client, reader := startMeasured(t)
		fake.SetClockSkew(-7700 * time.Millisecond)
		varyLatency(fake)

		var job sync.WaitGroup
		job.Go(func() { listTogether(t.Context(), client, 400) })
		defer job.Wait()

		time.Sleep(time.Minute)
		for range 700 {
			require.InDelta(t, 600, collect(t, reader)[lastMinuteUsed], 5)
			time.Sleep(300 * time.Millisecond)
		}
	})
}

func TestAnOutageShowsForAsLongAsHealthTellsOfIt(t *testing.T) {
	for name, fault := range map[string]linkharbortest.Fault{
		"a gateway's 502":         linkharbortest.Outage(time.Hour, 502),
		"a 503 that names a time": linkharbortest.Maintenance(time.Hour),
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				fake, client, reader := startMeasured(t)
				listTogether(t.Context(), client, 1)
				fake.Inject(fault)
				listTogether(t.Context(), client, 1)
				require.Error(t, client.Health().Err)

				for client.Health().Err != nil {
					require.Equal(t, 1.0, collect(t, reader)["linkharbor.alert.active{kind=outage}"])
					time.Sleep(time.Minute)
				}

				time.Sleep(3*time.Minute + time.Second)
				assert.Zero(t, collect(t, reader)["linkharbor.alert.active{kind=outage}"])
			})
		})
	}
}
