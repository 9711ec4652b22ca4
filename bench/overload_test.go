package bench

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/stretchr/testify/assert"
)

// demand is the writes that a web service is asked for.
type demand struct {
	perMinute float64       // at random moments
	deadline  time.Duration // of each
}

// sentKey carries a flag from a write to the world's transport, through any contender.
type sentKey struct{}

// noteSent tells a write that its request has left.
func noteSent(req *http.Request) {
	sent, isWatched := req.Context().Value(sentKey{}).(*atomic.Bool)
	if isWatched && req.URL.Path == writePath {
		sent.Store(true)
	}
}

// meetDemand starts writes until ctx ends, and lets the last of them run to their deadline.
func meetDemand(ctx context.Context, w *world) {
	do := w.newClient()

	var writes sync.WaitGroup
	defer writes.Wait()

	meanGap := time.Duration(float64(time.Minute) / w.demand.perMinute)
	for sleep(ctx, w.draw((*rand.Rand).ExpFloat64, meanGap)) {
		writes.Go(func() { w.writeInTime(context.WithoutCancel(ctx), do) })
	}
}

// writeAlone makes one write on a client that has its token, and nothing to wait for.
func writeAlone(ctx context.Context, w *world) {
	do := w.newClient()
	assert.NoError(w.tb, do(ctx, manner{}))

	sleep(ctx, 5*time.Second)
	w.writeInTime(ctx, do)
}

// writeInTime makes one write with the demand's deadline, and notes what became of it.
func (w *world) writeInTime(ctx context.Context, do call) {
	var sent atomic.Bool
	ctx, cancel := context.WithTimeout(context.WithValue(ctx, sentKey{}, &sent), w.demand.deadline)
	defer cancel()

	err := do(ctx, manner{})

	w.mu.Lock()
	defer w.mu.Unlock()
	w.outcomes = append(w.outcomes, w.contender.outcomeOfWrite(err, sent.Load()))
}

func (c contender) outcomeOfWrite(err error, wasSent bool) itemOutcome {
	switch {
	case err == nil:
		return done
	case c.judgeWrite != nil:
		return c.judgeWrite(err)
	case wasSent:
		return unknown
	default:
		return failed
	}
}

var (
	writesDone    = atLeast(countOutcomes("%.4g done", done))
	writesUnknown = countOutcomes("%.4g unknown", unknown)
	// writesFailed are those that end in anything but ErrNotSent with a RetryAt, and are not unknown.
	writesFailed = countOutcomes("%.4g with no RetryAt", failed)
)

func countOutcomes(format string, wanted itemOutcome) metric {
	return countItems(format, func(_ workload, _ int, e itemOutcome) bool { return e == wanted })
}

// overloads are web services that are asked for more writes than the limit allows.
func overloads() []scenario {
	row := func(perMinute float64, deadline time.Duration, outsider, leastDone float64) scenario {
		w := job(fmt.Sprintf("overload: %.0f a minute, deadline %v", perMinute, deadline), 0, 0, 0)
		w.method = http.MethodPost
		w.duration = 10 * time.Minute
		w.demand = demand{perMinute, deadline}
		w.beside = meetDemand
		w.outsiderPerMinute = outsider
		if outsider > 0 {
			w.name += fmt.Sprintf(", outsider %.0f", outsider)
		}
		return scenario{workload: w, targets: []target{{writesDone, leastDone}, {writesUnknown, 5}, {throttledCount, 10}, {writesFailed, 0}}}
	}

	return []scenario{
		row(540, 3*time.Second, 100, 4800),
		row(900, 10*time.Second, 0, 5900),
		row(1800, time.Second, 100, 4900),
		loneWrite(),
	}
}

// loneWrite shows that a client does not avoid unknown writes by refusing short deadlines.
func loneWrite() scenario {
	w := job("overload: none, a lone call with deadline 130ms", 0, 0, 0)
	w.method = http.MethodPost
	w.duration = time.Minute
	w.demand.deadline = 130 * time.Millisecond
	w.beside = writeAlone
	return scenario{workload: w, targets: []target{{writesDone, 1}}}
}
