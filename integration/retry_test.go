package integration_test

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"net/http/httptest"
	"runtime"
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

func TestA429IsWaitedOut(t *testing.T) {
	for name, c := range map[string]struct {
		header []string
		body   string
		want   time.Duration
	}{
		"fraction":                     {header: []string{" 8.5 "}, want: 8500 * time.Millisecond},
		"date, on the server's clock":  {header: []string{"Sat, 01 Jan 2000 01:00:09 GMT"}, want: 9 * time.Second},
		"sent twice":                   {header: []string{"3", "11"}, want: 11 * time.Second},
		"joined by a proxy":            {header: []string{"12, 3"}, want: 12 * time.Second},
		"garbage, so the body's":       {header: []string{"soon"}, body: `{"retry_after_sec":13}`, want: 13 * time.Second},
		"negative, so the default":     {header: []string{"-1"}, want: 5 * time.Second},
		"absent, so the default":       {want: 5 * time.Second},
		"the body's is longer":         {header: []string{"2"}, body: `{"retry_after_sec":5}`, want: 5 * time.Second},
		"zero still leaves a real gap": {header: []string{"0"}, want: time.Second},
	} {
		bubble(t, name, func(t *testing.T) {
			server, client := fake.Start(t)
			server.SetClockSkew(time.Hour)
			server.Inject(fake.Fault{Status: 429, Header: http.Header{"Retry-After": c.header}, Body: c.body})
			assertBetween(t, mustList(t, client, 1), c.want, c.want+2*time.Second)
			assert.Equal(t, 2, server.Stats().Calls)
		})
	}
}

func TestAWaitThatCannotBeServedFailsAtOnce(t *testing.T) {
	for _, c := range []struct {
		retryAfter     string
		deadline, want time.Duration
	}{
		{"7200", 100 * time.Hour, 2 * time.Hour},
		{"37", 2 * time.Second, 37 * time.Second},
		{"99999999999999999999999", 100 * time.Hour, 24 * time.Hour},
	} {
		bubble(t, c.retryAfter, func(t *testing.T) {
			server, client := fake.Start(t)
			server.Inject(throttle(c.retryAfter))
			start := time.Now()
			for range 2 { // this call, and a later one
				err := listWithin(t, client, c.deadline)
				require.ErrorIs(t, err, lh.ErrRateLimited)
				assert.Equal(t, "rate_limited", asAPIError(t, err).Code)
				assertRetryIn(t, err, c.want)
			}
			assert.Zero(t, time.Since(start))
			assert.Equal(t, 1, server.Stats().Calls)
			time.Sleep(c.want)
			assert.Zero(t, mustList(t, client, 1))
		})
	}
	bubble(t, "calls that were already queued", func(t *testing.T) {
		server, client := fake.Start(t)
		server.SetLatency(100 * time.Millisecond)
		server.Inject(throttle("7200"))
		var calls sync.WaitGroup
		for range 10 {
			calls.Go(func() { assert.ErrorIs(t, list(t, client), lh.ErrRateLimited) })
		}
		calls.Wait()
		assert.Equal(t, 1, server.Stats().Calls)
	})
	bubble(t, "jitter does not push a wait past the deadline", func(t *testing.T) {
		server, client := fake.Start(t, lh.WithRateLimitRetries(3, 0, time.Hour))
		server.Inject(throttle("1"))
		assert.NoError(t, listWithin(t, client, 1100*time.Millisecond))
	})
}

func TestOne429HoldsEveryone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, client := fake.Start(t)
		server.SetLatency(100 * time.Millisecond)
		server.Inject(throttle("10"))
		listAtOnce(t, client, 30)
		calls := apiCalls(server)
		require.Len(t, calls, 31)
		assert.GreaterOrEqual(t, calls[1].At.Sub(calls[0].At), 10*time.Second)
	})
}

func TestRetriesTakeBudget(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, client := fake.Start(t)
		server.SetLimit(2)
		server.Inject(fake.Fault{Status: 503, AfterHandling: true, Times: 2})
		assert.Equal(t, time.Minute, mustList(t, client, 1).Round(time.Second))
		assert.Zero(t, server.Stats().RateLimited)
	})
}

