package integration_test

import (
	"context"
	"fmt"
	"net/http"
	"strconv"
	"strings"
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

func TestRequestsInFlight(t *testing.T) {
	for name, h := range map[string]http.Header{"with headers": rate(599), "with none": nil} {
		bubble(t, name, func(t *testing.T) {
			var inFlight atomic.Int32
			var seen recorder[int32]
			client := scripted(t, func(*http.Request) (*http.Response, error) {
				seen.add(inFlight.Add(1))
				defer inFlight.Add(-1)
				time.Sleep(100 * time.Millisecond)
				return respond(200, h.Clone(), noPages)
			}, lh.WithMaxInFlight(4))
			assert.Equal(t, 1100*time.Millisecond, listAtOnce(t, client, 41), "one probe, then ten rounds of four")
			assert.NotContains(t, seen.take(), int32(5))
		})
	}
}

func TestOddQuotaHeadersBlockNothing(t *testing.T) {
	for _, h := range []http.Header{
		header("X-RateLimit-Limit", "600", "X-RateLimit-Remaining", "-1"),
		header("X-RateLimit-Limit", "600", "X-RateLimit-Remaining", "abc"),
		header("X-RateLimit-Limit", "0", "X-RateLimit-Remaining", "0"),
		header("X-RateLimit-Limit", "600, 600;w=60", "X-RateLimit-Remaining", "598"),
		header("X-RateLimit-Limit", "9223372036854775807", "X-RateLimit-Remaining", "9223372036854775807"),
		rate(0, "Date", "Fri, 31 Dec 1999 23:10:40 GMT"),
		rate(0, "Age", "20"),
	} {
		bubble(t, fmt.Sprint(h), func(t *testing.T) {
			server, client := fake.Start(t)
			time.Sleep(20 * time.Second)
			server.Inject(ok(h))
			assert.Zero(t, mustList(t, client, 20))
			q, _ := client.Quota()
			assert.Equal(t, 40*time.Second, time.Until(q.Rate.ResetAt), "the clock did not jump")
		})
	}
}

func TestLateReplies(t *testing.T) {
	// Each reply takes as long, and shows as much, as its query says.
	client := func(t *testing.T) func(delay time.Duration, remaining int) int {
		c := scripted(t, func(r *http.Request) (*http.Response, error) {
			delay, _ := time.ParseDuration(r.FormValue("delay"))
			remaining, _ := strconv.Atoi(r.FormValue("remaining"))
			time.Sleep(delay)
			return respond(200, rate(remaining), noPages)
		})
		return func(delay time.Duration, remaining int) int {
			assert.NoError(t, list(t, c, lh.Urgent(), lh.NoWait(), lh.Query("delay", delay.String()), lh.Query("remaining", strconv.Itoa(remaining))))
			q, _ := c.Quota()
			return q.Rate.Remaining
		}
	}
	bubble(t, "4 stands against a late 11, but not against a fresh one", func(t *testing.T) {
		call := client(t)
		go call(time.Second, 4)
		assert.Equal(t, 4, call(2*time.Second, 11))
		assert.Equal(t, 11, call(0, 11))
	})
	bubble(t, "a late 0 from the last minute blocks nothing", func(t *testing.T) {
		call := client(t)
		time.Sleep(59 * time.Second)
		go call(3*time.Second, 0)
		time.Sleep(2 * time.Second)
		call(0, 599)
		time.Sleep(2 * time.Second)
		assert.Equal(t, 598, call(0, 598))
	})
}

func TestAWindowFoundEmptyAsItBeginsIsLookedAtAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, client := fake.Start(t)
		server.Inject(ok(rate(0)))
		assert.Equal(t, 5*time.Second, mustList(t, client, 2))
	})
}

func TestA429InMidMinuteDoesNotMoveTheClock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, client := fake.Start(t)
		mustList(t, client, 5)
		server.Inject(fake.Fault{Status: 429, Header: rate(0, "Retry-After", "7")})
		listAtOnce(t, client, 1500)
		assert.Equal(t, 1, server.Stats().RateLimited)
	})
}

func TestTinyLimitsWithAReserve(t *testing.T) {
	for limit, perMinute := range map[int]int{1: 1, 2: 2, 5: 4} {
		bubble(t, strconv.Itoa(limit), func(t *testing.T) {
			server, client := fake.Start(t, lh.WithReserve(0.2))
			server.SetLimit(limit)
			assertBetween(t, listAtOnce(t, client, 3*perMinute), 2*time.Minute, 3*time.Minute)
			assert.Zero(t, server.Stats().RateLimited)
		})
	}
}

func TestOnlyCountedFailuresUseRoom(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, client := fake.Start(t, lh.WithBrakeThreshold(0))
		server.SetLimit(2)
		mustList(t, client, 1)
		fail := func(status int, code string, times int) {
			server.Inject(fake.Fault{Status: status, Body: `{"error":"` + code + `"}`, Times: times})
			assert.Equal(t, status, asAPIError(t, list(t, client, lh.NoWait())).StatusCode)
		}
		fail(400, "", 1)
		fail(401, "", 2)
		fail(403, "insufficient_scope", 1)
		fail(422, "validation_failed", 1)
		fail(403, "feature_not_available", 1)
		require.ErrorIs(t, list(t, client, lh.NoWait()), lh.ErrRateLimited)
		assert.Equal(t, 7, server.Stats().Calls)
	})
}

