package integration_test

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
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

// startDown returns a client whose page list has failed often enough for a check, with no call waiting.
func startDown(t *testing.T, d time.Duration, opts ...lh.Option) (*fake.Server, *lh.Client) {
	server, client := fake.Start(t, opts...)
	mustList(t, client, 1)
	server.Inject(fake.Outage(d, 502))
	for range 3 {
		require.NotErrorIs(t, listWithin(t, client, time.Millisecond), lh.ErrNotSent)
	}
	return server, client
}

func TestAJobWaitsOutAnOutage(t *testing.T) {
	hang := fake.Outage(90*time.Second, 503)
	hang.Hang = true
	for name, fault := range map[string]fake.Fault{
		"502": fake.Outage(90*time.Second, 502), "refused": fake.Outage(90*time.Second, 0), "maintenance": fake.Maintenance(90 * time.Second), "hang": hang,
	} {
		for _, warm := range []int{0, 1} {
			bubble(t, fmt.Sprint(name, ", calls before it: ", warm), func(t *testing.T) {
				var waits recorder[lh.Wait]
				server, client := fake.Start(t, lh.WithHooks(lh.Hooks{WaitEnd: waits.hook}))
				server.SetLatency(80 * time.Millisecond)
				alerts := watchAlerts(client)
				mustList(t, client, warm)
				server.Inject(fault)
				assertBetween(t, listAtOnce(t, client, 100), 90*time.Second, 121*time.Second)
				assert.LessOrEqual(t, len(server.Requests()), 100+60)
				if name == "hang" && warm == 0 {
					return // three exchanges time out, which is too few for an outage
				}
				assert.Equal(t, []string{"+outage", "-outage"}, alerts.take())
				assert.True(t, slices.ContainsFunc(waits.take(), func(w lh.Wait) bool { return w.Cause == lh.WaitOutage }))
			})
		}
	}
	bubble(t, "ingest too", func(t *testing.T) {
		server, send := startIngest(t)
		server.Inject(fake.Outage(90*time.Second, 502))
		var sends sync.WaitGroup
		for range 20 {
			sends.Go(func() {
				_, err := send(lh.Event{Name: "e"})
				assert.NoError(t, err)
			})
		}
		sends.Wait()
		assert.Len(t, server.IngestedEvents(), 20)
	})
}

func TestACallInAnOutage(t *testing.T) {
	bubble(t, "is held for WithMaxWait in all", func(t *testing.T) {
		_, client := startDown(t, time.Hour, lh.WithMaxWait(time.Minute))
		start := time.Now()
		err := list(t, client)
		require.ErrorIs(t, err, lh.ErrUnavailable)
		require.ErrorIs(t, err, lh.ErrNotSent, "it has sent only checks")
		assert.Equal(t, time.Minute, time.Since(start))
		at, _ := lh.RetryAt(err)
		assertBetween(t, time.Until(at), 1, 5*time.Second)
	})
	bubble(t, "or until its deadline, unsent", func(t *testing.T) {
		server, client := startDown(t, time.Hour)
		err := listWithin(t, client, 100*time.Millisecond)
		for _, want := range []error{lh.ErrUnavailable, lh.ErrNotSent, context.DeadlineExceeded} {
			require.ErrorIs(t, err, want)
		}
		assert.Equal(t, 4+1, server.Stats().Calls, "one check")
	})
	bubble(t, "with NoWait checks if that is due, and else fails at once", func(t *testing.T) {
		server, client := startDown(t, 10*time.Second)
		err := list(t, client, lh.NoWait())
		require.ErrorIs(t, err, lh.ErrUnavailable)
		require.ErrorIs(t, err, lh.ErrNotSent)
		time.Sleep(10 * time.Second)
		assert.Zero(t, mustList(t, client, 1, lh.NoWait()))
		assert.Equal(t, 4+2+1, server.Stats().Calls, "two checks and the call")
	})
	bubble(t, "with Urgent passes, on its own retries", func(t *testing.T) {
		_, client := startDown(t, time.Hour)
		assert.Equal(t, 6, asAPIError(t, list(t, client, lh.Urgent())).Attempts)
	})
	bubble(t, "is not lost as a write, once three have been", func(t *testing.T) {
		server, client := startDown(t, 50*time.Second)
		server.Handle("POST /v1/x", func(http.ResponseWriter, *http.Request) {})
		for range 3 {
			require.ErrorIs(t, client.Do(t.Context(), "POST", "/v1/x", nil, nil), lh.ErrOutcomeUnknown)
		}

		var writes sync.WaitGroup
		for range 10 {
			writes.Go(func() { assert.NoError(t, client.Do(t.Context(), "POST", "/v1/x", nil, nil)) })
		}
		writes.Wait()
	})
	bubble(t, "through HTTPClient gets its last response", func(t *testing.T) {
		_, client := startDown(t, time.Hour, lh.WithMaxWait(90*time.Second))
		for range 3 {
			require.ErrorIs(t, client.Do(t.Context(), "POST", "/v1/x", nil, nil), lh.ErrOutcomeUnknown)
		}

		got, err := post(t, client.HTTPClient(lh.Idempotent()), fake.BaseURL+"/v1/x")
		require.NoError(t, err)
		assert.Equal(t, 502, got.status)
		require.ErrorIs(t, got.checked, lh.ErrUnavailable)
		_, err = post(t, client.HTTPClient(lh.NoWait()), fake.BaseURL+"/v1/x")
		assert.ErrorIs(t, err, lh.ErrNotSent)
	})
	bubble(t, "is not held without retries", func(t *testing.T) {
		server, client := fake.Start(t, lh.WithRetries(0, 0))
		server.Inject(fake.Fault{Status: 503, Header: header("Retry-After", "60"), Times: 20})
		for range 20 {
			require.NotErrorIs(t, list(t, client), lh.ErrUnavailable)
		}
		assert.Zero(t, mustList(t, client, 1))
	})
}

