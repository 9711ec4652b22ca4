package bench

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/go-chi/httprate"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/throttled/throttled/v2"
	"github.com/throttled/throttled/v2/store/memstore"
	"github.com/ulule/limiter/v3"
	"github.com/ulule/limiter/v3/drivers/middleware/stdlib"
	"github.com/ulule/limiter/v3/drivers/store/memory"

	"github.com/linkharbor/linkharbor/linkharbortest"
)

type middleware = func(http.Handler) http.Handler

// behind returns the fake with a limiter in front of its API, in place of its own.
func behind(limit middleware, fake *linkharbortest.Server) http.RoundTripper {
	fake.SetLimit(math.MaxInt32)
	limited := limit(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		reply := httptest.NewRecorder()
		fake.ServeHTTP(reply, r)
		w.WriteHeader(reply.Code)
		_, _ = reply.Body.WriteTo(w) // into another recorder
	}))
	return transportFunc(func(req *http.Request) (*http.Response, error) {
		if req.URL.Path == tokenPath {
			return fake.Transport().RoundTrip(req)
		}
		reply, inbound := httptest.NewRecorder(), req.Clone(context.WithoutCancel(req.Context()))
		inbound.Body = http.NoBody
		reply.Header().Set("Date", time.Now().UTC().Format(http.TimeFormat))
		limited.ServeHTTP(reply, inbound)
		return reply.Result(), nil
	})
}

// foreignLimiters are jobs behind limiters whose window is not the UTC minute.
func foreignLimiters() (all []scenario) {
	for _, l := range []struct {
		name string
		make func(tb testing.TB, limit int, window time.Duration) middleware
	}{
		{"httprate", func(_ testing.TB, limit int, window time.Duration) middleware {
			return httprate.NewRateLimiter(limit, window).Handler
		}},
		{"ulule/limiter", func(_ testing.TB, limit int, window time.Duration) middleware {
			store := memory.NewStoreWithOptions(limiter.StoreOptions{}) // no cleaner, which would outlive the bubble
			return stdlib.NewMiddleware(limiter.New(store, limiter.Rate{Limit: int64(limit), Period: window})).Handler
		}},
		{"throttled", func(tb testing.TB, limit int, window time.Duration) middleware {
			store, err := memstore.NewCtx(0)
			require.NoError(tb, err)
			gcra, err := throttled.NewGCRARateLimiterCtx(store, throttled.RateQuota{MaxRate: throttled.PerDuration(limit, window), MaxBurst: limit - 1})
			require.NoError(tb, err)
			return (&throttled.HTTPRateLimiterCtx{RateLimiter: gcra}).RateLimit
		}},
	} {
		for _, size := range []struct {
			limit  int
			window time.Duration
		}{{600, time.Minute}, {60, time.Minute}, {100, 10 * time.Second}, {10, time.Second}} {
			name := fmt.Sprintf("%s, %d in %.0f s", l.name, size.limit, size.window.Seconds())
			all = append(all, scenario{workload: workload{name: name}, runs: 10, targets: []target{{seconds, math.Inf(1)}, {throttledCount, math.Inf(1)}}, draw: func(r *rand.Rand) workload {
				return job(name, 3*size.limit*int(time.Minute/size.window)+r.IntN(size.limit), 1, 8).with(func(w *workload) {
					w.start = time.Duration(r.Int64N(int64(time.Minute)))
					w.limiter = func(tb testing.TB) middleware { return l.make(tb, size.limit, size.window) }
				})
			}})
		}
	}
	return all
}

// perSecondLimiter is judged by its worst run, since the second in which a job starts matters.
func perSecondLimiter() scenario {
	const name = "per-second limiter"
	return scenario{workload: workload{name: name}, runs: 12, targets: []target{{worst(seconds), 298}}, draw: func(r *rand.Rand) workload {
		w := job(name, 1200, 1, 16)
		w.start = time.Duration(r.Int64N(int64(time.Minute)))
		w.bearer = "fixed-key"
		w.limiter = func(testing.TB) middleware { return httprate.NewRateLimiter(10, time.Second).Handler }
		return w
	}}
}

func TestOtherLimitersLoseNoCall(t *testing.T) {
	for _, s := range foreignLimiters() {
		t.Run(s.name, func(t *testing.T) {
			t.Parallel()
			s.runs = 3
			_, lost := measure(t, s, sdk())
			assert.Zero(t, lost)
		})
	}
}
