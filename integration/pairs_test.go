package integration_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	lh "github.com/linkharbor/linkharbor"
	"github.com/linkharbor/linkharbor/bulk"
	fake "github.com/linkharbor/linkharbor/linkharbortest"
)

// Most faults sit where two features meet. So here one client is used in every way at once, on a
// service that has outages, a broken route, bad items and very slow replies.
func TestFeaturesTogether(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes a second or more")
	}

	for seed := *firstSeed; seed < *firstSeed+*simulations; seed++ {
		bubble(t, fmt.Sprint("seed ", seed), func(t *testing.T) {
			newMixedWorld(t, dice{rand.New(rand.NewPCG(seed, 1))}).run()
		})
	}
}

// mixedWorld is one run of TestFeaturesTogether.
type mixedWorld struct {
	t      *testing.T
	d      dice
	server *fake.Server
	client *lh.Client
	ingest *lh.IngestClient

	calls recorder[simulatedCall]

	// canaryWaits holds the waits of calls to a route that is never broken by itself. outages holds
	// the times when the whole service was down.
	canaryWaits recorder[lh.Wait]
	outages     recorder[[2]time.Time]
}

type canaryKey struct{}

func newMixedWorld(t *testing.T, d dice) *mixedWorld {
	w := &mixedWorld{t: t, d: d, server: fake.New()}

	legs := d.fork()
	w.server.SetLimit(200 + d.IntN(600))
	w.server.SetLatencyFunc(func() time.Duration { return legs.upTo(100 * time.Millisecond) })

	slowness := 5*time.Second + d.upTo(2*time.Minute)
	serveRows(w.server, func(id string) bool { return strings.HasSuffix(id, "-bad") })
	w.server.Handle("/v1/slow/{id}", func(_ http.ResponseWriter, r *http.Request) {
		select {
		case <-time.After(slowness):
		case <-r.Context().Done():
		}
	})
	w.server.Handle("/v1/canary/{id}", func(http.ResponseWriter, *http.Request) {})
	w.server.Handle("/v1/links/{id}", func(http.ResponseWriter, *http.Request) {})
	w.server.Inject(fake.Fault{Path: "/v1/broken/{id}", Status: []int{0, 500, 502}[d.IntN(3)], Times: always})

	w.client = another(t, w.server, lh.WithHooks(lh.Hooks{WaitEnd: func(ctx context.Context, wait lh.Wait) {
		if ctx.Value(canaryKey{}) != nil && wait.Cause == lh.WaitOutage {
			w.canaryWaits.add(wait)
		}
	}}))

	var err error
	w.ingest, err = w.server.IngestClient()
	require.NoError(t, err)
	return w
}

func (w *mixedWorld) run() {
	var users, trouble sync.WaitGroup
	for user := range 2 + w.d.IntN(6) {
		d := w.d.fork()
		users.Go(func() {
			for i := range 15 {
				time.Sleep(d.upTo(10 * time.Second))
				w.makeCall(d, fmt.Sprint("u", user, "-", i))
			}
		})
	}

	canaryDice := w.d.fork()
	users.Go(func() { w.callCanary(canaryDice) })

	var report *bulk.Report[string]
	jobDice := w.d.fork()
	users.Go(func() { report = w.runJob(jobDice) })

	running, stop := context.WithCancel(w.t.Context())
	trouble.Go(func() { w.makeTrouble(running) })
	users.Wait()
	stop()
	trouble.Wait()
	time.Sleep(5 * time.Minute) // Slow handlers and exchanges outlive their callers.

	applied := w.countApplied()
	w.checkCalls(applied)
	w.checkJob(report, applied)
	w.checkCanary()

	health := w.client.Health()
	assert.Equal(w.t, lh.Health{LastAnswer: health.LastAnswer}, health, "an idle client is well, and has nothing left over")
}

// makeCall makes one call, in a way and to a place that the dice choose.
func (w *mixedWorld) makeCall(d dice, id string) {
	timeLimit := 50*time.Millisecond + d.upTo(5*time.Minute)>>d.IntN(10)
	ctx, cancel := context.WithTimeout(w.t.Context(), timeLimit)
	defer cancel()

	var grace time.Duration
	if d.oneIn(4) {
		grace = d.upTo(5 * time.Second)
		ctx, cancel = lh.Graceful(ctx, grace)
		defer cancel()
	}

	method := []string{"GET", "GET", "POST", "PUT"}[d.IntN(4)]
	path := []string{"/v1/rows/%s", "/v1/rows/%s", "/v1/rows/%s-bad", "/v1/broken/%s", "/v1/slow/%s"}[d.IntN(5)]
	opts := [][]lh.CallOption{nil, nil, {lh.Urgent()}, {lh.NoWait()}}[d.IntN(4)]

	// A few GETs ask for the same thing, so that they can share a request.
	if method == "GET" && d.oneIn(2) {
		id = fmt.Sprint("shared-", d.IntN(2))
		opts = append(opts, lh.MaxAge(time.Second))
	}

	call := simulatedCall{method: method, id: fmt.Sprintf(path, id)}
	start := time.Now()

	switch d.IntN(5) {
	case 0:
		call = simulatedCall{method: "ingest", id: id + fmt.Sprint("-", d.Uint64())}
		_, call.err = w.ingest.Send(ctx, lh.Event{Name: "e", ID: call.id})
	case 1:
		call.err = throughHTTPClient(ctx, w.client.HTTPClient(opts...), method, fake.BaseURL+call.id)
	default:
		call.err = w.client.Do(ctx, method, call.id, nil, nil, opts...)
	}

	assert.LessOrEqual(w.t, time.Since(start), timeLimit+grace, "%s returned late", call.id)
	w.calls.add(call)
}

