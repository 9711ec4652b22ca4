package proxy_test

import (
	"context"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/linkharbor/linkharbor"
	"github.com/linkharbor/linkharbor/linkharbortest"
	"github.com/linkharbor/linkharbor/proxy"
)

// slowRoute serves POST /v1/slow, which takes 20 s unless its request is cut off.
func (r *rig) slowRoute() {
	r.fake.Handle("POST /v1/slow", func(w http.ResponseWriter, req *http.Request) {
		select {
		case <-time.After(20 * time.Second):
			w.WriteHeader(http.StatusCreated)
		case <-req.Context().Done():
			panic(http.ErrAbortHandler)
		}
	})
}

func TestACallWaitsForTheNextMinute(t *testing.T) {
	for _, prefer := range []string{"", "wait=70", "wait=1e400", "wait=99999999999999999999", "wait=soon", "wait=-1"} {
		inVirtualTime(t, func(t *testing.T, r *rig) {
			r.emptyTheBudget()

			got := r.create("Prefer: " + prefer)

			assert.Equal(t, http.StatusCreated, got.status, prefer)
			assert.InDelta(t, secondsLeftInMinute, got.took.Seconds(), 2)
			assert.Zero(t, r.fake.Stats().RateLimited)
		})
	}
}

func TestACallThatCannotWaitForBudgetGets429(t *testing.T) {
	for _, prefer := range []string{"wait=0", "wait=5", "wait=2.5", `return=minimal, Wait = "5"; x=y`} {
		inVirtualTime(t, func(t *testing.T, r *rig) {
			r.emptyTheBudget()

			got := r.create("Prefer: " + prefer)

			assert.Equal(t, http.StatusTooManyRequests, got.status, prefer)
			assert.Equal(t, "rate_limited", got.Code)
			assert.InDelta(t, secondsLeftInMinute, got.RetryAfterSec, 1)
			assert.Equal(t, strconv.Itoa(got.RetryAfterSec), got.header.Get("Retry-After"))
			assert.Zero(t, got.took)
			assert.Equal(t, 1, r.fake.Stats().Calls)
		})
	}
}

func TestNoCallWaitsLongerThanMaxWait(t *testing.T) {
	inVirtualTime(t, func(t *testing.T, r *rig) {
		r.emptyTheBudget()

		assert.Equal(t, http.StatusTooManyRequests, r.create().status)
		assert.Equal(t, http.StatusTooManyRequests, r.create("Prefer: wait=100").status)
	}, func(config *proxy.Config) { config.MaxWait = 10 * time.Second })
}

func TestWaitZeroSendsTheVeryFirstCall(t *testing.T) {
	inVirtualTime(t, func(t *testing.T, r *rig) {
		r.fake.SetLatency(200 * time.Millisecond)

		assert.Equal(t, http.StatusCreated, r.create("Prefer: wait=0").status)
	})
}

func TestWaitZeroDoesNotWaitForTheBrake(t *testing.T) {
	inVirtualTime(t, func(t *testing.T, r *rig) {
		refused := 0
		for range 599 {
			got := r.list("Prefer: wait=0")
			require.Zero(t, got.took)

			if got.status == http.StatusTooManyRequests {
				refused++
			}
		}

		assert.Positive(t, refused)
		assert.Zero(t, r.fake.Stats().RateLimited)
	})
}

func TestACallThatRunsOutBehindOthersGets503ThatSaysSo(t *testing.T) {
	inVirtualTime(t, func(t *testing.T, r *rig) {
		r.slowRoute()
		r.list()
		ahead := begin(func() reply { return r.call(http.MethodPost, "/v1/slow", "") })

		got := r.create("Prefer: wait=5")

		assert.Equal(t, http.StatusServiceUnavailable, got.status)
		assert.Equal(t, "not_sent", got.Code)
		assert.Equal(t, "in_flight", got.Details.Cause)
		assert.Contains(t, got.Message, "places in flight")
		assert.Equal(t, 1, got.RetryAfterSec)
		assert.NotContains(t, got.header, "X-Ratelimit-Remaining")
		assert.InDelta(t, 3.75, got.took.Seconds(), 1.25)
		assert.Equal(t, http.StatusCreated, (<-ahead).status)
		assert.Empty(t, r.things.Items())
	}, withOptions(linkharbor.WithMaxInFlight(1)))
}

