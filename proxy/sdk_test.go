package proxy_test

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/linkharbor/linkharbor"
	"github.com/linkharbor/linkharbor/bulk"
	"github.com/linkharbor/linkharbor/linkharbortest"
	"github.com/linkharbor/linkharbor/proxy"
)

// RoundTrip takes a request to the rig's proxy, in memory.
func (r *rig) RoundTrip(req *http.Request) (*http.Response, error) {
	inbound := httptest.NewRequestWithContext(req.Context(), req.Method, req.URL.RequestURI(), req.Body)
	inbound.Header = req.Header

	recorder := httptest.NewRecorder()
	r.handler.ServeHTTP(recorder, inbound)
	if err := req.Context().Err(); err != nil {
		return nil, err
	}
	return recorder.Result(), nil
}

func TestAJobThroughTheProxyHasNoDoubtAboutWritesThatOnlyWaited(t *testing.T) {
	for name, trouble := range map[string]func(*linkharbortest.Server){
		"for budget":    func(fake *linkharbortest.Server) { fake.Spend(600) },
		"for an outage": func(fake *linkharbortest.Server) { fake.Inject(linkharbortest.Outage(5*time.Minute, 0)) },
	} {
		t.Run(name, func(t *testing.T) {
			inVirtualTime(t, func(t *testing.T, r *rig) {
				client := r.clientBehind(t)
				trouble(r.fake)

				_, err := bulk.Run(t.Context(), client, make([]int, 50), func(ctx context.Context, _ int) error {
					return client.Do(ctx, http.MethodPost, thingsPath, nil, nil)
				})
				require.NoError(t, err)
				assert.Len(t, r.things.Items(), 50)
			})
		})
	}
}

// clientBehind returns a client that calls the proxy, and has its token.
func (r *rig) clientBehind(t *testing.T, opts ...linkharbor.Option) *linkharbor.Client {
	client, err := r.fake.Client(append(opts, linkharbor.WithHTTPClient(&http.Client{Transport: r}))...)
	require.NoError(t, err)

	_, err = client.ListPages(t.Context())
	require.NoError(t, err)
	return client
}

func TestAWriteWhoseDeadlineComesWhileTheProxyWaitsIsNotSent(t *testing.T) {
	inVirtualTime(t, func(t *testing.T, r *rig) {
		client := r.clientBehind(t)
		r.fake.Inject(linkharbortest.Outage(5*time.Minute, 0))
		together(5, func() reply { return r.list("Prefer: wait=5") })

		ctx, cancel := context.WithTimeout(t.Context(), 5*time.Second)
		defer cancel()

		err := client.Do(ctx, http.MethodPost, thingsPath, nil, nil)
		require.ErrorIs(t, err, linkharbor.ErrNotSent)
		require.NotErrorIs(t, err, linkharbor.ErrOutcomeUnknown)
	})
}

func TestUrgentAndNoWaitHoldAtTheProxy(t *testing.T) {
	inVirtualTime(t, func(t *testing.T, r *rig) {
		r.fake.Spend(560)
		client := r.clientBehind(t)

		err := client.Do(t.Context(), http.MethodPost, thingsPath, nil, nil, linkharbor.Urgent(), linkharbor.NoWait())
		require.NoError(t, err, "it may use the reserve")
	}, withOptions(linkharbor.WithReserve(0.1)))

	inVirtualTime(t, func(t *testing.T, r *rig) {
		client := r.clientBehind(t)
		r.fake.Inject(linkharbortest.Outage(5*time.Minute, 0))
		together(5, func() reply { return r.list("Prefer: wait=5") })

		began := time.Now()
		err := client.Do(t.Context(), http.MethodPost, thingsPath, nil, nil, linkharbor.NoWait())
		require.ErrorIs(t, err, linkharbor.ErrNotSent)
		require.ErrorIs(t, err, linkharbor.ErrUnavailable)
		assert.LessOrEqual(t, time.Since(began), time.Second)
	})
}