func TestWhatIsNoOutage(t *testing.T) {
	for name, fail := range map[string]transportFunc{
		"501": func(*http.Request) (*http.Response, error) { return respond(501, nil, "") },
		"a bad certificate": func(*http.Request) (*http.Response, error) {
			return nil, &tls.CertificateVerificationError{Err: io.EOF}
		},
		"a caller that leaves at once": func(r *http.Request) (*http.Response, error) {
			<-r.Context().Done()
			return nil, r.Context().Err()
		},
	} {
		bubble(t, name, func(t *testing.T) {
			client := scripted(t, fail)
			alerts := watchAlerts(client)
			for range 20 {
				require.NotErrorIs(t, listWithin(t, client, time.Second/2), lh.ErrUnavailable)
			}
			assert.Empty(t, alerts.take())
		})
	}
}

func TestOneBrokenEndpointDoesNotHoldTheOthers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, client := fake.Start(t)
		server.Inject(fake.Fault{Path: "/v1/broken/{id}", Status: 500, Times: always})
		var broken sync.WaitGroup
		for i := range 16 {
			broken.Go(func() { assert.Error(t, client.Do(t.Context(), "GET", fmt.Sprint("/v1/broken/", i), nil, nil)) })
		}
		for range 30 {
			time.Sleep(3 * time.Second)
			assert.Zero(t, mustList(t, client, 1))
		}
		broken.Wait()
	})
}

func TestA503WithRetryAfterHoldsEveryCall(t *testing.T) {
	bubble(t, "urgent ones too", func(t *testing.T) {
		server, client := fake.Start(t)
		server.Inject(fake.Fault{Status: 503, Header: header("Retry-After", "30")})
		require.ErrorIs(t, client.Do(t.Context(), "POST", "/v1/x", nil, nil), lh.ErrOutcomeUnknown)
		assert.Equal(t, 30*time.Second, mustList(t, client, 1, lh.Urgent()))
	})
	bubble(t, "and beyond the maximum fails them locally", func(t *testing.T) {
		server, client := fake.Start(t)
		mustList(t, client, 1)
		server.Inject(fake.Maintenance(2 * time.Hour))
		for range 3 {
			err := list(t, client)
			require.ErrorIs(t, err, lh.ErrUnavailable)
			assert.Equal(t, 503, asAPIError(t, err).StatusCode)
			assertRetryIn(t, err, 2*time.Hour)
		}
		assert.Equal(t, 2, server.Stats().Calls)
		time.Sleep(2 * time.Hour)
		assert.Zero(t, mustList(t, client, 1))
	})
}

func TestUrgentCallsAloneRaiseTheAlert(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes a second or more")
	}

	synctest.Test(t, func(t *testing.T) {
		const length = 10 * time.Minute
		server, client := fake.Start(t)
		server.SetLatency(80 * time.Millisecond)
		alerts := watchAlerts(client)
		mustList(t, client, 1)
		server.Inject(fake.Outage(length, 502))

		var calls sync.WaitGroup
		callFor := func(d time.Duration) {
			for range 5 * d / time.Second {
				calls.Go(func() {
					ctx, cancel := context.WithTimeout(t.Context(), 2*time.Second)
					defer cancel()
					_, _ = client.ListPages(ctx, lh.Urgent()) // Most fail.
				})
				time.Sleep(time.Second / 5)
			}
		}

		for range length/(10*time.Second) - 1 {
			callFor(10 * time.Second)
			require.ErrorIs(t, client.Health().Err, lh.ErrUnavailable)
		}
		callFor(time.Minute)
		calls.Wait()

		assert.NoError(t, client.Health().Err)
		ofOutage := slices.DeleteFunc(alerts.take(), func(a string) bool { return a[1:] != "outage" })
		assert.Equal(t, []string{"+outage", "-outage"}, ofOutage)
	})
}