func (w *mixedWorld) callCanary(d dice) {
	ctx := context.WithValue(w.t.Context(), canaryKey{}, true)

	for i := range 40 {
		time.Sleep(d.upTo(5 * time.Second))

		call := simulatedCall{method: []string{"GET", "POST"}[d.IntN(2)], id: fmt.Sprint("/v1/canary/", i)}
		call.err = w.client.Do(ctx, call.method, call.id, nil, nil)
		w.calls.add(call)
	}
}

// runJob runs items that each read a row, and then write two links. Some of the rows are bad.
func (w *mixedWorld) runJob(d dice) *bulk.Report[string] {
	items := make([]string, 30+d.IntN(100))
	for i := range items {
		items[i] = fmt.Sprint("job-", i)
		if d.oneIn(12) {
			items[i] += "-bad"
		}
	}
	readOpts := [][]lh.CallOption{nil, {lh.MaxAge(time.Minute)}}[d.IntN(2)]

	// The job is slow enough to meet some of the trouble.
	work := d.upTo(10 * time.Second)

	start := time.Now()
	report, _ := bulk.Run(w.t.Context(), w.client, items, func(ctx context.Context, item string) error {
		if err := w.client.Do(ctx, "GET", "/v1/rows/"+item, nil, nil, readOpts...); err != nil {
			return err
		}
		if err := w.client.Do(ctx, "POST", "/v1/links/"+item+"-1", nil, nil); err != nil {
			return err
		}

		time.Sleep(work)
		return throughHTTPClient(ctx, w.client.HTTPClient(), "POST", fake.BaseURL+"/v1/links/"+item+"-2")
	}, bulk.Workers(1+d.IntN(16)))

	assert.Less(w.t, time.Since(start), 2*time.Hour, "the job ends")
	return report
}

func (w *mixedWorld) makeTrouble(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(3*time.Second + w.d.upTo(time.Minute)):
		}

		length := w.d.upTo(3*time.Minute) >> w.d.IntN(6)
		fault := fake.Outage(length, []int{0, 500, 502, 503}[w.d.IntN(4)])

		switch w.d.IntN(7) {
		case 0, 1:
			w.expireOldTokens()
			continue
		case 2:
			w.server.Spend(w.d.IntN(600))
			continue
		case 3:
			fault = fake.Maintenance(length)
		case 4:
			fault.AfterHandling = true
		}

		w.server.Inject(fault)
		w.outages.add([2]time.Time{time.Now(), time.Now().Add(length)})
		time.Sleep(length)
	}
}

// expireOldTokens expires the tokens, unless one has only just been given out. A 401 for that one
// could be the second in a row for its call, which is the sign of a bad key.
func (w *mixedWorld) expireOldTokens() {
	exchanges := w.server.Stats().Exchanges
	time.Sleep(3 * time.Second)

	if w.server.Stats().Exchanges == exchanges {
		w.server.ExpireTokens()
	}
}

// countApplied returns how often the fake has applied each write, by its path or its event's id.
func (w *mixedWorld) countApplied() map[string]int {
	requests := w.server.Requests()
	require.Less(w.t, len(requests), 10_000, "the record is whole")

	applied := map[string]int{}
	for _, r := range requests {
		if r.Applied && r.Method != "GET" {
			applied[r.URI]++
		}
	}
	for _, event := range w.server.IngestedEvents() {
		applied[event.ID]++
	}
	return applied
}

func (w *mixedWorld) checkCalls(applied map[string]int) {
	t := w.t
	for _, call := range w.calls.take() {
		what := fmt.Sprintf("%s %s: %v", call.method, call.id, call.err)
		require.NotErrorIs(t, call.err, lh.ErrUnauthorized, "the key is good: %s", what)
		if call.method == "GET" {
			continue
		}

		times := applied[call.id]
		if call.method != "PUT" {
			assert.LessOrEqual(t, times, 1, "applied twice: %s", what)
		}
		if call.err == nil {
			assert.Positive(t, times, "never applied: %s", what)
		}
		if call.err != nil && times > 0 {
			assert.ErrorIs(t, call.err, lh.ErrOutcomeUnknown, "applied in silence: %s", what)
		}
	}
}

func (w *mixedWorld) checkJob(report *bulk.Report[string], applied map[string]int) {
	t := w.t
	assert.Empty(t, report.NotStarted)

	for _, failed := range report.Failed {
		assert.True(t, strings.HasSuffix(failed.Item, "-bad"), "a good item failed: %v", failed.Err)
	}
	for _, unknown := range report.Unknown {
		assert.False(t, errors.Is(unknown.Err, lh.ErrUnauthorized), "the key is good: %v", unknown.Err)
	}
	for path, times := range applied {
		if strings.HasPrefix(path, "/v1/links/") {
			assert.Equal(t, 1, times, path)
		}
	}
}

// checkCanary makes sure that a healthy route was held only during an outage, and shortly after.
func (w *mixedWorld) checkCanary() {
	const timeToNotice = 35 * time.Second
	outages := w.outages.take()

	for _, wait := range w.canaryWaits.take() {
		end := wait.Start.Add(wait.Waited)

		wellSince := wait.Start
		for _, outage := range outages {
			if outage[0].Before(end) && outage[1].After(wellSince) {
				wellSince = outage[1]
			}
		}
		assert.Less(w.t, end.Sub(wellSince), timeToNotice, "a healthy route was held")
	}
}