func TestAGoCallWaitsForBudgetAtTheProxyAsItWouldByItself(t *testing.T) {
	inVirtualTime(t, func(t *testing.T, r *rig) {
		client := r.clientBehind(t, linkharbor.WithMaxWait(time.Second), linkharbor.WithRateLimitRetries(0, 0, 0))
		r.emptyTheBudget()
		began := time.Now()

		err := client.Do(t.Context(), http.MethodPost, thingsPath, nil, nil, linkharbor.NoWait())
		require.ErrorIs(t, err, linkharbor.ErrRateLimited)
		require.ErrorIs(t, err, linkharbor.ErrNotSent)

		hurried, cancel := context.WithTimeout(t.Context(), 10*time.Second)
		defer cancel()
		err = client.Do(hurried, http.MethodPost, thingsPath, nil, nil)
		require.ErrorIs(t, err, linkharbor.ErrNotSent)

		retryAt, _ := linkharbor.RetryAt(err)
		assert.InDelta(t, secondsLeftInMinute, time.Until(retryAt).Seconds(), 1.5)
		assert.Zero(t, time.Since(began))

		time.AfterFunc(5*time.Second, func() { assert.Equal(t, linkharbor.WaitBudgetEmpty, client.Waiting()) })
		require.NoError(t, client.Do(t.Context(), http.MethodPost, thingsPath, nil, nil))
		assert.InDelta(t, secondsLeftInMinute, time.Since(began).Seconds(), 1.5)
		assert.Contains(t, r.page(), "1 waited a second or more 2 refused unsent", "asking again is no refusal")
	})
}

func TestAGoCallDoesNotWaitForTheNextDay(t *testing.T) {
	inVirtualTime(t, func(t *testing.T, r *rig) {
		r.fake.SetDailyQuota(linkharbortest.DailyQuota{Limit: 1})
		client := r.clientBehind(t)
		began := time.Now()

		for range 3 {
			_, err := client.ListPages(t.Context())
			require.Error(t, err)
		}
		assert.Less(t, time.Since(began), time.Minute)
	})
}

func TestAGoClientLeavesThePacingToTheProxy(t *testing.T) {
	inVirtualTime(t, func(t *testing.T, r *rig) {
		client := r.clientBehind(t, linkharbor.WithBrakeThreshold(1))
		began := time.Now()

		for range 450 {
			_, err := client.ListPages(t.Context())
			require.NoError(t, err)
		}

		assert.Less(t, time.Since(began), time.Second)
		quota, _ := client.Quota()
		assert.Equal(t, 149, quota.Rate.Remaining)
	}, withOptions(linkharbor.WithBrakeThreshold(0)))
}

func TestAGoCallWaitsForAPlaceInFlightWithNoAlarm(t *testing.T) {
	inVirtualTime(t, func(t *testing.T, r *rig) {
		r.slowRoute()
		client := r.clientBehind(t, linkharbor.WithRetries(0, 0))
		ctx, stop := linkharbor.Graceful(t.Context(), 5*time.Second)
		defer stop()

		ahead := begin(func() reply { return r.call(http.MethodPost, "/v1/slow", "") })
		require.NoError(t, client.Do(ctx, http.MethodPost, thingsPath, nil, nil))
		<-ahead
	}, withOptions(linkharbor.WithMaxInFlight(1)))
}

func TestAGoCallersOwnPreferenceIsKeptBesideItsWait(t *testing.T) {
	for _, own := range []string{"return=minimal", "return=minimal, wait=600"} {
		inVirtualTime(t, func(t *testing.T, r *rig) {
			client := r.clientBehind(t)
			r.emptyTheBudget()

			require.NoError(t, client.Do(t.Context(), http.MethodPost, thingsPath, nil, nil, linkharbor.Header("Prefer", own)))

			requests := r.fake.Requests()
			assert.Equal(t, []string{"return=minimal"}, requests[len(requests)-1].Header["Prefer"])
			assert.Len(t, r.things.Items(), 1)
		})
	}
}

func TestAPUTThatGetsA502AndThenA429IsUnknownToAGoCaller(t *testing.T) {
	inVirtualTime(t, func(t *testing.T, r *rig) {
		client := r.clientBehind(t)
		r.fake.Inject(linkharbortest.GatewayPage(502), linkharbortest.Fault{Status: 429, Header: http.Header{"Retry-After": {"600"}}})

		err := client.Do(t.Context(), http.MethodPut, thingsPath+"/1", map[string]string{}, nil)

		require.ErrorIs(t, err, linkharbor.ErrOutcomeUnknown)
		assert.NotErrorIs(t, err, linkharbor.ErrNotSent)
	})
}

