package bench

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"sync"
	"time"
)

// caller is a program that calls when its own users do, as a web service does. Unlike
// a job's workers, it does not wait for one call before it makes the next.
type caller struct {
	perMinute float64 // calls, which come in bursts at random moments
	burst     int     // calls in a burst

	slowShare float64 // of the calls
	slow      delay

	deadline time.Duration // of a quick call; 0 is none
	urgent   bool
	// onJobClient says that it uses the job's first client, and not one of its own.
	onJobClient bool
}

// delay makes a request slow.
type delay struct {
	length time.Duration
	// upload says that the time passes before the server counts the request, and not after.
	upload bool
}

// delayKey carries a delay from a caller to the world's transport, through any contender.
type delayKey struct{}

func (c caller) String() string {
	text := fmt.Sprintf("%.0f/min", c.perMinute)
	if c.burst > 1 {
		text += fmt.Sprint(" in bursts of ", c.burst)
	}
	if c.slowShare > 0 {
		text += fmt.Sprintf(", %.0f%% take %v", 100*c.slowShare, c.slow.length.Round(time.Second/10))
	}
	if c.deadline > 0 {
		text += fmt.Sprint(", deadline ", c.deadline.Round(time.Second/10))
	}
	if c.urgent {
		text += ", urgent"
	}
	if c.onJobClient {
		text += ", on the job's client"
	}
	return text
}

// run calls until ctx ends. The same random source gives the same calls to every contender.
func (c caller) run(ctx context.Context, w *world, random *rand.Rand) {
	do := w.first
	if !c.onJobClient {
		do = w.newClient()
	}

	var calls sync.WaitGroup
	defer calls.Wait()

	meanGap := float64(time.Minute) * float64(c.burst) / c.perMinute
	for sleep(ctx, time.Duration(random.ExpFloat64()*meanGap)) {
		for range c.burst {
			if random.Float64() < c.slowShare {
				calls.Go(func() { c.callSlowly(ctx, do) })
			} else {
				calls.Go(func() { c.callQuickly(ctx, w, do) })
			}
		}
	}
}

// callSlowly is not timed: what matters is what it does to the calls around it.
func (c caller) callSlowly(ctx context.Context, do call) {
	ctx = context.WithValue(ctx, delayKey{}, c.slow)
	_ = do(ctx, manner{urgent: c.urgent, timeout: c.slow.length + time.Minute})
}

// callQuickly notes how long a call took. One that fails counts as having taken its
// whole deadline, so that refusing at once does not pass for speed.
func (c caller) callQuickly(running context.Context, w *world, do call) {
	ctx := running
	if c.deadline > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, c.deadline)
		defer cancel()
	}

	start := time.Now()
	err := do(ctx, manner{urgent: c.urgent})
	took := time.Since(start)

	w.mu.Lock()
	defer w.mu.Unlock()
	if err != nil && running.Err() == nil {
		w.missed++
		took = max(took, c.deadline)
	}
	w.sideCalls = append(w.sideCalls, took)
}

// delayed sends req, with the delay that its caller asked for.
func delayed(req *http.Request, send transportFunc) (*http.Response, error) {
	ctx := req.Context()
	d, slow := ctx.Value(delayKey{}).(delay)
	if !slow || req.URL.Path == tokenPath {
		return send(req)
	}

	if d.upload {
		sleep(ctx, d.length)
		return send(req)
	}

	resp, err := send(req)
	sleep(ctx, d.length)
	if err == nil && resp.Header.Get("Date") != "" {
		// A server dates its reply when it sends it, but the quota figures are older.
		date, _ := http.ParseTime(resp.Header.Get("Date"))
		resp.Header.Set("Date", date.Add(d.length.Truncate(time.Second)).Format(http.TimeFormat))
	}
	return resp, err
}

var (
	sideMedian = plain("median %.2f s", func(_ workload, r result) float64 { return percentile(r.sideCalls, 0.5).Seconds() })
	sideWorst  = worst(plain("worst %.1f s", func(_ workload, r result) float64 { return percentile(r.sideCalls, 1).Seconds() }))
)

// slowReplies are web services far below the limit, some of whose calls are slow.
func slowReplies() []scenario {
	row := func(perMinute, slowShare float64, slow delay, outsider float64) scenario {
		c := caller{perMinute: perMinute, burst: 1, slowShare: slowShare, slow: slow}
		w := job(c.String(), 0, 0, 0)
		w.duration = 10 * time.Minute
		w.callers = []caller{c}
		w.outsiderPerMinute = outsider
		if slow.upload {
			w.name += " to upload"
		}
		if outsider > 0 {
			w.name += fmt.Sprintf(", outsider %.0f/min", outsider)
		}
		return scenario{workload: w, targets: []target{{sideMedian, 0.5}, {sideP95, 0.5}, {sideWorst, 2}, {throttledCount, 0}}}
	}

	return []scenario{
		row(60, 0.1, delay{length: 20 * time.Second}, 0),
		row(60, 0.1, delay{length: 20 * time.Second}, 20),
		row(30, 0.02, delay{length: 3 * time.Minute}, 20),
		row(60, 0.1, delay{length: 20 * time.Second, upload: true}, 20),
	}
}
