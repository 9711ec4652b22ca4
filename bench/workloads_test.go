package bench

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/linkharbor/linkharbor"
)

const joinAfter = 90 * time.Second

func job(name string, calls, clients, workers int) workload {
	return workload{
		name: name, calls: calls, clients: clients, workers: workers,
		limit: 600, start: 17 * time.Second, roundTrip: 80 * time.Millisecond,
	}
}

func syncJob(name string) workload { return job(name, 6200, 1, 16) }

// saturating runs clients for ten full minutes.
func saturating(name string, clients, workers int) workload {
	return job(name, 0, clients, workers).with(func(w *workload) { w.duration = 11*time.Minute - w.start })
}

// scenario is a workload, and the SDK's targets for it.
type scenario struct {
	workload
	draw     func(*rand.Rand) workload // a new one for each run, if set
	runs     int                       // the number of seeds, if not the usual
	moreRuns int                       // if set, the test goes by this many, and the report gives both
	options  []linkharbor.Option
	targets  []target
}

func scenarios() []scenario {
	const skew = -23400 * time.Millisecond
	timed := func(w workload, multiple, throttled float64, more ...target) scenario {
		return scenario{workload: w, targets: append([]target{{timeMultiple, multiple}, {throttledCount, throttled}}, more...)}
	}
	using := func(s scenario, opt linkharbor.Option) scenario {
		s.options = []linkharbor.Option{opt}
		return s
	}
	clocks := func(name string, change func(*workload)) scenario {
		return timed(syncJob("clocks: "+name).with(change), 1.01, 2)
	}
	interactive := func(name string, clients int) scenario {
		return scenario{workload: saturating(name, clients, 8).with(func(w *workload) { w.beside = callAboutEvery5s }), targets: []target{{sideP95, 0.2}}}
	}
	joiner := func(name string, clients int) scenario {
		return scenario{workload: saturating(name, clients, 8).with(func(w *workload) { w.beside = joinLate }), targets: []target{{unfairness, 15}}}
	}
	urgent := func(name string, waited float64) scenario {
		return scenario{workload: syncJob(name).with(func(w *workload) { w.beside = urgentEvery2s }), targets: []target{{sideWaited, waited}, {throttledCount, 0}}}
	}
	urgentAt := func(limit int) scenario {
		s := urgent(fmt.Sprint("urgent, limit ", limit), 5)
		s.limit, s.calls = limit, 7*limit
		return s
	}
	loud := func(perMinute float64) scenario {
		w := job(fmt.Sprint("loud neighbour, ", perMinute), 1600, 1, 8)
		w.start = 2 * time.Second
		w.outsiderPerMinute = perMinute
		return scenario{workload: w, runs: 10, targets: []target{{outsiderRefused, 4}, {throttledCount, 2}}}
	}
	return []scenario{
		timed(job("burst", 250, 1, 8), 1.05, 0),
		timed(job("near-limit", 500, 1, 8), 1.3, 0),
		using(timed(job("near-limit, brake off", 500, 1, 8), 1.05, 0), linkharbor.WithBrakeThreshold(0)),
		timed(syncJob("sync"), 1.005, 0),
		timed(syncJob("skew").with(func(w *workload) { w.skew = skew }), 1.005, 0),
		timed(job("small-limit", 1240, 1, 16).with(func(w *workload) { w.limit = 120 }), 1.005, 0),
		timed(job("flood", 6200, 1, 2000), 1.005, 0),

		timed(job("fleet", 6200, 8, 8), 1.05, 3),
		timed(job("big-fleet", 6200, 30, 4).with(func(w *workload) { w.start = 44 * time.Second }), 1.06, 30),
		timed(job("neighbour", 4200, 1, 16).with(func(w *workload) { w.outsiderPerMinute = 200 }), 1.05, 3, target{outsiderRefused, 1}),
		timed(job("neighbour, from minute 5", 5400, 1, 16).with(func(w *workload) { w.outsiderPerMinute, w.outsiderFrom = 200, 283*time.Second }), 1.05, 3, target{outsiderRefused, 5}),
		loud(350),
		loud(450),
		loud(500),
		interactive("interactive, beside 1", 1),
		interactive("interactive, beside 8", 8),
		joiner("joiner, of 1", 1),
		joiner("joiner, of 4", 4),
		{
			workload: saturating("greedy", 1, 16).with(func(w *workload) { w.outsiderPerMinute = 200 * 60 }),
			targets:  []target{{callsPerMinute, 90}, {throttledPerMinute, 2}},
		},
		{workload: job("cron", 200, 10, 4).with(func(w *workload) { w.start = 0 }), targets: []target{{seconds, 2}, {throttledCount, 0}}},
		{workload: job("cron, 2 clients", 200, 2, 4).with(func(w *workload) { w.start = 0 }), targets: []target{{seconds, 4}, {throttledCount, 0}}},
		{workload: job("multi-flood", 3200, 4, 500), targets: []target{{seconds, 315}, {throttledCount, 5}}},

		clocks("step 5 s ahead", func(w *workload) { w.beside = stepClock(5 * time.Second) }),
		clocks("step 5 s back", func(w *workload) { w.beside = stepClock(-5 * time.Second) }),
		clocks("Date 2 s ahead", func(w *workload) { w.proxy = shiftDate(2 * time.Second) }),
		clocks("Date 2 s behind", func(w *workload) { w.proxy = shiftDate(-2 * time.Second) }),
		clocks("no Date, skew", func(w *workload) { w.proxy, w.skew = dropDate, skew }),
		perSecondLimiter(),
		{workload: job("hung probe", 250, 1, 8).with(func(w *workload) { w.proxy = hangFirst }), targets: []target{{secondsTo99, 5}}},
		{workload: syncJob("flaky").with(func(w *workload) { w.proxy = failBare(0.1) }), targets: []target{{throttledCount, 0}}},
		urgent("urgent", 5),
		using(urgent("urgent, 10% reserve", 0), linkharbor.WithReserve(0.1)),
		urgentAt(120),
		urgentAt(2000),
		{
			workload: job("crowded", 235, 28, 1).with(func(w *workload) { w.limit, w.roundTrip = 48, 400*time.Millisecond }),
			targets:  []target{{secondsBehind, 90}, {throttledCount, 20}},
		},
	}
}

