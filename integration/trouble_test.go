package integration_test

import (
	"context"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	lh "github.com/linkharbor/linkharbor"
	fake "github.com/linkharbor/linkharbor/linkharbortest"
)

func TestALiveCardThatIsRefusedShowsInHealthUntilAStateIsDelivered(t *testing.T) {
	for name, fault := range map[string]fake.Fault{
		"a wrong secret": {Status: 401, Body: `{"error":"invalid_secret"}`},
		"a wrong URL":    fake.GatewayPage(404),
		"a login page":   fake.GatewayPage(200),
		"a bad state":    {Status: 422, Body: `{"error":"validation_failed"}`},
	} {
		bubble(t, name, func(t *testing.T) {
			r := newLiveRig(t)
			fault.Times = always
			r.Inject(fault)
			r.set(1)

			for range 120 {
				letPass(10 * time.Second)
				require.Error(t, r.client.Health().Err)
			}

			r.ClearFaults()
			letPass(5 * time.Minute)
			assert.NoError(t, r.client.Health().Err)
		})
	}
}

func TestALiveCardGetsOverOne422WithinAMinute(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newLiveRig(t)
		r.Inject(fake.Fault{Status: 422, Body: `{"error":"validation_failed"}`})
		r.set(1)

		letPass(31 * time.Second)
		assert.Equal(t, 1, r.shown())
	})
}

func TestARevokedKeyRaisesAnAlertUntilAKeyWorks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, client := fake.Start(t)
		alerts := watchAlerts(client)
		mustList(t, client, 1)

		server.RevokeKey(fake.KeyID)
		server.ExpireTokens()
		for range 3 {
			require.ErrorIs(t, list(t, client), lh.ErrUnauthorized)
			require.ErrorIs(t, client.Health().Err, lh.ErrUnauthorized)
			time.Sleep(2 * time.Hour)
		}
		assert.Equal(t, []string{"+key_refused"}, alerts.take())

		server.AddKey(fake.KeyID, fake.KeySecret)
		mustList(t, client, 1)
		assert.Equal(t, []string{"-key_refused"}, alerts.take())
		assert.NoError(t, client.Health().Err)
	})
}

func TestHealthSaysHowLongAnOutageHasLasted(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes a second or more")
	}

	for name, fault := range map[string]fake.Fault{
		"502s":            fake.Outage(time.Hour, 502),
		"503s with waits": {Status: 503, Header: header("Retry-After", "60"), For: time.Hour},
	} {
		bubble(t, name, func(t *testing.T) {
			server, client := fake.Start(t)
			mustList(t, client, 1)
			server.Inject(fault)

			var job sync.WaitGroup
			defer job.Wait()
			job.Go(func() {
				runRows(t, client, 20, func(ctx context.Context, _ int) error {
					_, err := client.ListPages(ctx)
					return err
				})
			})

			time.Sleep(25*time.Minute + 10*time.Second)
			health := client.Health()
			assert.ErrorContains(t, health.Err, "down for 25m")
			assert.Contains(t, health.String(), "outage for 25m")
		})
	}
}

func TestAHealthyJobLogsNoWarning(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log strings.Builder
		warnings := slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelWarn})
		server, client := fake.Start(t, lh.WithLogger(slog.New(warnings)))
		serveRows(server, nil)

		require.NoError(t, runRows(t, client, 1500, rowsBy(client, "PUT")).err)
		assert.Empty(t, log.String())
	})
}