func TestAJobThroughTheProxyWaitsOutAnOutage(t *testing.T) {
	const (
		items  = 200
		outage = 20 * time.Minute
	)

	for _, method := range []string{http.MethodGet, http.MethodPut, http.MethodPost} {
		for _, workers := range []int{1, 16} {
			for _, status := range []int{0, 502} {
				inWorkload(t, fmt.Sprint(method, " ", workers, " ", status), func(t *testing.T, r *rig) {
					var mu sync.Mutex
					landed := map[string]int{}
					r.fake.Handle("/v1/rows/{n}", func(_ http.ResponseWriter, req *http.Request) {
						mu.Lock()
						defer mu.Unlock()
						landed[req.PathValue("n")]++
					})

					client := r.clientBehind(t)
					var sawOutage atomic.Bool
					client.OnAlert(func(alert linkharbor.Alert) {
						sawOutage.CompareAndSwap(false, alert.Kind == linkharbor.AlertOutage)
					})

					fault := linkharbortest.Outage(outage, status)
					fault.After = 50
					r.fake.Inject(fault)

					rows := make([]int, items)
					for i := range rows {
						rows[i] = i
					}

					began := time.Now()
					report, _ := bulk.Run(t.Context(), client, rows, func(ctx context.Context, n int) error {
						return client.Do(ctx, method, fmt.Sprint("/v1/rows/", n), nil, nil)
					}, bulk.Workers(workers))
					t.Log(report, time.Since(began))

					allowedUnknown := 0
					if method == http.MethodPost && status != 0 {
						allowedUnknown = workers + 10
					}
					assert.LessOrEqual(t, len(report.Unknown), allowedUnknown)
					assert.Equal(t, items, report.Done+len(report.Unknown))
					assert.Len(t, landed, report.Done)
					if method != http.MethodGet {
						assert.Equal(t, 1, slices.Max(slices.Collect(maps.Values(landed))))
					}
					assert.Less(t, time.Since(began), outage+2*time.Minute)
					assert.True(t, sawOutage.Load())
				})
			}
		}
	}
}

func TestAGoCallGivesUpOnAnOutageAtTheProxyAfterItsLongestWait(t *testing.T) {
	inVirtualTime(t, func(t *testing.T, r *rig) {
		client := r.clientBehind(t, linkharbor.WithMaxWait(time.Minute))
		r.fake.Inject(linkharbortest.Outage(time.Hour, 0))
		began := time.Now()

		err := client.Do(t.Context(), http.MethodPost, thingsPath, nil, nil)

		require.ErrorIs(t, err, linkharbor.ErrUnavailable)
		require.ErrorIs(t, err, linkharbor.ErrNotSent)
		assert.InDelta(t, 60, time.Since(began).Seconds(), 16)
	})
}

func TestAProxysTokenIsNotStoredForOtherPrograms(t *testing.T) {
	inVirtualTime(t, func(t *testing.T, r *rig) {
		dir := t.TempDir()
		store, err := linkharbor.FileTokenStore(dir)
		require.NoError(t, err)

		r.clientBehind(t, linkharbor.WithTokenStore(store))

		entries, err := filepath.Glob(filepath.Join(dir, "*.json"))
		require.NoError(t, err)
		assert.Empty(t, entries)
	})
}

func TestAnOutageThatAGoClientsOwnCheckMeetsAtTheProxyIsUnavailable(t *testing.T) {
	inVirtualTime(t, func(t *testing.T, r *rig) {
		client := r.clientBehind(t)
		r.fake.Inject(linkharbortest.Outage(time.Hour, 502))
		for range 3 {
			require.ErrorIs(t, client.Do(t.Context(), http.MethodPost, thingsPath, nil, nil), linkharbor.ErrOutcomeUnknown)
		}

		for range 10 {
			err := client.Do(t.Context(), http.MethodPost, thingsPath, nil, nil, linkharbor.NoWait())
			require.ErrorIs(t, err, linkharbor.ErrUnavailable)
			require.ErrorIs(t, err, linkharbor.ErrNotSent)
			time.Sleep(2 * time.Second)

			hurried, cancel := context.WithTimeout(t.Context(), 3*time.Second)
			err = client.Do(hurried, http.MethodPost, thingsPath, nil, nil)
			cancel()
			require.ErrorIs(t, err, linkharbor.ErrUnavailable)
			require.ErrorIs(t, err, linkharbor.ErrNotSent)
			time.Sleep(2 * time.Second)
		}
	})
}

func TestAWriteWithUnderASecondIsNotHeldPastItsDeadline(t *testing.T) {
	for _, maxWait := range []time.Duration{time.Nanosecond, time.Minute} {
		for _, opts := range [][]linkharbor.CallOption{nil, {linkharbor.NoWait()}} {
			inVirtualTime(t, func(t *testing.T, r *rig) {
				r.slowRoute()
				client := r.clientBehind(t)
				create := func() error {
					ctx, cancel := context.WithTimeout(t.Context(), 800*time.Millisecond)
					defer cancel()
					return client.Do(ctx, http.MethodPost, thingsPath, nil, nil, opts...)
				}

				ahead := begin(func() reply { return r.call(http.MethodPost, "/v1/slow", "") })
				require.ErrorIs(t, create(), linkharbor.ErrNotSent)

				<-ahead
				require.NoError(t, create())
				assert.Len(t, r.things.Items(), 1)
			}, withOptions(linkharbor.WithMaxInFlight(1)), func(config *proxy.Config) { config.MaxWait = maxWait })
		}
	}
}