func TestTheQueue(t *testing.T) {
	empty := func(t *testing.T, limit int, opts ...lh.Option) (*fake.Server, *lh.Client) {
		server, client := fake.Start(t, append(opts, lh.WithBrakeThreshold(0))...)
		server.SetLimit(limit)
		mustList(t, client, limit, lh.Urgent())
		return server, client
	}
	bubble(t, "is first in, first out, after urgent calls", func(t *testing.T) {
		server, client := empty(t, 1)
		var calls sync.WaitGroup
		for i, opt := range []lh.CallOption{lh.Cost(1), lh.Cost(1), lh.Cost(1), lh.Urgent()} {
			calls.Go(func() { mustList(t, client, 1, opt, lh.Query("n", strconv.Itoa(i))) })
			synctest.Wait()
		}
		calls.Wait()
		var order string
		for _, r := range apiCalls(server)[1:] {
			order += r.URI[len(r.URI)-1:]
		}
		assert.Equal(t, "3012", order)
	})
	bubble(t, "forgets callers that leave", func(t *testing.T) {
		_, client := empty(t, 1)
		ctx, cancel := context.WithCancel(t.Context())
		for range 500 {
			go func() {
				_, err := client.ListPages(ctx)
				assert.ErrorIs(t, err, context.Canceled)
			}()
		}
		synctest.Wait()
		cancel()
		assert.Equal(t, time.Minute, mustList(t, client, 1).Round(time.Second))
	})
	bubble(t, "refuses NoWait and short deadlines at once", func(t *testing.T) {
		server, client := empty(t, 3)
		time.Sleep(20 * time.Second)
		for _, err := range []error{list(t, client, lh.NoWait()), listWithin(t, client, 2*time.Second)} {
			require.ErrorIs(t, err, lh.ErrRateLimited)
			assertRetryIn(t, err, 40*time.Second)
		}
		assert.Equal(t, 3, server.Stats().Calls)
	})
	bubble(t, "lets NoWait wait for the token and the probe, but not for a 429", func(t *testing.T) {
		server, client := fake.Start(t)
		server.SetLatency(100 * time.Millisecond)
		listAtOnce(t, client, 40, lh.NoWait())
		server.Inject(throttle("3"))
		assertRetryIn(t, list(t, client, lh.NoWait()), 3*time.Second)
	})
	bubble(t, "keeps the reserve for urgent calls", func(t *testing.T) {
		server, client := fake.Start(t, lh.WithReserve(0.5), lh.WithBrakeThreshold(0))
		server.SetLimit(10)
		mustList(t, client, 5)
		time.Sleep(10 * time.Second)
		require.ErrorIs(t, list(t, client, lh.NoWait()), lh.ErrRateLimited)
		assert.Zero(t, mustList(t, client, 5, lh.Urgent()))
		assert.ErrorIs(t, list(t, client, lh.Urgent(), lh.NoWait()), lh.ErrRateLimited)
	})
}

func TestBucketsAreLearntPerRoute(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, client := fake.Start(t)
		time.Sleep(10 * time.Second)
		mustList(t, client, 1)
		server.Inject(ok(header("X-RateLimit-Limit", "5", "X-RateLimit-Remaining", "0", "X-RateLimit-Bucket", "Uploads")))
		require.NoError(t, client.Do(t.Context(), "PUT", "/v1/files/1", nil, nil))
		require.ErrorIs(t, client.Do(t.Context(), "PUT", "/v1/files/2", nil, nil, lh.NoWait()), lh.ErrRateLimited)
		q, _ := client.Quota()
		assert.Equal(t, 599, q.Rate.Remaining)
		assert.Zero(t, mustList(t, client, 10))
	})
}

func TestAPanickingTransportLosesNoSlot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		broken := true
		client := scripted(t, func(*http.Request) (*http.Response, error) {
			if broken {
				panic("broken")
			}
			return respond(200, nil, noPages)
		}, lh.WithMaxInFlight(1))
		assert.Panics(t, func() { _ = list(t, client) })
		broken = false
		assert.Zero(t, mustList(t, client, 1))
	})
}

func TestSlugsAsIDsKeepToTheirBucket(t *testing.T) {
	took := map[string]time.Duration{}
	for kind, first := range map[string]rune{"numbers": '0', "slugs": 'a'} {
		bubble(t, kind, func(t *testing.T) {
			server := fake.New()
			server.SetLimit(60)
			server.SetLatency(80 * time.Millisecond)
			server.Handle("/v1/pages/{id}/stats", func(http.ResponseWriter, *http.Request) {})
			client := another(t, server, lh.WithHTTPClient(&http.Client{Transport: transportFunc(func(r *http.Request) (*http.Response, error) {
				resp, err := server.Transport().RoundTrip(r)
				if err == nil {
					resp.Header.Set("X-RateLimit-Bucket", "stats")
				}
				return resp, err
			})}))
			start := time.Now()
			var calls sync.WaitGroup
			for i := range 600 {
				id := strings.Map(func(digit rune) rune { return digit - '0' + first }, strconv.Itoa(i))
				calls.Go(func() { assert.NoError(t, client.Do(t.Context(), "GET", "/v1/pages/"+id+"/stats", nil, nil)) })
			}
			calls.Wait()
			took[kind] = time.Since(start)
			assert.Zero(t, server.Stats().RateLimited)
		})
	}
	assert.InDelta(t, took["numbers"].Seconds(), took["slugs"].Seconds(), 1)
}

func TestOneBareReplyDoesNotTurnPacingOff(t *testing.T) {
	for _, before := range []int{0, 1} {
		bubble(t, fmt.Sprint("after calls: ", before), func(t *testing.T) {
			server, client := fake.Start(t)
			server.SetLimit(10)
			server.SetLatency(80 * time.Millisecond)
			mustList(t, client, before)
			time.Sleep(time.Minute)
			server.Spend(1)
			server.Inject(ok(nil))
			mustList(t, client, 1)
			listAtOnce(t, client, 30)
			assert.Zero(t, server.Stats().RateLimited)
		})
	}
}
