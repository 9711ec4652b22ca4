package integration_test

import (
	"bytes"
	"encoding/json"
	"log/slog"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	lh "github.com/linkharbor/linkharbor"
	fake "github.com/linkharbor/linkharbor/linkharbortest"
)

func TestASnapshotHoldsBothFamilies(t *testing.T) {
	for name, unix := range map[string]bool{"RFC 3339 reset": false, "Unix reset": true} {
		bubble(t, name, func(t *testing.T) {
			server, client := fake.Start(t)
			server.SetClockSkew(15 * time.Second)
			server.SetDailyQuota(fake.DailyQuota{Limit: 2500, Used: 1839, UsedByOthers: 10, PaidRequests: 42_000, IPsUsed: 1, IPsLimit: 3, UnixReset: unix})
			_, known := client.Quota()
			assert.False(t, known)
			mustList(t, client, 1)
			q, known := client.Quota()
			require.True(t, known)
			assert.Equal(t, 45*time.Second, time.Until(q.Rate.ResetAt), "on the local clock")

			q.ObservedAt, q.Rate.ResetAt = time.Time{}, time.Time{}
			encoded, err := json.Marshal(q)
			require.NoError(t, err)
			assert.JSONEq(t, `{"rate":{"bucket":"user","limit":600,"remaining":599},"credits":"4.20","key_ips":{"used":1,"limit":3},
				"daily":{"limit":2500,"used":1840,"free_remaining":660,"network_used":1850,"reset_at":"2000-01-02T00:00:00Z"}}`, string(encoded))
			var decoded lh.QuotaSnapshot
			require.NoError(t, json.Unmarshal(encoded, &decoded))
			assert.Equal(t, q, decoded)

			var line bytes.Buffer
			slog.New(slog.NewTextHandler(&line, nil)).Info("sync", "quota", q)
			assert.Contains(t, line.String(), "quota.remaining=599 quota.limit=600 quota.free_remaining=660")
			assert.Contains(t, line.String(), "quota.credits=4.20")

			*q.Daily.NetworkUsed = 0
			again, _ := client.Quota()
			assert.Equal(t, 1850, *again.Daily.NetworkUsed, "a snapshot is a copy")
		})
	}
}

func TestUnknownIsNeverZero(t *testing.T) {
	for _, c := range []struct {
		header http.Header
		want   *lh.DailyQuota
	}{
		{header("X-Quota-Limit", "100", "X-Quota-Used", "30"), &lh.DailyQuota{Limit: 100, Used: 30, FreeRemaining: 70}},
		{header("X-Quota-Limit", "100", "X-Quota-Free-Remaining", "70"), &lh.DailyQuota{Limit: 100, Used: 30, FreeRemaining: 70}},
		{header("X-Quota-Limit", "100", "X-Key-IPs-Used", "1", "X-RateLimit-Limit", "600", "X-Credits-Remaining", "n/a"), nil},
	} {
		server, client := fake.Start(t)
		server.Inject(ok(c.header))
		mustList(t, client, 1)
		q, known := client.Quota()
		assert.Equal(t, c.want != nil, known)
		assert.Equal(t, lh.QuotaSnapshot{ObservedAt: q.ObservedAt, Daily: c.want}, q)
	}
}

func TestSubscribers(t *testing.T) {
	bubble(t, "hear of each reply with figures, and of no other", func(t *testing.T) {
		server, client := fake.Start(t)
		var remaining []int
		client.OnQuota(func(q lh.QuotaSnapshot) { remaining = append(remaining, q.Rate.Remaining) })
		client.OnAlert(func(a lh.Alert) { t.Errorf("alert %v", a.Kind) })
		server.AddBearerToken("own-token")
		server.Inject(fake.Fault{Path: tokenPath, Status: 200, Header: rate(0), Body: `{"token":"own-token"}`},
			fake.Fault{Status: 500, Header: rate(401)}, ok(rate(400)), fake.Fault{Status: 503}, ok(nil), ok(nil))
		mustList(t, client, 2)
		assert.Zero(t, mustList(t, client, 1))
		assert.Equal(t, []int{401, 400}, remaining)
		q, _ := client.Quota()
		assert.Equal(t, 400, q.Rate.Remaining)
	})
	bubble(t, "may stop, and call the client", func(t *testing.T) {
		server, client := fake.Start(t, lh.WithMaxInFlight(1))
		var stop func()
		stop = client.OnQuota(func(lh.QuotaSnapshot) {
			stop()
			mustList(t, client, 1)
		})
		mustList(t, client, 2)
		assert.Equal(t, 3, server.Stats().Calls)
	})
	bubble(t, "hold up no other goroutine by blocking or panicking", func(t *testing.T) {
		_, client := fake.Start(t, lh.WithMaxInFlight(1))
		release := make(chan struct{})
		stop := client.OnQuota(func(lh.QuotaSnapshot) {
			<-release
			panic("subscriber")
		})
		go assert.Panics(t, func() { _ = list(t, client) })
		synctest.Wait()
		stop()
		assert.Zero(t, mustList(t, client, 3))
		close(release)
		synctest.Wait()
		assert.Zero(t, mustList(t, client, 3))
	})
}

func TestCreditsAreExact(t *testing.T) {
	parse := func(text string) lh.Credits {
		c, err := lh.ParseCredits(text)
		require.NoError(t, err)
		return c
	}
	assert.Equal(t, 1, parse("9007199254740993.0001").Cmp(parse("9007199254740993")))
	assert.Zero(t, parse(" 4.20\n").Cmp(parse("4.2")))
	assert.Equal(t, "0", lh.Credits{}.String())
	_, err := lh.ParseCredits("1e9")
	assert.ErrorContains(t, err, "decimal")
}

func TestAnEndedWindowIsNotPassedOffAsCurrent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, client := startDaily(t, fake.DailyQuota{Limit: 100, Used: 99})
		server.SetLimit(1)
		mustList(t, client, 1)
		time.Sleep(3 * time.Hour)
		q, _ := client.Quota()
		assert.Equal(t, &lh.RateLimit{Bucket: "user", Limit: 1, Remaining: 1}, q.Rate)
		assert.Zero(t, q.Daily.FreeRemaining)
		time.Sleep(21 * time.Hour)
		q, _ = client.Quota()
		assert.Equal(t, &lh.DailyQuota{Limit: 100, FreeRemaining: 100}, q.Daily)
		assert.Equal(t, 24*time.Hour, time.Since(q.ObservedAt))
	})
}
