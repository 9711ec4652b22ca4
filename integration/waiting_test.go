package integration_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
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

// handleSlowly adds a route that takes as long as its query says.
func handleSlowly(server *fake.Server) {
	server.Handle("/v1/slow", takeAsLongAsAsked)
}

func takeAsLongAsAsked(_ http.ResponseWriter, r *http.Request) {
	delay, _ := time.ParseDuration(r.FormValue("delay"))
	time.Sleep(delay)
}

func callSlowly(t *testing.T, client *lh.Client, delay time.Duration) {
	assert.NoError(t, client.Do(t.Context(), "POST", "/v1/slow", nil, nil, lh.Query("delay", delay.String()), lh.AttemptTimeout(time.Hour)))
}

// The workspace spends a third of its limit at most, and every call finds a free slot.
func TestWithPlentyOfBudgetNoCallWaitsLong(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes a second or more")
	}

	for seed := *firstSeed; seed < *firstSeed+*simulations; seed++ {
		bubble(t, fmt.Sprint("seed ", seed), func(t *testing.T) {
			d := dice{rand.New(rand.NewPCG(seed, 1))}
			limit, legs := 300+d.IntN(900), d.fork()
			server := fake.New()
			server.SetLimit(limit)
			server.SetClockSkew(d.upTo(2*time.Minute) - time.Minute)
			server.SetLatencyFunc(func() time.Duration { return legs.upTo(100 * time.Millisecond) })
			handleSlowly(server)
			time.Sleep(d.upTo(time.Minute))

			var programs sync.WaitGroup
			var waits recorder[lh.Wait]
			count := 1 + d.IntN(3)
			for range count {
				d := d.fork()
				client := another(t, server, lh.WithMaxInFlight(1000), lh.WithHooks(lh.Hooks{WaitEnd: waits.hook}))
				programs.Go(func() { callLightly(t, d, client, limit/5/count) })
			}
			programs.Go(func() {
				for range d.IntN(limit / 2) { // over five minutes
					time.Sleep(d.upTo(2 * time.Minute / time.Duration(limit/10)))
					server.Spend(1)
				}
			})
			programs.Wait()

			for _, wait := range waits.take() {
				assert.NotEmpty(t, wait.Cause)

				// A second for a slow probe, and another if the minute turns meanwhile.
				assert.LessOrEqual(t, wait.Waited, 2*time.Second, wait.Cause)
			}
			assert.Zero(t, server.Stats().RateLimited)
		})
	}
}

// callLightly calls for about five minutes, in bursts of a size of its own. Some calls take minutes.
func callLightly(t *testing.T, d dice, client *lh.Client, perMinute int) {
	var calls sync.WaitGroup
	defer calls.Wait()

	burst, slowOneIn := 1+d.IntN(perMinute/2)>>d.IntN(6), 1+d.IntN(20)
	for range 5 * perMinute / burst {
		time.Sleep(d.upTo(2 * time.Minute * time.Duration(burst) / time.Duration(perMinute)))
		for range burst {
			var delay time.Duration
			if d.oneIn(slowOneIn) {
				delay = d.upTo(3*time.Minute) >> d.IntN(8)
			}
			calls.Go(func() { callSlowly(t, client, delay) })
		}
	}
}

func TestAnUploadHoldsUpNoOtherCall(t *testing.T) {
	for name, opt := range map[string]lh.CallOption{"plain": lh.Cost(1), "NoWait": lh.NoWait()} {
		for _, rest := range []time.Duration{0, 2 * time.Second} {
			bubble(t, fmt.Sprint(name, ", after a rest of ", rest), func(t *testing.T) {
				server, client := fake.Start(t)
				handleSlowly(server)
				server.Spend(1)
				mustList(t, client, 1)
				time.Sleep(rest)

				var uploads sync.WaitGroup
				defer uploads.Wait()
				for range 8 {
					uploads.Go(func() { callSlowly(t, client, 25*time.Second) })
				}
				synctest.Wait()

				assert.LessOrEqual(t, mustList(t, client, 1, opt), time.Second)
			})
		}
	}
}

func TestUrgentCallsSucceedAsSoonAsAnOutageEnds(t *testing.T) {
	for _, status := range []int{0, 502, 504} {
		bubble(t, fmt.Sprint("status ", status), func(t *testing.T) {
			server, client := fake.Start(t)
			server.SetLatency(80 * time.Millisecond)
			mustList(t, client, 1)
			server.Inject(fake.Fault{Status: status, For: 35 * time.Second})
			back := time.Now().Add(35 * time.Second)

			var calls sync.WaitGroup
			defer calls.Wait()
			for range 550 {
				calls.Go(func() {
					wasBack := time.Now().After(back)
					ctx, cancel := context.WithTimeout(t.Context(), 2*time.Second)
					defer cancel()

					_, err := client.ListPages(ctx, lh.Urgent())
					assert.NotErrorIs(t, err, lh.ErrRateLimited)
					assert.False(t, wasBack && err != nil, "%v", err)
				})
				time.Sleep(100 * time.Millisecond)
			}
		})
	}
}

func TestHooksAndWaitingNameTheSameCause(t *testing.T) {
	for want, trouble := range map[lh.WaitCause]func(*fake.Server){
		lh.WaitBudgetEmpty: func(*fake.Server) {},
		lh.WaitRateLimited: func(s *fake.Server) {
			s.Inject(fake.Fault{Status: 429, Header: header("Retry-After", "50"), After: 350})
		},
	} {
		bubble(t, string(want), func(t *testing.T) {
			var named, others atomic.Int32
			count := func(change int32) func(context.Context, lh.Wait) {
				return func(_ context.Context, w lh.Wait) {
					if w.Cause == want {
						named.Add(change)
					} else {
						others.Add(change)
					}
				}
			}
			server, client := fake.Start(t, lh.WithReserve(0.2), lh.WithHooks(lh.Hooks{WaitStart: count(1), WaitEnd: count(-1)}))
			server.SetLatency(80 * time.Millisecond)
			trouble(server)

			var job sync.WaitGroup
			defer job.Wait()
			for range 16 {
				job.Go(func() { mustList(t, client, 40) })
			}

			time.Sleep(40 * time.Second)
			require.Equal(t, want, client.Waiting())
			assert.EqualValues(t, 16, named.Load())
			assert.Zero(t, others.Load())
		})
	}
}
