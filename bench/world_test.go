package bench

import (
	"context"
	"errors"
	"math/rand/v2"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/linkharbor/linkharbor"
	"github.com/linkharbor/linkharbor/linkharbortest"
)

// workload is a number of clients whose workers draw calls from one queue.
type workload struct {
	name             string
	calls            int           // 0: as many as fit in duration
	duration         time.Duration // from the start
	clients, workers int
	limit            int
	start            time.Duration // into the server's minute
	roundTrip, skew  time.Duration

	outsiderPerMinute float64 // at random moments, never retried
	outsiderFrom      time.Duration
	proxy             proxy
	callers           []caller
	demand            demand
	method            string // of a write, in place of ListPages
	bearer            string // a fixed key in place of the exchange
	outage            *outage
	// rows makes the calls the items of a job, each of which must be accounted for.
	rows *rowJob
	// limiter takes the place of the fake's own.
	limiter func(testing.TB) func(http.Handler) http.Handler
	// beside runs until the workers are done.
	beside func(context.Context, *world)
}

// proxy stands between the clients and the server.
type proxy func(*world, *http.Request) (*http.Response, error)

func (w workload) with(change func(*workload)) workload {
	change(&w)
	return w
}

func (w workload) firstFullMinute() time.Duration { return (time.Minute - w.start) % time.Minute }

// call makes one call.
type call func(context.Context, manner) error

// manner is what sets a call apart from the plain calls of a job.
type manner struct {
	urgent bool
	// to is set for a call that does not go to the workload's usual endpoint.
	to endpoint
	// timeout is the time limit of an attempt, for a call that is known to be slow.
	timeout time.Duration
}

// contender makes the clients of one run.
type contender struct {
	name    string
	clients func(*world) func() call
	// jobClient makes a client that has a way of its own to run a job. Without it, a
	// job is run by a plain pool of workers.
	jobClient func(*world) (call, jobRunner)
	// judgeWrite reads from a failed write's error what became of it. Without it, the
	// write is unknown if it was ever sent.
	judgeWrite func(error) itemOutcome
}

// world is one run.
type world struct {
	workload
	tb        testing.TB
	contender contender
	fake      *linkharbortest.Server
	server    http.RoundTripper
	began     time.Time
	newClient func() call
	first     call // the first of the workload's clients
	hung      atomic.Bool
	stepped   atomic.Int64 // how far the server's clock has jumped

	mu                  sync.Mutex
	random, arrivalGaps *rand.Rand
	arrivals            []time.Duration
	lastArrival         time.Duration
	result
}

type result struct {
	elapsed                        time.Duration
	throttled, lost                int
	intoOutage                     int // requests
	outsiderTries, outsiderRefused int
	replies                        []replyMark
	done, outsiderDone             []doneMark
	sideCalls                      []time.Duration // how long each quick call outside the job took
	missed                         int             // calls outside the job that failed
	outcomes                       []itemOutcome   // of a rowJob's items, or of a demand's writes
	lastGoodRow                    time.Duration   // of a rowJob: when the last item that succeeded did so
	rowsSent                       int             // of a rowJob: the rows that the server saw a request for
	exchanges                      int             // of a rowJob
	repeatedWrites                 int             // of a rowJob: sent again, although they may have landed
}

type replyMark struct {
	at                time.Duration
	status, remaining int
}

type doneMark struct {
	at     time.Duration
	client int
}

// simulate runs a workload in virtual time.
func simulate(t *testing.T, w workload, c contender, seed uint64) (r result) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) { r = run(t, w, c, seed) })
	return r
}

func run(tb testing.TB, load workload, c contender, seed uint64) result {
	w := &world{workload: load, tb: tb, contender: c, fake: linkharbortest.New(), random: rand.New(rand.NewPCG(seed, 1))}
	w.arrivalGaps = rand.New(rand.NewPCG(seed, 4))
	legs := rand.New(rand.NewPCG(seed, 2))
	w.fake.SetLimit(w.limit)
	w.fake.SetClockSkew(w.skew)
	w.fake.SetLatencyFunc(func() time.Duration { return time.Duration(float64(w.roundTrip) / 2 * (0.5 + legs.Float64())) })
	time.Sleep((w.untilNextMinute() + w.start) % time.Minute)
	w.began, w.newClient, w.server = time.Now(), c.clients(w), w.fake.Transport()
	w.fake.Handle(writePath, func(http.ResponseWriter, *http.Request) {})
	if w.bearer != "" {
		w.fake.AddBearerToken(w.bearer)
	}
	if w.limiter != nil {
		w.server = behind(w.limiter(tb), w.fake)
	}
	if w.outage != nil {
		defer w.outage.stage(w.fake).Stop()
	}
	if w.rows != nil {
		return w.runRows()
	}

	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	if w.duration > 0 {
		defer time.AfterFunc(w.duration, cancel).Stop()
	}
	var workers, others sync.WaitGroup
	var taken atomic.Int64
	for client := range w.clients {
		do := w.newClient()
		if client == 0 {
			w.first = do
		}
		for range w.workers {
			workers.Go(func() {
				w.work(ctx, client, do, func() bool { return w.calls == 0 || taken.Add(1) <= int64(w.calls) })
			})
		}
	}
	if w.outsiderPerMinute > 0 {
		others.Go(func() { w.outsider(ctx) })
	}
	if w.beside != nil {
		others.Go(func() { w.beside(ctx, w) })
	}
	for i, c := range w.callers {
		others.Go(func() { c.run(ctx, w, rand.New(rand.NewPCG(seed, uint64(100+i)))) })
	}
	if w.clients == 0 {
		<-ctx.Done()
	}
	workers.Wait()
	w.elapsed = time.Since(w.began)
	cancel()
	others.Wait()
	time.Sleep(time.Minute) // lets a token refresh end
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.result
}

