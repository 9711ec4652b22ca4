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

func TestTheLastMinutesUseIsNearTheTruthOrAbsent(t *testing.T) {
	for second := range 60 {
		synctest.Test(t, func(t *testing.T) {
			fake, client, reader := startMeasured(t)
			time.Sleep(43 * time.Second)

			// Another program uses 540 a minute, and ours calls once.
			for now := range 60 {
				fake.Spend(9)
				if now == second {
					_, err := client.ListPages(t.Context())
					require.NoError(t, err)
				}
				time.Sleep(time.Second)
			}

			time.Sleep(5 * time.Second)
			used, hasValue := collect(t, reader)[lastMinuteUsed]
			if hasValue || second >= 57 {
				assert.InEpsilon(t, 541, used, 0.1, "a call at second %d", second)
			}
		})
	}
}

func TestOnlyTheLastFinishedMinuteIsShown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fake, client, reader := startMeasured(t)
		use := func(byOthers int) {
			fake.Spend(byOthers)
			_, err := client.ListPages(t.Context())
			require.NoError(t, err)
		}

		use(589)
		assert.NotContains(t, collect(t, reader), lastMinuteUsed, "no minute has finished")

		time.Sleep(time.Minute)
		assert.Equal(t, 590.0, collect(t, reader)[lastMinuteUsed], "an early reply will do if little was left")
		use(49)
		assert.Equal(t, 590.0, collect(t, reader)[lastMinuteUsed])

		time.Sleep(2 * time.Minute)
		assert.NotContains(t, collect(t, reader), lastMinuteUsed, "the minute had no reply")
		use(9)
		assert.NotContains(t, collect(t, reader), lastMinuteUsed)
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

func TestAReplacedClientsGaugesEndWithItsLifetime(t *testing.T) {
	const refused = "linkharbor.alert.active{kind=key_refused}"

	reader := metric.NewManualReader()
	meters := otelharbor.WithMeterProvider(metric.NewMeterProvider(metric.WithReader(reader)))
	lifetime, drop := context.WithCancel(t.Context())
	defer drop()

	fake, old := linkharbortest.Start(t, otelharbor.Instrument(meters, otelharbor.WithLifetime(lifetime)))
	fake.RevokeKey(linkharbortest.KeyID)
	listTogether(t.Context(), old, 1)
	require.Equal(t, 1.0, collect(t, reader)[refused])

	drop()
	_, replacement := linkharbortest.Start(t, otelharbor.Instrument(meters))
	listTogether(t.Context(), replacement, 1)

	series := collect(t, reader)
	assert.NotContains(t, series, refused)
	assert.Contains(t, series, "linkharbor.rate.remaining{bucket=user}")
}

func TestALockThatNamesNoEndShowsWhileCallsMeetIt(t *testing.T) {
	const locked = "linkharbor.alert.active{kind=key_locked}"

	synctest.Test(t, func(t *testing.T) {
		fake, client, reader := startMeasured(t)
		fake.Inject(linkharbortest.Fault{Path: "/v1/token", Status: 403, Body: `{"error":"api_key_locked"}`, Times: -1})

		for range 20 {
			listTogether(t.Context(), client, 1)
			time.Sleep(25 * time.Second)
			if client.Health().Err != nil {
				require.Equal(t, 1.0, collect(t, reader)[locked])
			}
		}

		time.Sleep(3 * time.Minute)
		assert.Subset(t, collect(t, reader), map[string]float64{locked: 0})
	})
}