func TestCancellingEndsAnyWait(t *testing.T) {
	for want, prepare := range map[string]func(*testing.T, *fake.Server, *lh.Client){
		"waiting to retry": func(_ *testing.T, s *fake.Server, _ *lh.Client) { s.Inject(fake.Fault{Status: 503}) },
		"waiting for budget": func(t *testing.T, s *fake.Server, c *lh.Client) {
			s.SetLimit(1)
			mustList(t, c, 1)
		},
		"waiting for a token": func(_ *testing.T, s *fake.Server, _ *lh.Client) { s.Inject(fake.Fault{Path: tokenPath, Hang: true}) },
	} {
		bubble(t, want, func(t *testing.T) {
			server, client := fake.Start(t)
			prepare(t, server, client)
			ctx, cancel := context.WithCancel(t.Context())
			time.AfterFunc(100*time.Millisecond, cancel)
			start := time.Now()
			_, err := client.ListPages(ctx)
			require.ErrorIs(t, err, context.Canceled)
			require.ErrorContains(t, err, want)
			assert.Equal(t, 100*time.Millisecond, time.Since(start))
			if want == "waiting to retry" {
				assert.Equal(t, 503, asAPIError(t, err).StatusCode)
			}
			time.Sleep(time.Minute) // the detached exchange times out
		})
	}
}

func TestTheUsersTimeoutIsPerAttempt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := fake.New()
		hc := &http.Client{Transport: server.Transport(), Timeout: time.Second}
		client := another(t, server, lh.WithHTTPClient(hc))
		server.Inject(throttle("2"))
		assertBetween(t, mustList(t, client, 1), 2*time.Second, 4*time.Second)
		server.Inject(fake.Fault{Hang: true})
		assertBetween(t, mustList(t, client, 1), 1250*time.Millisecond, 1500*time.Millisecond)
		assert.Equal(t, time.Second, hc.Timeout)
		assert.Nil(t, hc.CheckRedirect)
	})
}

func TestBackoffEndsWithTheDeadlineAndHeedsRetryAfter(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, client := fake.Start(t)
		server.Inject(fake.Fault{Status: 503, Times: always})
		start := time.Now()
		assert.Equal(t, 503, asAPIError(t, listWithin(t, client, 2*time.Second)).StatusCode)
		assert.Less(t, time.Since(start), 2*time.Second, "it does not sleep into the deadline")

		server.ClearFaults()
		server.Inject(fake.Fault{Status: 503, Header: header("Retry-After", "20")})
		assert.Equal(t, 20*time.Second, mustList(t, client, 1))
	})
}

func TestWhatIsRepeated(t *testing.T) {
	for name, c := range map[string]struct {
		method   string
		status   int // 0 drops the line
		call     []lh.CallOption
		client   []lh.Option
		requests int
		unknown  bool
	}{
		"GET 500":                {method: "GET", status: 500, requests: 2},
		"DELETE dropped":         {method: "DELETE", requests: 2},
		"OPTIONS 500":            {method: "OPTIONS", status: 500, requests: 2},
		"GET 501":                {method: "GET", status: 501, requests: 1},
		"GET 404":                {method: "GET", status: 404, requests: 1},
		"GET 302":                {method: "GET", status: 302, requests: 1},
		"POST 502":               {method: "POST", status: 502, requests: 1, unknown: true},
		"POST dropped":           {method: "POST", requests: 1, unknown: true},
		"PATCH 503":              {method: "PATCH", status: 503, requests: 1, unknown: true},
		"idempotent POST":        {method: "POST", status: 502, call: []lh.CallOption{lh.Idempotent()}, requests: 2},
		"POST, writes repeated":  {method: "POST", status: 502, client: []lh.Option{lh.WithRepeatedWrites()}, requests: 2},
		"401, auth retries none": {method: "GET", status: 401, client: []lh.Option{lh.WithAuthRetries(0)}, requests: 1},
	} {
		bubble(t, name, func(t *testing.T) {
			server, client := fake.Start(t, c.client...)
			server.Handle("/v1/x", func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusCreated) })
			server.Inject(fake.Fault{Status: c.status, AfterHandling: true})
			err := client.Do(t.Context(), c.method, "/v1/x", nil, nil, c.call...)
			assert.Equal(t, c.requests == 2, err == nil, "%v", err)
			assert.Equal(t, c.unknown, errors.Is(err, lh.ErrOutcomeUnknown))
			assert.Len(t, apiCalls(server), c.requests)
			assert.Empty(t, apiCalls(server)[0].Header.Get("Idempotency-Key"))
		})
	}
}