func (w *world) work(ctx context.Context, client int, do call, more func() bool) {
	for ctx.Err() == nil && more() {
		err := do(ctx, manner{})
		w.mu.Lock()
		if err == nil {
			w.done = append(w.done, doneMark{time.Since(w.began), client})
		} else if ctx.Err() == nil && (w.outage != nil || !sixFailures(err)) {
			w.lost++
		}
		w.mu.Unlock()
	}
}

// sixFailures is the one loss that a flaky server may cause: it is the policy at work.
func sixFailures(err error) bool {
	var apiErr *linkharbor.APIError
	return errors.As(err, &apiErr) && apiErr.StatusCode == http.StatusServiceUnavailable && apiErr.Attempts == 6
}

func (w *world) outsider(ctx context.Context) {
	for i := 0; sleep(ctx, w.outsiderAt(i)-time.Since(w.began)); i++ {
		allowed := w.fake.Spend(1)
		w.mu.Lock()
		w.outsiderTries++
		if allowed == 0 {
			w.outsiderRefused++
		} else {
			w.outsiderDone = append(w.outsiderDone, doneMark{at: time.Since(w.began)})
		}
		w.mu.Unlock()
	}
}

// outsiderAt returns when the outsider makes its i-th request: the same for every contender.
func (w *world) outsiderAt(i int) time.Duration {
	w.mu.Lock()
	defer w.mu.Unlock()
	for len(w.arrivals) <= i {
		w.lastArrival += time.Duration(w.arrivalGaps.ExpFloat64() / w.outsiderPerMinute * float64(time.Minute))
		w.arrivals = append(w.arrivals, w.outsiderFrom+w.lastArrival)
	}
	return w.arrivals[i]
}

// outsiderNeeds counts the outsider's requests that are yet to come in this minute.
func (w *world) outsiderNeeds() (n int) {
	w.mu.Lock()
	next := w.outsiderTries
	w.mu.Unlock()
	end := time.Since(w.began) + w.untilNextMinute()
	for w.outsiderPerMinute > 0 && w.outsiderAt(next+n) < end {
		n++
	}
	return n
}

// timeCall makes a call on the side, and notes how long it took. One that the end
// of the run cuts short counts with the time it had waited.
func (w *world) timeCall(ctx context.Context, do call, urgent bool) {
	start := time.Now()
	err := do(ctx, manner{urgent: urgent})
	w.mu.Lock()
	defer w.mu.Unlock()
	w.sideCalls = append(w.sideCalls, time.Since(start))
	if err != nil && ctx.Err() == nil {
		w.lost++
	}
}

// RoundTrip is every client's way to the server.
func (w *world) RoundTrip(req *http.Request) (*http.Response, error) {
	if w.outage != nil && w.outage.covers(time.Since(w.began)) {
		w.mu.Lock()
		w.intoOutage++
		w.mu.Unlock()
	}
	noteSent(req)
	send := w.server.RoundTrip
	if w.proxy != nil {
		send = func(req *http.Request) (*http.Response, error) { return w.proxy(w, req) }
	}
	resp, err := delayed(req, send)
	if err != nil || req.URL.Path == tokenPath {
		return resp, err
	}
	mark := replyMark{time.Since(w.began), resp.StatusCode, w.fake.Remaining()}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.replies = append(w.replies, mark)
	if resp.StatusCode == http.StatusTooManyRequests {
		w.throttled++
	}
	return resp, nil
}

func (w *world) draw(fn func(*rand.Rand) float64, unit time.Duration) time.Duration {
	w.mu.Lock()
	defer w.mu.Unlock()
	return time.Duration(fn(w.random) * float64(unit))
}

func (w *world) untilNextMinute() time.Duration {
	now := time.Now().Add(w.skew + time.Duration(w.stepped.Load()))
	return now.Truncate(time.Minute).Add(time.Minute).Sub(now)
}

// perMinute counts the calls done in each of the server's full minutes, by the
// clients that pick accepts.
func (r result) perMinute(w workload, pick func(client int) bool) []int {
	first := w.firstFullMinute()
	counts := make([]int, max(r.elapsed-first, 0)/time.Minute)
	for _, d := range r.done {
		if minute := int((d.at - first) / time.Minute); d.at >= first && minute < len(counts) && pick(d.client) {
			counts[minute]++
		}
	}
	return counts
}

// spentPerMinute is what the clients and the outsider used of each full minute.
func (r result) spentPerMinute(w workload) []int {
	r.done = slices.Concat(r.done, r.outsiderDone)
	return r.perMinute(w, func(int) bool { return true })
}

func percentile(times []time.Duration, share float64) time.Duration {
	return slices.Sorted(slices.Values(times))[int(share*float64(len(times)-1))]
}

func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