func TestFailuresOnThreeEndpointsOfAPageDoNotHoldAFourth(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, client := fake.Start(t)
		server.Handle("POST /v1/pages/{id}/stats", func(http.ResponseWriter, *http.Request) {})

		server.Inject(fake.Fault{Method: "POST", Status: 502, Times: 3})
		for _, part := range []string{"links", "blocks", "themes"} {
			require.ErrorIs(t, client.Do(t.Context(), "POST", "/v1/pages/7/"+part, nil, nil), lh.ErrOutcomeUnknown)
		}

		began := time.Now()
		require.NoError(t, client.Do(t.Context(), "POST", "/v1/pages/7/stats", nil, nil, lh.NoWait()))
		assert.Zero(t, time.Since(began))
	})
}

func TestTheNewestWriteIsTheTrialOfAnEndpointThatKeepsFailing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, client := fake.Start(t)
		serveRows(server, func(id string) bool { return id == "1" })
		for range 3 {
			require.ErrorIs(t, callRow(t.Context(), client, "POST", 1), lh.ErrOutcomeUnknown)
		}

		var older sync.WaitGroup
		defer older.Wait()
		for range 2 {
			older.Go(func() { assert.ErrorIs(t, callRow(t.Context(), client, "POST", 1), lh.ErrOutcomeUnknown) })
		}
		time.Sleep(time.Second)

		began := time.Now()
		require.NoError(t, callRow(t.Context(), client, "POST", 2))
		assert.Equal(t, time.Second, time.Since(began), "the first trial is due two seconds after the third failure")
	})
}

func TestTheGapsBetweenTrials(t *testing.T) {
	for name, c := range map[string]struct {
		method     string
		fault      fake.Fault
		firstGap   time.Duration
		longestGap time.Duration
	}{
		"POSTs to a broken endpoint": {"POST", fake.Fault{Method: "POST", Status: 502, Times: always}, 2 * time.Second, time.Minute},
		"PUTs to a broken endpoint":  {"PUT", fake.Fault{Method: "PUT", Status: 502, Times: always}, 2 * time.Second, 10 * time.Second},
		"POSTs in an outage":         {"POST", fake.Fault{Status: 502, Times: always}, time.Minute, 4 * time.Minute},
	} {
		bubble(t, name, func(t *testing.T) {
			server, client := fake.Start(t, lh.WithMaxWait(10*time.Minute))
			mustList(t, client, 1)
			server.Inject(c.fault)

			var calls sync.WaitGroup
			for row := range 100 {
				calls.Go(func() { assert.Error(t, callRow(t.Context(), client, c.method, row)) })
				synctest.Wait()
			}
			calls.Wait()

			var firstSent []time.Time
			isSeen := map[string]bool{}
			for _, r := range server.Requests() {
				if r.Method == c.method && r.URI != tokenPath && !isSeen[r.URI] {
					isSeen[r.URI] = true
					firstSent = append(firstSent, r.At)
				}
			}

			// The first three have tripped the breaker.
			var gaps []time.Duration
			for i := 3; i < len(firstSent); i++ {
				gaps = append(gaps, firstSent[i].Sub(firstSent[i-1]))
			}
			assert.Equal(t, c.firstGap, gaps[0])
			assert.Equal(t, c.longestGap, slices.Max(gaps))
		})
	}
}

func TestAnEndpointThatNobodyCallsAnyMoreStopsCountingAsDown(t *testing.T) {
	for name, c := range map[string]struct {
		othersAreAnswered bool
		after             time.Duration
	}{
		"while others are answered": {true, 31 * time.Second},
		"on an idle client":         {false, 3*time.Minute + time.Second},
	} {
		bubble(t, name, func(t *testing.T) {
			server, client := fake.Start(t)
			server.Inject(fake.Fault{Method: "POST", Status: 502, Times: 3})
			for row := range 3 {
				require.Error(t, callRow(t.Context(), client, "POST", row))
			}

			time.Sleep(c.after - 2*time.Second)
			if c.othersAreAnswered {
				mustList(t, client, 1)
			}
			require.ErrorIs(t, client.Health().Err, lh.ErrUnavailable)

			time.Sleep(2 * time.Second)
			assert.NoError(t, client.Health().Err)
		})
	}
}