func callAboutEvery5s(ctx context.Context, w *world) {
	do := w.newClient()
	var calls sync.WaitGroup
	defer calls.Wait()
	for sleep(ctx, w.draw(func(r *rand.Rand) float64 { return 0.5 + r.Float64() }, 5*time.Second)) {
		calls.Go(func() { w.timeCall(ctx, do, false) })
	}
}

func urgentEvery2s(ctx context.Context, w *world) {
	var calls sync.WaitGroup
	defer calls.Wait()
	for sleep(ctx, 2*time.Second) {
		calls.Go(func() { w.timeCall(ctx, w.first, true) })
	}
}

func joinLate(ctx context.Context, w *world) {
	sleep(ctx, joinAfter)
	do := w.newClient()
	var workers sync.WaitGroup
	for range w.workers {
		workers.Go(func() { w.work(ctx, w.clients, do, func() bool { return true }) })
	}
	workers.Wait()
}

func stepClock(step time.Duration) func(context.Context, *world) {
	return func(ctx context.Context, w *world) {
		sleep(ctx, 2*time.Minute+w.draw((*rand.Rand).Float64, 30*time.Second))
		w.fake.SetClockSkew(w.skew + step)
		w.stepped.Store(int64(step))
	}
}

func shiftDate(by time.Duration) proxy {
	return func(w *world, req *http.Request) (*http.Response, error) {
		resp, err := w.fake.Transport().RoundTrip(req)
		if err != nil {
			return nil, err
		}
		date, err := http.ParseTime(resp.Header.Get("Date"))
		resp.Header.Set("Date", date.Add(by).Format(http.TimeFormat))
		return resp, err
	}
}

func dropDate(w *world, req *http.Request) (*http.Response, error) {
	resp, err := w.fake.Transport().RoundTrip(req)
	if err == nil {
		resp.Header.Del("Date")
	}
	return resp, err
}

// hangFirst gives up after 30 s, as a proxy would: the peers set no timeout.
func hangFirst(w *world, req *http.Request) (*http.Response, error) {
	if req.URL.Path != tokenPath && w.hung.CompareAndSwap(false, true) {
		sleep(req.Context(), 30*time.Second)
		return nil, io.ErrUnexpectedEOF
	}
	return w.fake.Transport().RoundTrip(req)
}

// failBare answers a share of the requests with a 503 that has no quota headers. The
// server has counted half of those.
func failBare(share float64) proxy {
	return func(w *world, req *http.Request) (*http.Response, error) {
		lot := w.draw((*rand.Rand).Float64, time.Second).Seconds()
		if lot >= share {
			return w.fake.Transport().RoundTrip(req)
		}
		if lot < share/2 && req.URL.Path != tokenPath {
			w.fake.Spend(1)
		}

		sleep(req.Context(), w.roundTrip)
		return &http.Response{StatusCode: http.StatusServiceUnavailable, Header: http.Header{}, Body: io.NopCloser(strings.NewReader("")), Request: req}, nil
	}
}
