package bench

import (
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

var untidyRuns = flag.Uint64("workloads", 10, "how many untidy workloads to run")

// untidyCutOff ends a job that is starved. The callers beside it would else call for ever.
const untidyCutOff = 30 * time.Minute

// dice draws the parts of a workload.
type dice struct{ *rand.Rand }

// between is as likely to fall in one decade as in another.
func (d dice) between(low, high float64) float64 { return low * math.Pow(high/low, d.Float64()) }

func (d dice) duration(low, high time.Duration) time.Duration {
	return time.Duration(d.between(float64(low), float64(high))).Round(time.Millisecond)
}

func (d dice) oneIn(n int) bool { return d.IntN(n) == 0 }

// untidyWorkload has what real traffic has: light and bursty callers beside jobs or
// without them, replies from milliseconds to minutes, deadlines, urgent calls and 5xx
// with no quota headers. It is the same for a seed on every run.
func untidyWorkload(seed uint64) workload {
	d := dice{rand.New(rand.NewPCG(seed, 6))}
	w := workload{
		limit:     600,
		start:     time.Duration(d.Int64N(int64(time.Minute))),
		roundTrip: d.duration(5*time.Millisecond, time.Second),
		skew:      time.Duration(d.Int64N(int64(2*time.Minute))) - time.Minute,
	}
	if d.oneIn(2) {
		w.limit = int(d.between(60, 2000))
	}
	parts := []string{fmt.Sprintf("limit %d, %v trip", w.limit, w.roundTrip)}

	if d.oneIn(3) {
		w.duration = 5 * time.Minute
	} else {
		w.duration = untidyCutOff
		w.clients = int(d.between(1, 9))
		w.workers = int(d.between(1, 33))
		w.calls = int(d.between(0.5, 4) * float64(w.limit))
		parts = append(parts, fmt.Sprintf("%d calls by %d×%d workers", w.calls, w.clients, w.workers))
	}

	for range 1 + d.IntN(2) {
		c := d.caller(w)
		w.callers = append(w.callers, c)
		parts = append(parts, "a caller at "+c.String())
	}

	if d.oneIn(2) {
		w.outsiderPerMinute = d.between(0.02, 0.6) * float64(w.limit)
		parts = append(parts, fmt.Sprintf("outsider %.0f/min", w.outsiderPerMinute))
	}
	if d.oneIn(4) {
		share := d.between(0.01, 0.1)
		w.proxy = failBare(share)
		parts = append(parts, fmt.Sprintf("%.0f%% bare 503s", 100*share))
	}

	w.name = fmt.Sprintf("seed %d: %s", seed, strings.Join(parts, "; "))
	return w
}

func (d dice) caller(w workload) caller {
	c := caller{perMinute: d.between(0.02, 0.15) * float64(w.limit), burst: 1, urgent: d.oneIn(5)}
	c.onJobClient = w.clients > 0 && d.oneIn(4)

	if d.oneIn(3) {
		c.burst = int(d.between(2, max(c.perMinute, 3)))
	}
	if d.oneIn(2) {
		c.slowShare = d.between(0.01, 0.2)
		c.slow = delay{length: d.duration(time.Second, 3*time.Minute), upload: d.oneIn(2)}
	}
	if d.oneIn(3) {
		c.deadline = d.duration(2*time.Second, 30*time.Second) + 4*w.roundTrip
	}
	return c
}

func TestUntidyTrafficLosesNoCall(t *testing.T) {
	runs := make([]result, *untidyRuns)

	t.Run("sweep", func(t *testing.T) {
		for i := range runs {
			t.Run(fmt.Sprint(i), func(t *testing.T) {
				t.Parallel()
				seed := *firstSeed + uint64(i)
				w := untidyWorkload(seed)

				runs[i] = simulate(t, w, sdk(), seed)
				assert.Zero(t, runs[i].lost, w.name)
			})
		}
	})

	var p95, throttled, refused float64
	for _, run := range runs {
		p95 += quickCallP95(run)
		throttled += float64(run.throttled)
		refused += outsiderRefused.of(workload{}, run, nil)
	}

	count := float64(len(runs))
	t.Logf("means: a quick call's p95 %.2f s, %.2f 429s, outsider refused %.2f%%", p95/count, throttled/count, refused/count)
}

func quickCallP95(r result) float64 {
	if len(r.sideCalls) == 0 {
		return 0
	}
	return percentile(r.sideCalls, 0.95).Seconds()
}