func TestOneFailedExchangeIsNoOutageHoweverManyCallsWaitForIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, client := fake.Start(t)
		server.SetLatency(80 * time.Millisecond)
		server.Inject(fake.Fault{Path: tokenPath, Status: 502})
		alerts := watchAlerts(client)

		listAtOnce(t, client, 16)
		assert.Empty(t, alerts.take())
		assert.Equal(t, 16, server.Stats().Calls, "no health check")
	})
}

func TestAServiceThatHangsIsAnOutageForCallersWithShortDeadlines(t *testing.T) {
	for _, deadline := range []time.Duration{2 * time.Second, 10 * time.Second} {
		bubble(t, deadline.String(), func(t *testing.T) {
			server, client := fake.Start(t)
			serveRows(server, nil)
			alerts := watchAlerts(client)
			mustList(t, client, 1)
			server.Inject(fake.Fault{Hang: true, For: 5 * time.Minute})

			var calls sync.WaitGroup
			var unknown atomic.Int32
			for row := range 6 * 60 {
				calls.Go(func() {
					ctx, cancel := context.WithTimeout(t.Context(), deadline)
					defer cancel()

					if errors.Is(callRow(ctx, client, "POST", row), lh.ErrOutcomeUnknown) {
						unknown.Add(1)
					}
				})
				time.Sleep(time.Second)
			}
			calls.Wait()

			assert.Less(t, unknown.Load(), int32(20))
			assert.Equal(t, []string{"+outage", "-outage"}, alerts.take())
		})
	}
}

func TestAReadThatTimesOutSaysWhenToComeBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, client := fake.Start(t)
		server.Inject(fake.Fault{Hang: true})

		assertRetryIn(t, listWithin(t, client, 2*time.Second), time.Second)
	})
}

func TestAClientThatCallsRarelyNoticesAnOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, client := fake.Start(t)
		alerts := watchAlerts(client)
		mustList(t, client, 1)
		server.Inject(fake.Outage(time.Hour, 502))

		for range 6 {
			require.Error(t, list(t, client))
			time.Sleep(5 * time.Minute)
		}
		assert.Equal(t, []string{"+outage"}, alerts.take())

		time.Sleep(time.Hour)
		assert.Zero(t, mustList(t, client, 1))
		assert.Equal(t, []string{"-outage"}, alerts.take())
	})
}

func TestAHealthCheckThatWasOvertakenLetsNoWriteThrough(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, client := fake.Start(t, lh.WithMaxWait(50*time.Second))
		mustList(t, client, 1)

		// The first check hangs until its timeout, and the later ones work.
		server.Inject(fake.Fault{Method: "GET", Hang: true}, fake.Fault{Method: "POST", Status: 502, Times: always})

		var calls sync.WaitGroup
		var unknown atomic.Int32
		for row := range 60 {
			calls.Go(func() {
				if errors.Is(callRow(t.Context(), client, "POST", row), lh.ErrOutcomeUnknown) {
					unknown.Add(1)
				}
			})
			synctest.Wait()
		}
		calls.Wait()

		assert.Less(t, unknown.Load(), int32(15), "three, and the trials")
	})
}

func TestAnEndpointThatWasLastCalledInAnOutageRaisesNoSecondAlert(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, client := fake.Start(t, lh.WithMaxWait(time.Second))
		serveRows(server, nil)
		alerts := watchAlerts(client)

		server.Inject(fake.Fault{Status: 502, For: 10 * time.Second})
		for row := range 4 {
			require.Error(t, callRow(t.Context(), client, "POST", row))
		}

		time.Sleep(time.Minute)
		mustList(t, client, 1)
		require.NoError(t, callRow(t.Context(), client, "POST", 1))
		assert.Equal(t, []string{"+outage", "-outage"}, alerts.take())
	})
}

// Virtual time stands still between two readings of the clock, so only a real one can show this.
func TestOnARealClockACallWithNoWaitDoesNotWaitOutAnOutage(t *testing.T) {
	server, client := fake.Start(t)
	mustList(t, client, 1)
	server.Inject(fake.Outage(time.Hour, 502))
	for row := range 3 {
		require.ErrorIs(t, callRow(t.Context(), client, "POST", row), lh.ErrOutcomeUnknown)
	}

	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()

	err := callRow(ctx, client, "POST", 3, lh.NoWait())
	require.ErrorIs(t, err, lh.ErrUnavailable)
	assert.NotErrorIs(t, err, context.DeadlineExceeded)
}
