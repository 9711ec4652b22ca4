package linkharbor_test

// This file is the SDK's specification. Each test shows one thing that a client promises.
//
// The server is the fake of package linkharbortest. Like the service, it gives out tokens that live
// for 15 minutes, and allows 600 requests a minute. Tests that wait run in the virtual time of
// testing/synctest, which begins at the start of a minute. The rare cases are in integration/.

import (
	"fmt"
	"net/http"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/linkharbor/linkharbor"
	"github.com/linkharbor/linkharbor/linkharbortest"
)

// Tokens

func TestTheTokenIsCached(t *testing.T) {
	server, client := linkharbortest.Start(t)

	for range 10 {
		listPages(t, client)
	}

	assert.Equal(t, linkharbortest.Stats{Exchanges: 1, Calls: 10}, server.Stats())
}

func TestTheTokenIsRenewedBeforeItEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const roundTrip = 80 * time.Millisecond
		server, client := linkharbortest.Start(t)
		server.SetLatency(roundTrip)
		require.Equal(t, 2*roundTrip, timeCalls(t, client, 1), "the first call waits for a token")

		for start := time.Now(); time.Since(start) < time.Hour; {
			time.Sleep(5 * time.Second)
			require.Equal(t, roundTrip, timeCalls(t, client, 1), "no later call does")
		}

		assert.Equal(t, 5, server.Stats().Exchanges, "one token serves for nearly 15 minutes")
		assert.Zero(t, server.Stats().Unauthorized, "no call carries a token that has ended")
	})
}

func TestA401IsRetriedWithANewToken(t *testing.T) {
	server, client := linkharbortest.Start(t)
	listPages(t, client)
	server.ExpireTokens()

	_, err := client.ListPages(t.Context())

	require.NoError(t, err)
	assert.Equal(t, linkharbortest.Stats{Exchanges: 2, Calls: 3, Unauthorized: 1}, server.Stats())
}

func TestA401IsRetriedOnlyOnce(t *testing.T) {
	server, client := linkharbortest.Start(t)
	server.Inject(linkharbortest.Fault{Status: http.StatusUnauthorized, Times: 10})

	_, err := client.ListPages(t.Context())

	require.ErrorIs(t, err, linkharbor.ErrUnauthorized)
	assert.Equal(t, 2, server.Stats().Calls)
}

// Retries

func TestA429IsRetriedAfterRetryAfterPlusJitter(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var waits []time.Duration
		for range 10 {
			server, client := linkharbortest.Start(t)
			server.Inject(linkharbortest.Fault{
				Status: http.StatusTooManyRequests,
				Header: http.Header{"Retry-After": {"7"}},
			})
			waits = append(waits, timeCalls(t, client, 1))
		}

		assert.GreaterOrEqual(t, slices.Min(waits), 7*time.Second, "no client comes back early")
		assert.LessOrEqual(t, slices.Max(waits), 9*time.Second, "the jitter is 2 s at most")
		assert.NotEqual(t, slices.Min(waits), slices.Max(waits), "clients do not all come back at once")
	})
}

func TestA429IsRetriedThreeTimesAndItsErrorSaysWhenToComeBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, client := linkharbortest.Start(t)
		server.Inject(linkharbortest.Fault{
			Status: http.StatusTooManyRequests,
			Header: http.Header{"Retry-After": {"0"}},
			Times:  100,
		})
		start := time.Now()

		_, err := client.ListPages(t.Context())

		require.ErrorIs(t, err, linkharbor.ErrRateLimited)
		assert.Equal(t, 1+3, server.Stats().Calls)
		require.ErrorContains(t, err, "(4 attempts)")
		assert.GreaterOrEqual(t, time.Since(start), 3*time.Second, "each wait is a second at least")

		retryAt, _ := linkharbor.RetryAt(err)
		assert.Equal(t, time.Second, time.Until(retryAt))
	})
}

