package integration_test

import (
	"context"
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

// These tests are about cases in which bad requests and an outage look alike.

func TestARowThatHasGoneBadIsNotItsOwnCheck(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, client := fake.Start(t)
		var hasGoneBad atomic.Bool
		serveRows(server, func(id string) bool { return id == "7" && hasGoneBad.Load() })

		require.NoError(t, callRow(t.Context(), client, "GET", 1))
		require.NoError(t, callRow(t.Context(), client, "GET", 7))
		hasGoneBad.Store(true)

		var reloads sync.WaitGroup
		for range 3 {
			reloads.Go(func() { assert.NotErrorIs(t, callRow(t.Context(), client, "GET", 7), lh.ErrUnavailable) })
		}
		time.Sleep(5 * time.Second)

		began := time.Now()
		require.NoError(t, callRow(t.Context(), client, "GET", 2))
		assert.Less(t, time.Since(began), time.Second)
		reloads.Wait()
	})
}

func TestCallsThatShareAGETWaitOutAnOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, client := fake.Start(t)
		mustList(t, client, 1)
		server.Inject(fake.Outage(time.Minute, 502))

		var calls sync.WaitGroup
		for range 50 {
			calls.Go(func() { assert.NoError(t, list(t, client, lh.MaxAge(time.Second))) })
			time.Sleep(time.Second)
		}
		calls.Wait()
	})
}

func TestA503ThatComesInTheGraceHoldsLaterCalls(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, client := fake.Start(t)
		mustList(t, client, 1)
		server.SetLatency(time.Second)
		server.Inject(fake.Maintenance(time.Minute))

		stopping, stop := context.WithTimeout(t.Context(), time.Second/2)
		defer stop()
		ctx, release := lh.Graceful(stopping, 5*time.Second)
		defer release()
		require.Error(t, callRow(ctx, client, "GET", 1))

		assert.ErrorIs(t, listWithin(t, client, 5*time.Second), lh.ErrNotSent)
	})
}

func TestProbesThatFailDoNotAddUpTheirWaits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const trip = 900 * time.Millisecond
		server, client := fake.Start(t, lh.WithRetries(0, 0))
		server.SetLatency(trip)
		mustList(t, client, 1)
		time.Sleep(time.Minute)

		server.Inject(fake.Fault{Path: "/v1/rows/{id}", Status: 502, Times: always})
		var failing sync.WaitGroup
		for row := range 12 {
			failing.Go(func() { assert.Error(t, callRow(t.Context(), client, "GET", row)) })
		}
		synctest.Wait()

		began := time.Now()
		mustList(t, client, 1)
		assert.LessOrEqual(t, time.Since(began), trip+time.Second)
		failing.Wait()
	})
}
