package integration_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	lh "github.com/linkharbor/linkharbor"
	fake "github.com/linkharbor/linkharbor/linkharbortest"
)

// sentinels names the errors that err matches, so that two outcomes can be compared.
func sentinels(err error) []string {
	var names []string
	for _, sentinel := range []error{
		lh.ErrRateLimited, lh.ErrQuotaExhausted, lh.ErrUnauthorized, lh.ErrKeyLocked, lh.ErrInsufficientScope,
		lh.ErrFeatureNotAvailable, lh.ErrTooLarge, lh.ErrValidation, lh.ErrUnavailable, lh.ErrDecode,
		lh.ErrNotSent, lh.ErrOutcomeUnknown, context.Canceled, context.DeadlineExceeded,
	} {
		if errors.Is(err, sentinel) {
			names = append(names, sentinel.Error())
		}
	}

	if _, known := lh.RetryAt(err); known {
		names = append(names, "RetryAt")
	}
	return names
}

// serveRows has server answer every method on /v1/rows/{id}. The given rows always get its own 500.
func serveRows(server *fake.Server, isBad func(id string) bool) {
	server.Handle("/v1/rows/{id}", func(w http.ResponseWriter, r *http.Request) {
		if isBad != nil && isBad(r.PathValue("id")) {
			w.WriteHeader(http.StatusInternalServerError)
		}
	})
}

func callRow(ctx context.Context, client *lh.Client, method string, id int, opts ...lh.CallOption) error {
	return client.Do(ctx, method, fmt.Sprint("/v1/rows/", id), nil, nil, opts...)
}

func TestA401ThatWasCuredIsNotWhyACallEnds(t *testing.T) {
	for name, c := range map[string]struct {
		afterwards func(*fake.Server)
		want       error
	}{
		"the exchange is down": {
			afterwards: func(s *fake.Server) { s.Inject(fake.Outage(time.Hour, 0)) },
			want:       lh.ErrNotSent,
		},
		"the budget is empty": {
			afterwards: func(s *fake.Server) { s.Spend(600) },
			want:       lh.ErrRateLimited,
		},
		"the caller runs out of time": {
			afterwards: func(s *fake.Server) { s.Inject(fake.Fault{Path: tokenPath, Hang: true}) },
			want:       context.DeadlineExceeded,
		},
	} {
		bubble(t, name, func(t *testing.T) {
			var server *fake.Server
			after401 := func(_ context.Context, a lh.Attempt) {
				if a.StatusCode == http.StatusUnauthorized {
					c.afterwards(server)
				}
			}
			server, client := fake.Start(t, lh.WithHooks(lh.Hooks{Attempt: after401}))
			mustList(t, client, 1)
			server.ExpireTokens()

			err := listWithin(t, client, 20*time.Second)
			require.ErrorIs(t, err, c.want)
			require.NotErrorIs(t, err, lh.ErrUnauthorized)
			require.ErrorAs(t, err, new(*lh.APIError), "the earlier answer is still within reach")

			time.Sleep(time.Minute) // A hanging exchange outlives its caller.
		})
	}

	bubble(t, "and a second one after other failures is routine again", func(t *testing.T) {
		server, client := fake.Start(t)
		server.Inject(fake.Fault{Status: 401}, fake.GatewayPage(502), fake.Fault{Status: 401})
		mustList(t, client, 1)
	})
}

func TestAPlainRefusalIsAnAPIErrorAtTheTop(t *testing.T) {
	server, client := fake.Start(t)
	server.Inject(fake.Fault{Status: 404})
	assert.IsType(t, new(lh.APIError), list(t, client))
}

func TestAWriteThatIsRedirected(t *testing.T) {
	for status, mayHaveLanded := range map[int]bool{301: false, 302: true, 303: true, 307: false, 308: false} {
		bubble(t, fmt.Sprint(status), func(t *testing.T) {
			server, client := fake.Start(t)
			server.Inject(fake.Fault{Status: status, Header: header("Location", "/v1/rows/1"), Times: always})

			direct := callRow(t.Context(), client, "POST", 1)
			assert.Equal(t, mayHaveLanded, errors.Is(direct, lh.ErrOutcomeUnknown))

			through, err := post(t, client.HTTPClient(), fake.BaseURL+"/v1/rows/1")
			require.NoError(t, err)
			assert.Equal(t, sentinels(direct), sentinels(through.checked))
			assert.Len(t, apiCalls(server), 2)
		})
	}
}

func TestAnOutageIsForgottenOnAnIdleClient(t *testing.T) {
	for name, fault := range map[string]fake.Fault{
		"502": fake.Outage(time.Minute, 502), "503 with Retry-After": fake.Maintenance(time.Minute),
	} {
		bubble(t, name, func(t *testing.T) {
			server, client := fake.Start(t)
			server.SetLatency(80 * time.Millisecond)
			mustList(t, client, 1)

			server.Inject(fault)
			for range 10 {
				require.Error(t, listWithin(t, client, time.Second))
			}
			require.Equal(t, lh.WaitOutage, client.Waiting())

			time.Sleep(6 * time.Hour)
			assert.Empty(t, client.Waiting())
			require.NoError(t, client.Health().Err)
			listAtOnce(t, client, 10, lh.NoWait())
		})
	}
}

