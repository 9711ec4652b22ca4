package bench

import (
	"cmp"
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

var untidyRuns = flag.Uint64("workloads", 40, "how many untidy workloads to run beside the earlier releases")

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

// untidyFigure is one way in which a run can be worse than another. Less is better.
type untidyFigure struct {
	name string
	of   func(result) float64
	// slack is how far the mean of a quick sweep may be above a release's, beyond a
	// tenth of it. A few runs make these means, so they are noisy.
	slack float64
}

func untidyFigures() []untidyFigure {
	return []untidyFigure{
		{"a quick call's time at the 95th percentile, s", quickCallP95, 1},
		{"429s", func(r result) float64 { return float64(r.throttled) }, 0.5},
		{"outsider refused, %", func(r result) float64 { return outsiderRefused.of(workload{}, r, nil) }, 1},
		{"the job's time, s", func(r result) float64 { return r.elapsed.Seconds() }, 0},
	}
}

func quickCallP95(r result) float64 {
	if len(r.sideCalls) == 0 {
		return 0
	}
	return percentile(r.sideCalls, 0.95).Seconds()
}

// untidyRun is one workload, as this code and each release ran it.
type untidyRun struct {
	name    string
	now     result
	earlier []result // in the order of releases
}

// behind returns how far this code is behind the best of the releases.
func (r untidyRun) behind(f untidyFigure) float64 {
	best := math.Inf(1)
	for _, earlier := range r.earlier {
		best = min(best, f.of(earlier))
	}
	return f.of(r.now) - best
}

func TestReleasedDoNoBetterInUntidyTraffic(t *testing.T) {
	needReleases(t)
	runs := sweepUntidy(t)

	for _, run := range runs {
		assert.Zero(t, run.now.lost, run.name)
	}

	for _, f := range untidyFigures() {
		now := meanOf(runs, func(r untidyRun) float64 { return f.of(r.now) })
		line := fmt.Sprintf("%s: mean %.2f", f.name, now)
		for i, earlier := range releases {
			then := meanOf(runs, func(r untidyRun) float64 { return f.of(r.earlier[i]) })
			line += fmt.Sprintf(", %s %.2f", earlier.commit, then)
			assert.LessOrEqual(t, now, then*1.1+f.slack, "%s, beside %s", f.name, earlier.commit)
		}
		t.Log(line + furthestBehind(runs, f))
	}

	for _, run := range runs {
		for i, earlier := range releases {
			if isCutOff(run.earlier[i]) {
				t.Logf("%s was cut off, and this code took %v, in %s", earlier.commit, run.now.elapsed.Round(time.Second), run.name)
			} else {
				assert.False(t, isCutOff(run.now), "%s finished the job, and this code did not, in %s", earlier.commit, run.name)
			}
		}
	}
}

func isCutOff(r result) bool { return r.elapsed >= untidyCutOff }

func sweepUntidy(t *testing.T) []untidyRun {
	runs := make([]untidyRun, *untidyRuns)
	t.Run("sweep", func(t *testing.T) {
		for i := range runs {
			t.Run(fmt.Sprint(i), func(t *testing.T) {
				t.Parallel()
				seed := *firstSeed + uint64(i)
				w := untidyWorkload(seed)
				runs[i] = untidyRun{name: w.name, now: simulate(t, w, sdk(), seed)}
				for _, earlier := range releases {
					runs[i].earlier = append(runs[i].earlier, simulate(t, w, earlier.alone(), seed))
				}
			})
		}
	})
	return runs
}

func meanOf(runs []untidyRun, figure func(untidyRun) float64) float64 {
	var sum float64
	for _, run := range runs {
		sum += figure(run)
	}
	return sum / float64(len(runs))
}

// furthestBehind lists the ten runs that are worst by f, each with all its figures.
func furthestBehind(runs []untidyRun, f untidyFigure) string {
	sorted := slices.SortedFunc(slices.Values(runs), func(a, b untidyRun) int { return cmp.Compare(b.behind(f), a.behind(f)) })

	var out strings.Builder
	for _, run := range sorted[:min(10, len(sorted))] {
		fmt.Fprintf(&out, "\n%+.1f  %s\n        now: %s", run.behind(f), run.name, describeUntidy(run.now))
		for i, earlier := range releases {
			fmt.Fprintf(&out, " | %s: %s", earlier.commit, describeUntidy(run.earlier[i]))
		}
	}
	return out.String()
}

func describeUntidy(r result) string {
	return fmt.Sprintf("p95 %.1f s, %d 429s, %d/%d refused, %.0f s",
		quickCallP95(r), r.throttled, r.outsiderRefused, r.outsiderTries, r.elapsed.Seconds())
}