func TestA5xxIsRetriedWithBackoff(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, client := linkharbortest.Start(t)
		server.Inject(linkharbortest.Fault{Status: http.StatusServiceUnavailable, Times: 5})

		_, err := client.ListPages(t.Context())
		require.NoError(t, err)

		attempts := server.Requests()[1:] // The first request is for the token.
		require.Len(t, attempts, 6)

		// Each wait is random, from half of a ceiling to all of it, and the ceiling doubles.
		ceiling := 500 * time.Millisecond
		for i := range 5 {
			assert.WithinRange(t, attempts[i+1].At, attempts[i].At.Add(ceiling/2), attempts[i].At.Add(ceiling))
			ceiling *= 2
		}
	})
}

func TestA5xxIsRetriedFiveTimes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, client := linkharbortest.Start(t)
		server.Inject(linkharbortest.Fault{
			Status: http.StatusServiceUnavailable,
			Body:   `{"error": "down", "request_id": "r-1"}`,
			Times:  100,
		})

		_, err := client.ListPages(t.Context())

		require.EqualError(t, err, "linkharbor: GET /v1/pages: 503 down (request r-1) (6 attempts)")
		assert.Equal(t, 1+5, server.Stats().Calls)
	})
}

func TestAPUTOrDELETEIsRetriedEvenIfItMayHaveLanded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for _, method := range []string{http.MethodPut, http.MethodDelete} {
			server, client := linkharbortest.Start(t)
			server.Handle("/v1/example", func(http.ResponseWriter, *http.Request) {})
			server.Inject(linkharbortest.Fault{Status: http.StatusBadGateway, AfterHandling: true})

			err := client.Do(t.Context(), method, "/v1/example", nil, nil)

			require.NoError(t, err, method)
			assert.Equal(t, 2, server.Stats().Calls, method)
		}
	})
}

func TestAPOSTThatMayHaveLandedIsNotRetried(t *testing.T) {
	server, client := linkharbortest.Start(t)
	server.Inject(linkharbortest.Fault{Status: http.StatusBadGateway})

	err := client.Do(t.Context(), http.MethodPost, "/v1/example", map[string]string{"title": "New"}, nil)

	require.ErrorIs(t, err, linkharbor.ErrOutcomeUnknown)
	assert.Equal(t, 1, server.Stats().Calls)
}

func TestARefusedRequestIsNotRetriedAndItsErrorSaysWhy(t *testing.T) {
	server, client := linkharbortest.Start(t)
	server.Inject(linkharbortest.Fault{
		Status: http.StatusForbidden,
		Body:   `{"error": "insufficient_scope", "message": "The key may not read pages"}`,
	})

	_, err := client.ListPages(t.Context())

	require.ErrorIs(t, err, linkharbor.ErrInsufficientScope)
	assert.EqualError(t, err, "linkharbor: GET /v1/pages: 403 insufficient_scope: The key may not read pages")
	assert.Equal(t, 1, server.Stats().Calls)
}

// Outages

func TestCallsWaitOutAnOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const outage = 90 * time.Second // A call's five retries alone would end within 16 s.
		server, client := linkharbortest.Start(t)
		listPages(t, client)
		server.Inject(linkharbortest.Outage(outage, http.StatusBadGateway))
		start := time.Now()

		// It takes the failures of three calls to show an outage.
		var calls sync.WaitGroup
		for range 3 {
			calls.Go(func() {
				_, err := client.ListPages(t.Context())
				assert.NoError(t, err)
			})
		}
		calls.Wait()

		end := start.Add(outage)
		assert.WithinRange(t, time.Now(), end, end.Add(5*time.Second), "they go within 5 s of its end")
	})
}

// The quota