func TestBadRowsDoNotHoldUpHealthyOnes(t *testing.T) {
	bubble(t, "of the same route", func(t *testing.T) {
		server, client := fake.Start(t)
		server.SetLatency(80 * time.Millisecond)
		serveRows(server, func(id string) bool { return len(id) == 1 })
		alerts := watchAlerts(client)

		var bad sync.WaitGroup
		for id := range 3 {
			bad.Go(func() {
				err := callRow(t.Context(), client, "GET", id)
				assert.Equal(t, 6, asAPIError(t, err).Attempts, "it uses up its own retries")
				assert.NotErrorIs(t, err, lh.ErrUnavailable)
			})
		}

		for id := 10; id < 40; id++ {
			time.Sleep(3 * time.Second)
			ctx, cancel := context.WithTimeout(t.Context(), 2*time.Second)
			require.NoError(t, callRow(ctx, client, "GET", id))
			cancel()
		}
		bad.Wait()
		assert.Empty(t, alerts.take())
	})
}

func TestOneOrTwoFailingCallsCauseNoCheck(t *testing.T) {
	bubble(t, "and a third does, which the hooks can tell", func(t *testing.T) {
		var attempts recorder[lh.Attempt]
		server, client := fake.Start(t, lh.WithHooks(lh.Hooks{Attempt: attempts.hook}))
		serveRows(server, func(string) bool { return true })

		checksFor := func(id int) (urls []string) {
			require.Error(t, callRow(t.Context(), client, "GET", id))
			for _, a := range attempts.take() {
				if a.Check {
					urls = append(urls, a.URL)
				}
			}
			return urls
		}
		assert.Empty(t, checksFor(1))
		assert.Empty(t, checksFor(2))
		assert.Equal(t, []string{fake.BaseURL + "/v1/pages"}, checksFor(3))
	})
}

func TestCallsWithShortDeadlinesSeeAnOutageEnd(t *testing.T) {
	bubble(t, "though each is about to give up when it has waited longest", func(t *testing.T) {
		server, client := fake.Start(t)
		server.SetLimit(100_000)
		server.SetLatency(400 * time.Millisecond)
		mustList(t, client, 1)
		server.Inject(fake.Outage(20*time.Second, 502))

		var calls sync.WaitGroup
		for range 40 * 20 {
			time.Sleep(time.Second / 20)
			calls.Go(func() { _ = listWithin(t, client, 2*time.Second) })
		}
		calls.Wait()
		assert.NoError(t, client.Health().Err)
	})
}

func TestMaxAgeChangesNothingAboutHowACallEnds(t *testing.T) {
	within := func(limit time.Duration) func(context.Context) (context.Context, context.CancelFunc) {
		return func(ctx context.Context) (context.Context, context.CancelFunc) {
			return context.WithTimeout(ctx, limit)
		}
	}
	graceful := func(grace time.Duration) func(context.Context) (context.Context, context.CancelFunc) {
		return func(ctx context.Context) (context.Context, context.CancelFunc) {
			ctx, stop := lh.Graceful(ctx, grace)
			time.AfterFunc(time.Second, stop)
			return ctx, stop
		}
	}
	down := func(t *testing.T, server *fake.Server, client *lh.Client) {
		server.Inject(fake.Outage(time.Minute, 502))
		for range 10 {
			require.Error(t, listWithin(t, client, time.Second))
		}
	}
	spent := func(t *testing.T, server *fake.Server, client *lh.Client) {
		server.Spend(598)
		mustList(t, client, 1, lh.Urgent())
	}
	slow := func(_ *testing.T, server *fake.Server, _ *lh.Client) { server.SetLatency(3 * time.Second) }
	failing := func(_ *testing.T, server *fake.Server, _ *lh.Client) { server.Inject(throttle("30")) }

	for name, c := range map[string]struct {
		stage    func(*testing.T, *fake.Server, *lh.Client)
		context  func(context.Context) (context.Context, context.CancelFunc)
		succeeds bool
	}{
		"a deadline in an outage":        {stage: down, context: within(2 * time.Second)},
		"a deadline with no budget":      {stage: spent, context: within(2 * time.Second)},
		"a deadline in flight":           {stage: slow, context: within(time.Second)},
		"a stop in an outage":            {stage: down, context: graceful(5 * time.Second)},
		"a stop after a 429":             {stage: failing, context: graceful(5 * time.Second)},
		"a stop in flight":               {stage: slow, context: graceful(5 * time.Second), succeeds: true},
		"a stop with too little a grace": {stage: slow, context: graceful(time.Second)},
	} {
		outcomes := map[string][]string{}
		took := map[string]time.Duration{}

		for way, opts := range map[string][]lh.CallOption{"plain": nil, "shared": {lh.MaxAge(time.Minute)}} {
			bubble(t, name+", "+way, func(t *testing.T) {
				server, client := fake.Start(t)
				mustList(t, client, 1)
				c.stage(t, server, client)

				ctx, cancel := c.context(t.Context())
				defer cancel()

				start := time.Now()
				_, err := client.ListPages(ctx, opts...)
				assert.Equal(t, c.succeeds, err == nil, "%v", err)

				outcomes[way] = sentinels(err)
				took[way] = time.Since(start)
				time.Sleep(time.Minute)
			})
		}
		assert.Equal(t, outcomes["plain"], outcomes["shared"], name)
		assert.Equal(t, took["plain"], took["shared"], name)
	}

	bubble(t, "nor does it matter that the GET goes on for a more patient call", func(t *testing.T) {
		server, client := fake.Start(t)
		mustList(t, client, 1)
		down(t, server, client)

		var patient sync.WaitGroup
		patient.Go(func() { assert.NoError(t, list(t, client, lh.MaxAge(time.Minute))) })
		time.Sleep(time.Second)

		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		_, err := client.ListPages(ctx, lh.MaxAge(time.Minute))
		assert.Equal(t, sentinels(listWithin(t, client, time.Second)), sentinels(err))
		require.ErrorIs(t, err, lh.ErrUnavailable)

		patient.Wait()
	})
}
