package integration_test

import (
	"net/http"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	lh "github.com/linkharbor/linkharbor"
	fake "github.com/linkharbor/linkharbor/linkharbortest"
)

// freeOnlyAccount is a client that must spend no credits, on a free quota of 100 units.
type freeOnlyAccount struct {
	t      *testing.T
	server *fake.Server
	client *lh.Client

	uploads sync.WaitGroup
}

const (
	freeOnlyCredits = 1000
	slowUploadTime  = 3 * time.Minute
)

func startFreeOnly(t *testing.T) *freeOnlyAccount {
	quota := fake.DailyQuota{Limit: 100, PaidRequests: freeOnlyCredits, Cost: func(r *http.Request) int {
		units, _ := strconv.Atoi(r.URL.Query().Get("units"))
		return max(units, 1)
	}}

	server, client := startDaily(t, quota, lh.WithFreeQuotaOnly(0))
	server.Handle("POST /v1/upload", func(http.ResponseWriter, *http.Request) { time.Sleep(slowUploadTime) })
	return &freeOnlyAccount{t: t, server: server, client: client}
}

func costing(units int) []lh.CallOption {
	return []lh.CallOption{lh.Cost(units), lh.Query("units", strconv.Itoa(units))}
}

// startUpload returns once a slow upload is in flight.
func (a *freeOnlyAccount) startUpload(units int) {
	opts := append(costing(units), lh.AttemptTimeout(2*slowUploadTime))
	a.uploads.Go(func() {
		assert.NoError(a.t, a.client.Do(a.t.Context(), http.MethodPost, "/v1/upload", nil, nil, opts...))
	})
	synctest.Wait()
}

// finish waits for the uploads, and checks that no credit was spent.
func (a *freeOnlyAccount) finish() {
	a.uploads.Wait()
	assert.Equal(a.t, freeOnlyCredits, a.server.DailyQuota().PaidRequests)
}

func TestFreeQuotaOnlyBesideASlowUpload(t *testing.T) {
	for name, units := range map[string]int{"a call": 1, "a batch": 20} {
		bubble(t, name+" waits a second for the first figures", func(t *testing.T) {
			account := startFreeOnly(t)
			account.startUpload(1)

			assert.Equal(t, time.Second, mustList(t, account.client, 1, costing(units)...))
			account.finish()
		})

		bubble(t, name+" waits a second for the figures of a new day", func(t *testing.T) {
			account := startFreeOnly(t)
			mustList(t, account.client, 1)
			time.Sleep(25 * time.Hour)
			account.startUpload(30)

			assert.Equal(t, time.Second, mustList(t, account.client, 1, costing(units)...))
			account.finish()
		})
	}

	bubble(t, "a call that may not fit is refused for now, and goes once the reply shows room", func(t *testing.T) {
		account := startFreeOnly(t)
		mustList(t, account.client, 1)
		account.startUpload(60)

		start := time.Now()
		err := list(t, account.client, costing(50)...)
		require.ErrorIs(t, err, lh.ErrQuotaExhausted)
		require.ErrorIs(t, err, lh.ErrNotSent)
		assert.Equal(t, 30*time.Second, time.Since(start))
		assertRetryIn(t, err, 30*time.Second)

		account.uploads.Wait()
		assert.Zero(t, mustList(t, account.client, 1, costing(39)...))
		account.finish()
	})

	bubble(t, "nothing goes beside an upload that takes all of a new day's quota", func(t *testing.T) {
		account := startFreeOnly(t)
		mustList(t, account.client, 1)
		time.Sleep(25 * time.Hour)
		account.startUpload(100)

		require.ErrorIs(t, list(t, account.client), lh.ErrQuotaExhausted)
		account.finish()
	})
}

func TestFreeQuotaOnlyWaitsOutTheTimeLimitOfALostRequest(t *testing.T) {
	for timeLimit, wait := range map[time.Duration]time.Duration{time.Second: 30 * time.Second, 5 * time.Minute: 5 * time.Minute} {
		bubble(t, timeLimit.String(), func(t *testing.T) {
			account := startFreeOnly(t)
			mustList(t, account.client, 1)

			account.server.Inject(fake.GatewayPage(http.StatusGatewayTimeout))
			opts := append(costing(60), lh.AttemptTimeout(timeLimit))
			err := account.client.Do(t.Context(), http.MethodPost, "/v1/upload", nil, nil, opts...)
			require.ErrorIs(t, err, lh.ErrOutcomeUnknown)

			assert.Equal(t, wait, mustList(t, account.client, 1, costing(50)...))
			account.finish()
		})
	}
}