func TestACallThatRunsOutWaitingForATokenGets503(t *testing.T) {
	inVirtualTime(t, func(t *testing.T, r *rig) {
		r.fake.Inject(linkharbortest.Fault{Path: "/v1/token", Hang: true})

		got := r.create("Prefer: wait=5")

		assert.Equal(t, "not_sent", got.Code)
		assert.InDelta(t, 3.75, got.took.Seconds(), 1.25)
	})
}

func TestTheEndOfAWaitCutsOffNoRequest(t *testing.T) {
	for _, prefer := range []string{"wait=0", "wait=2"} {
		inVirtualTime(t, func(t *testing.T, r *rig) {
			r.slowRoute()

			assert.Equal(t, http.StatusCreated, r.call(http.MethodPost, "/v1/slow", "", "Prefer: "+prefer).status)
		})
	}
}

func TestAnUrgentCallUsesTheReserve(t *testing.T) {
	inVirtualTime(t, func(t *testing.T, r *rig) {
		r.fake.Spend(560)
		r.list()

		assert.Equal(t, http.StatusTooManyRequests, r.list("Prefer: wait=0", "Priority: u=1").status)
		assert.Equal(t, http.StatusOK, r.list("Prefer: wait=0", "Priority: u=0").status)
		assert.Equal(t, http.StatusOK, r.list("Prefer: wait=0", "Priority: i, u=0").status)
	}, withOptions(linkharbor.WithReserve(0.1)))
}

func TestACallerWhoHangsUp(t *testing.T) {
	hangUpAfterASecond := func(r *rig, path string) reply {
		ctx, hangUp := context.WithCancel(r.t.Context())
		defer time.AfterFunc(time.Second, hangUp).Stop()

		return r.serve(r.request(ctx, http.MethodPost, path, strings.NewReader("{}")))
	}

	t.Run("while waiting is never sent", func(t *testing.T) {
		inVirtualTime(t, func(t *testing.T, r *rig) {
			r.emptyTheBudget()

			hangUpAfterASecond(r, thingsPath)
			time.Sleep(5 * time.Minute)

			assert.Equal(t, 1, r.fake.Stats().Calls)
		})
	})

	t.Run("after the request has left does not cut it off", func(t *testing.T) {
		inVirtualTime(t, func(t *testing.T, r *rig) {
			r.slowRoute()

			hangUpAfterASecond(r, "/v1/slow")

			assert.True(t, r.fake.Requests()[1].Applied)
		})
	})
}

func TestCloseRefusesWaitingCallsAndFinishesThoseInFlight(t *testing.T) {
	inVirtualTime(t, func(t *testing.T, r *rig) {
		r.slowRoute()
		r.list()
		inFlight := begin(func() reply { return r.call(http.MethodPost, "/v1/slow", "") })
		waiting := begin(func() reply { return r.create() })

		began := time.Now()
		r.handler.Close()
		assert.Equal(t, 20*time.Second, time.Since(began))
		synctest.Wait()

		refused := <-waiting
		assert.Equal(t, http.StatusServiceUnavailable, refused.status)
		assert.Equal(t, "not_sent", refused.Code)
		assert.Zero(t, refused.took)

		finished := <-inFlight
		assert.Equal(t, http.StatusCreated, finished.status)

		late := r.create()
		assert.Equal(t, "not_sent", late.Code)

		for _, got := range []reply{refused, finished, late} {
			assert.Equal(t, "close", got.header.Get("Connection"))
		}
		assert.Equal(t, http.StatusServiceUnavailable, r.call(http.MethodGet, "/-/health", "").status)
		assert.Empty(t, r.things.Items())
	}, withOptions(linkharbor.WithMaxInFlight(1)))
}

func TestASlowRequestWorksWithALongerTimeout(t *testing.T) {
	for timeout, want := range map[time.Duration]int{0: http.StatusBadGateway, 40 * time.Second: http.StatusOK} {
		inVirtualTime(t, func(t *testing.T, r *rig) {
			r.list()
			r.fake.SetLatency(35 * time.Second)

			assert.Equal(t, want, r.call(http.MethodGet, thingsPath, "").status)
		}, func(config *proxy.Config) { config.Timeout = timeout })
	}
}