func TestConnectionFailures(t *testing.T) {
	for name, c := range map[string]struct {
		err      error
		attempts int
	}{
		"a refused connection is retried, even for a POST": {&net.OpError{Op: "dial", Err: errors.New("refused")}, 6},
		"a bad certificate never is":                       {&tls.CertificateVerificationError{Err: errors.New("expired")}, 1},
	} {
		bubble(t, name, func(t *testing.T) {
			attempts := 0
			client := scripted(t, func(*http.Request) (*http.Response, error) { attempts++; return nil, c.err })
			err := client.Do(t.Context(), "POST", "/v1/x", nil, nil)
			require.ErrorIs(t, err, c.err)
			require.NotErrorIs(t, err, lh.ErrOutcomeUnknown)
			assert.Equal(t, c.attempts, attempts)
		})
	}
	bubble(t, "a POST that times out while dialing cannot have arrived", func(t *testing.T) {
		stop := make(chan struct{})
		defer close(stop)
		client := scripted(t, (&http.Transport{DialContext: func(context.Context, string, string) (net.Conn, error) {
			<-stop
			return nil, net.ErrClosed
		}}).RoundTrip)
		err := client.Do(t.Context(), "POST", "/v1/x", nil, nil)
		require.ErrorContains(t, err, "6 attempts")
		assert.NotErrorIs(t, err, lh.ErrOutcomeUnknown)
	})
}

func TestOverRealConnections(t *testing.T) {
	server, connections := fake.New(), new(atomic.Int32)
	server.SetLimit(1_000_000)
	web := httptest.NewUnstartedServer(server)
	web.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			connections.Add(1)
		}
	}
	web.Start()
	defer web.Close()
	client := another(t, server, lh.WithBaseURL(web.URL), lh.WithHTTPClient(web.Client()), lh.WithRetries(1, time.Microsecond))
	mustList(t, client, 1)

	t.Run("failures leak nothing and flush no pool", func(t *testing.T) {
		goroutines := runtime.NumGoroutine()
		for range 200 {
			server.Inject(fake.Fault{Status: 503, Body: "down"})
			mustList(t, client, 1)
			server.Inject(fake.Fault{Status: 503, Times: 2})
			require.Error(t, list(t, client))
		}
		assert.LessOrEqual(t, connections.Load(), int32(5))
		assert.LessOrEqual(t, runtime.NumGoroutine(), goroutines+15)
	})
	t.Run("a POST on a dropped line is sent once", func(t *testing.T) {
		before := server.Stats().Calls
		server.Inject(fake.Fault{AfterHandling: true})
		require.ErrorIs(t, client.Do(t.Context(), "POST", "/v1/x", "body", nil), lh.ErrOutcomeUnknown)
		assert.Equal(t, before+1, server.Stats().Calls)
	})
}

func TestOtherStatuses(t *testing.T) {
	bubble(t, "a 408 is repeated for any method, and for the exchange", func(t *testing.T) {
		server, client := fake.Start(t)
		server.Inject(fake.Fault{Path: tokenPath, Status: 408}, fake.Fault{Status: 408}, fake.Fault{Status: 201})
		start := time.Now()
		require.NoError(t, client.Do(t.Context(), "POST", "/v1/x", nil, nil))
		assert.GreaterOrEqual(t, time.Since(start), 500*time.Millisecond)
		assert.Equal(t, fake.Stats{Exchanges: 2, Calls: 2}, server.Stats())
	})
	bubble(t, "a malformed Location is a redirect like any other", func(t *testing.T) {
		server, client := fake.Start(t)
		server.Inject(fake.Fault{Status: 302, Header: header("Location", "http://%zz/"), Times: always})
		assert.Equal(t, 302, asAPIError(t, list(t, client)).StatusCode)
		assert.Equal(t, 1, server.Stats().Calls)
	})
}

func TestAHoldThatBeginsDuringAnExchangeIsKept(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := fake.New()
		var slowExchange atomic.Bool
		client := another(t, server, lh.WithHTTPClient(&http.Client{Transport: transportFunc(func(r *http.Request) (*http.Response, error) {
			if r.URL.Path == tokenPath && slowExchange.Load() {
				time.Sleep(3 * time.Second)
			}
			return server.Transport().RoundTrip(r)
		})}))
		mustList(t, client, 1)
		time.Sleep(15*time.Minute - time.Second)
		slowExchange.Store(true)
		server.SetLatency(2 * time.Second)
		server.Inject(throttle("30"))
		var first sync.WaitGroup
		first.Go(func() { mustList(t, client, 1) })
		time.Sleep(1500 * time.Millisecond) // the token has ended, and the 429 is on its way
		mustList(t, client, 1)
		first.Wait()
		calls := apiCalls(server)
		assert.GreaterOrEqual(t, calls[2].At.Sub(calls[1].At), 30*time.Second)
	})
}

func TestRetriesOutlastAMinuteWhoseEndIsNotNamed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, client := fake.Start(t)
		server.Inject(fake.Fault{Status: 429, Header: rate(0), Body: "slow down", Times: -1, For: 59 * time.Second})

		require.NoError(t, list(t, client))
		assert.Len(t, apiCalls(server), 4)
	})
}
