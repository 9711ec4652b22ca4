package proxy_test

// These tests have several programs share the proxy, in virtual time. No run may draw a 429 from the service.

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/linkharbor/linkharbor"
	"github.com/linkharbor/linkharbor/bulk"
	"github.com/linkharbor/linkharbor/proxy"
)

// inWorkload runs test with a round trip of 80 ms, each leg of which varies by half.
func inWorkload(t *testing.T, name string, test func(*testing.T, *rig), changes ...func(*proxy.Config)) {
	t.Run(name, func(t *testing.T) {
		skipIfShort(t)

		inVirtualTime(t, func(t *testing.T, r *rig) {
			legs := rand.New(rand.NewPCG(1, 2))
			r.fake.SetLatencyFunc(func() time.Duration { return time.Duration(20+legs.IntN(41)) * time.Millisecond })
			r.fake.SetRequestsKept(0)

			test(t, r)
			assert.Zero(t, r.fake.Stats().RateLimited)
		}, changes...)
	})
}

// script is threads that each make one call after another.
type script struct {
	served  atomic.Int64
	stopped atomic.Bool
	threads sync.WaitGroup
}

// startScript starts threads. Each asks callerOf whom to make its next call as.
func startScript(threads int, callerOf func(thread int) *rig) *script {
	s := new(script)
	for thread := range threads {
		s.threads.Go(func() {
			for !s.stopped.Load() {
				caller := callerOf(thread)
				if !assert.Equal(caller.t, http.StatusOK, caller.list().status) {
					return
				}
				s.served.Add(1)
			}
		})
	}
	return s
}

// busyProgram starts a script whose threads share one token.
func (r *rig) busyProgram(key proxy.Key, threads int) *script {
	program := r.program(key)
	return startScript(threads, func(int) *rig { return program })
}

// stop returns how many calls had been served.
func (s *script) stop() int {
	served := s.served.Load()
	s.stopped.Store(true)
	s.threads.Wait()
	return int(served)
}

// lightCallerP95 calls every 7 s for the given time, and returns the 95th percentile of its calls' times.
func (r *rig) lightCallerP95(key proxy.Key, length time.Duration) time.Duration {
	const gap = 7 * time.Second

	light := r.program(key)
	times := make([]time.Duration, length/gap)

	var calls sync.WaitGroup
	for i := range times {
		time.Sleep(gap)
		calls.Go(func() {
			got := light.list()
			assert.Equal(r.t, http.StatusOK, got.status)
			times[i] = got.took
		})
	}
	calls.Wait()

	slices.Sort(times)
	r.t.Log("p95", times[len(times)*95/100], "worst", times[len(times)-1])
	return times[len(times)*95/100]
}

// sleepToStartOfMinute lets the present minute end, and n-1 more.
func sleepToStartOfMinute(n time.Duration) {
	time.Sleep(time.Until(time.Now().Truncate(time.Minute).Add(n * time.Minute)))
}

func TestALightProgramDoesNotWaitBehindBusyOnes(t *testing.T) {
	const minutes = 7

	beside := func(name string, start func(*rig) *script) {
		inWorkload(t, name, func(t *testing.T, r *rig) {
			busy := start(r)
			sleepToStartOfMinute(2)
			before := r.fake.Stats().Calls

			assert.LessOrEqual(t, r.lightCallerP95(firstKey, minutes*time.Minute), 500*time.Millisecond)

			perMinute := (r.fake.Stats().Calls - before) / minutes
			t.Log(perMinute, "a minute")
			assert.GreaterOrEqual(t, perMinute, 580)
			busy.stop()
		})
	}

	for _, threads := range []int{1, 16, 200} {
		beside(fmt.Sprint(threads, " threads"), func(r *rig) *script { return r.busyProgram(firstKey, threads) })
	}

	// Each of 60 gets so little of the budget that its count of calls looks light.
	for _, count := range []int{4, 60} {
		beside(fmt.Sprint(count, " programs"), func(r *rig) *script {
			var programs []*rig
			for range count {
				program := r.program(firstKey)
				program.list()
				programs = append(programs, program)
			}
			return startScript(count, func(thread int) *rig { return programs[thread] })
		})
	}

	beside("a new token for each call", func(r *rig) *script {
		return startScript(16, func(int) *rig { return r.program(firstKey) })
	})
}

func TestRoomIsLeftForLightProgramsWhenABusyOneStarts(t *testing.T) {
	inWorkload(t, "10 light ones", func(t *testing.T, r *rig) {
		var callers sync.WaitGroup
		for range 10 {
			time.Sleep(700 * time.Millisecond)
			callers.Go(func() { assert.LessOrEqual(t, r.lightCallerP95(firstKey, 5*time.Minute), 500*time.Millisecond) })
		}

		sleepToStartOfMinute(2)
		busy := r.busyProgram(firstKey, 16)
		defer busy.stop()
		callers.Wait()
	})
}