func TestQuotaHeadersBecomeASnapshotAndReachTheCallback(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, client := linkharbortest.Start(t)
		server.Inject(linkharbortest.Fault{Status: http.StatusOK, Body: `{"items": []}`, Header: http.Header{
			"X-Ratelimit-Bucket":     {"user"},
			"X-Ratelimit-Limit":      {"600"},
			"X-Ratelimit-Remaining":  {"412"},
			"X-Quota-Limit":          {"2500"},
			"X-Quota-Used":           {"1840"},
			"X-Quota-Free-Remaining": {"660"},
			"X-Credits-Remaining":    {"4.20"},
		}})

		var snapshots []linkharbor.QuotaSnapshot
		client.OnQuota(func(q linkharbor.QuotaSnapshot) { snapshots = append(snapshots, q) })
		listPages(t, client)

		require.Len(t, snapshots, 1)
		quota := snapshots[0]
		assert.Equal(t, "user", quota.Rate.Bucket)
		assert.Equal(t, 600, quota.Rate.Limit)
		assert.Equal(t, 412, quota.Rate.Remaining)
		assert.Equal(t, &linkharbor.DailyQuota{Limit: 2500, Used: 1840, FreeRemaining: 660}, quota.Daily)
		assert.Equal(t, "4.20", quota.Credits.String())
	})
}

func TestCallsSlowDownAsRemainingShrinks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, client := linkharbortest.Start(t)
		start := time.Now()

		assert.Zero(t, timeCalls(t, client, 300), "half of the minute's budget goes at full speed")

		var batches []time.Duration
		for range 5 {
			batches = append(batches, timeCalls(t, client, 60))
		}
		assert.IsIncreasing(t, batches, "each batch of the other half is slower")
		assert.Less(t, time.Since(start), time.Minute, "the whole budget is still spent in its minute")

		listPages(t, client)
		assert.Equal(t, time.Minute, time.Since(start).Round(time.Second), "call 601 waits for the next minute")
		assert.Zero(t, server.Stats().RateLimited, "no call gets a 429")
	})
}

// Lists

func TestListPagesIsTyped(t *testing.T) {
	server, client := linkharbortest.Start(t)
	server.Inject(reply(`{"items": [{"id": 7, "slug": "home", "title": "Home", "views": 12}]}`))

	pages, err := client.ListPages(t.Context())

	require.NoError(t, err)
	require.Len(t, pages.Items, 1)
	page := pages.Items[0]
	assert.Equal(t, linkharbor.ID("7"), page.ID)
	assert.Equal(t, "home", page.Slug)
	assert.Equal(t, "Home", page.Title)

	var otherFields struct{ Views int }
	require.NoError(t, page.Decode(&otherFields))
	assert.Equal(t, 12, otherFields.Views)
}

func TestListReadsAnyEndpointIntoYourType(t *testing.T) {
	type link struct{ URL string }
	server, client := linkharbortest.Start(t)
	server.Handle("GET /v1/example", func(w http.ResponseWriter, _ *http.Request) {
		_, _ = fmt.Fprint(w, `{"items": [{"url": "https://a.test"}, {"url": "https://b.test"}]}`)
	})

	links, err := linkharbor.List[link](t.Context(), client, "/v1/example")

	require.NoError(t, err)
	assert.Equal(t, []link{{URL: "https://a.test"}, {URL: "https://b.test"}}, links)
}

func TestPartOfAListIsNotPassedOffAsTheWhole(t *testing.T) {
	server, client := linkharbortest.Start(t)
	server.Inject(reply(`{"items": [{"id": 1}], "has_more": true}`))

	pages, err := client.ListPages(t.Context())

	require.ErrorIs(t, err, linkharbor.ErrPartialList)
	assert.Len(t, pages.Items, 1)
}

// listPages makes one call, which must succeed.
func listPages(t *testing.T, client *linkharbor.Client) {
	t.Helper()

	_, err := client.ListPages(t.Context())
	require.NoError(t, err)
}

// timeCalls lists the pages n times, and returns how long that took. Each call must succeed.
func timeCalls(t *testing.T, client *linkharbor.Client, n int) time.Duration {
	t.Helper()

	start := time.Now()
	for range n {
		listPages(t, client)
	}
	return time.Since(start)
}

// reply has the fake answer the next call with a 200 and this body.
func reply(body string) linkharbortest.Fault {
	return linkharbortest.Fault{Status: http.StatusOK, Body: body}
}