func TestRoomIsLeftForALightProgramThatCallsInBursts(t *testing.T) {
	inWorkload(t, "3 of them", func(t *testing.T, r *rig) {
		busy := r.busyProgram(firstKey, 16)
		defer busy.stop()

		var callers sync.WaitGroup
		for i := range 3 {
			callers.Go(func() {
				light := r.program(firstKey)
				time.Sleep(time.Duration(i) * 5 * time.Second)

				for burst := range 16 {
					began := time.Now()
					for range 7 {
						light.list()
					}

					// The first minutes show how much they need.
					if burst >= 8 {
						assert.Less(t, time.Since(began), 5*time.Second)
					}
					time.Sleep(17 * time.Second)
				}
			})
		}
		callers.Wait()
	})
}

func TestBusyProgramsGetEqualSharesWhateverTheirThreads(t *testing.T) {
	inWorkload(t, "16 beside 300", func(t *testing.T, r *rig) {
		few, many := r.busyProgram(firstKey, 16), r.busyProgram(firstKey, 300)
		time.Sleep(3 * time.Minute)

		assert.InEpsilon(t, many.served.Load(), few.served.Load(), 0.1)
		few.stop()
		many.stop()
	})
}

func TestProgramsOfTwoKeysShareTheBudget(t *testing.T) {
	inWorkload(t, "both busy", func(t *testing.T, r *rig) {
		r.fake.AddKey(secondKey.ID, secondKey.Secret)
		first, second := r.busyProgram(firstKey, 16), r.busyProgram(secondKey, 50)
		sleepToStartOfMinute(1)

		assert.LessOrEqual(t, r.lightCallerP95(secondKey, 7*time.Minute), 500*time.Millisecond)
		assert.InEpsilon(t, first.served.Load(), second.served.Load(), 0.3)
		assert.Greater(t, first.stop()+second.stop(), 8*550)
		assert.Equal(t, 2, r.fake.Stats().Exchanges)
	}, withKeys(firstKey, secondKey))

	inWorkload(t, "one light", func(t *testing.T, r *rig) {
		r.fake.AddKey(secondKey.ID, secondKey.Secret)
		busy := r.busyProgram(firstKey, 16)
		defer busy.stop()

		assert.LessOrEqual(t, r.lightCallerP95(secondKey, 7*time.Minute), 500*time.Millisecond)
	}, withKeys(firstKey, secondKey))
}

// runJob has 16 workers create things, until ctx ends or all are done.
func runJob(ctx context.Context, client *linkharbor.Client, items int, opts ...bulk.Option) (*bulk.Report[int], error) {
	return bulk.Run(ctx, client, make([]int, items), func(ctx context.Context, _ int) error {
		return client.Do(ctx, http.MethodPost, thingsPath, nil, nil)
	}, append([]bulk.Option{bulk.Workers(16)}, opts...)...)
}

func TestAGoJobAndAScriptEachGetTheirShare(t *testing.T) {
	for _, threads := range []int{8, 16, 50, 200} {
		inWorkload(t, fmt.Sprint(threads, " threads"), func(t *testing.T, r *rig) {
			const items = 1200

			client := r.clientBehind(t)
			script := r.busyProgram(firstKey, threads)

			_, err := runJob(t.Context(), client, items)
			require.NoError(t, err)

			share := items / float64(items+script.stop())
			t.Logf("the job gets %.0f%%", 100*share)
			assert.InDelta(t, 0.5, share, 0.2)
			assert.Len(t, r.things.Items(), items)
		})
	}
}

func TestAGoJobThatIsStoppedLeavesNoRowUnknown(t *testing.T) {
	for _, c := range []struct {
		threads int
		opts    []bulk.Option
	}{
		{threads: 4},
		{threads: 50},
		{threads: 4, opts: []bulk.Option{bulk.Grace(time.Second)}},
	} {
		inWorkload(t, fmt.Sprint(c.threads, " threads"), func(t *testing.T, r *rig) {
			script := r.busyProgram(firstKey, c.threads)
			defer script.stop()

			done := 0
			for run := range 14 {
				ctx, stop := context.WithCancel(t.Context())
				time.AfterFunc(time.Duration(5+3*run)*time.Second, stop)

				report, err := runJob(ctx, r.clientBehind(t), 5000, c.opts...)
				require.Error(t, err)
				require.Contains(t, report.String(), " 0 failed, 0 unknown")
				done += report.Done
			}

			assert.Greater(t, done, 300)
			assert.Len(t, r.things.Items(), done)
		})
	}
}

func TestAGoCallIsNotRepeatedTwiceOver(t *testing.T) {
	for _, method := range []string{http.MethodGet, http.MethodPut} {
		inWorkload(t, method, func(t *testing.T, r *rig) {
			client := r.clientBehind(t)
			r.fake.Handle("/v1/broken", func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusInternalServerError) })
			before := r.fake.Stats().Calls

			err := client.Do(t.Context(), method, "/v1/broken", nil, nil)

			assert.ErrorContains(t, err, "500")
			assert.Equal(t, 6, r.fake.Stats().Calls-before)
		})
	}
}
