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
)

const seeds = 3

var firstSeed = flag.Uint64("seed", 0, "the first seed; the model's constants were chosen on those from 1000 on")

// metric is one figure of a run. ideal gives the oracle's time for the same seed.
type metric struct {
	format       string
	moreIsBetter bool
	ofWorstRun   bool // the highest of all runs, in place of their mean
	of           func(w workload, r result, ideal func() time.Duration) float64
}

type target struct {
	metric
	bound float64
}

func (t target) met(value float64) bool {
	return value == t.bound || (value > t.bound) == t.moreIsBetter
}

func plain(format string, of func(workload, result) float64) metric {
	return metric{format: format, of: func(w workload, r result, _ func() time.Duration) float64 { return of(w, r) }}
}

func atLeast(m metric) metric {
	m.moreIsBetter = true
	return m
}

func worst(m metric) metric {
	m.ofWorstRun = true
	return m
}

var (
	timeMultiple = metric{format: "%.3f×", of: func(_ workload, r result, ideal func() time.Duration) float64 {
		return r.elapsed.Seconds() / ideal().Seconds()
	}}
	secondsBehind = metric{format: "%.1f s behind", of: func(_ workload, r result, ideal func() time.Duration) float64 {
		return (r.elapsed - ideal()).Seconds()
	}}
	seconds        = plain("%.1f s", func(_ workload, r result) float64 { return r.elapsed.Seconds() })
	throttledCount = plain("%.4g 429s", func(_ workload, r result) float64 { return float64(r.throttled) })
	lostCount      = plain("**%.4g lost**", func(_ workload, r result) float64 { return float64(r.lost) })
	secondsTo99    = plain("99%% in %.1f s", func(_ workload, r result) float64 { return r.done[len(r.done)*99/100].at.Seconds() })
	sideP95        = plain("p95 %.2f s", func(_ workload, r result) float64 { return percentile(r.sideCalls, 0.95).Seconds() })

	outsiderRefused = plain("outsider refused %.1f%%", func(_ workload, r result) float64 {
		return 100 * float64(r.outsiderRefused) / float64(max(r.outsiderTries, 1))
	})
	// A call waited if it took longer than the slowest round trip.
	sideWaited = plain("%.1f%% waited", func(w workload, r result) float64 {
		waited := slices.DeleteFunc(slices.Clone(r.sideCalls), func(took time.Duration) bool { return took <= w.roundTrip*3/2 })
		return 100 * float64(len(waited)) / float64(len(r.sideCalls))
	})
	callsPerMinute     = atLeast(plain("%.0f calls/min", func(_ workload, r result) float64 { return float64(len(r.done)) / r.elapsed.Minutes() }))
	throttledPerMinute = plain("%.1f 429s/min", func(_ workload, r result) float64 { return float64(r.throttled) / r.elapsed.Minutes() })

	// unfairness is how far the joiner's worst full minute is from an equal share.
	unfairness = plain("%.0f%% off", func(w workload, r result) (worst float64) {
		firstFull := int(math.Ceil((joinAfter - w.firstFullMinute()).Minutes()))
		fair := float64(w.limit) / float64(w.clients+1)
		for _, calls := range r.perMinute(w, func(client int) bool { return client == w.clients })[firstFull:] {
			worst = max(worst, 100*math.Abs(float64(calls)/fair-1))
		}
		return worst
	})
)

// measure returns each target's figure, and the calls lost, as means over the seeds.
func measure(t *testing.T, s scenario, c contender) (values []float64, lost float64) {
	t.Helper()
	runs := cmp.Or(s.runs, seeds)
	values = make([]float64, len(s.targets))
	for seed := *firstSeed; seed < *firstSeed+uint64(runs); seed++ {
		w := s.workload
		if s.draw != nil {
			w = s.draw(rand.New(rand.NewPCG(seed, 5)))
		}
		r := simulate(t, w, c, seed)
		ideal := func() time.Duration { return simulate(t, w, oracle(), seed).elapsed }
		for i, target := range s.targets {
			value := target.of(w, r, ideal)
			if target.ofWorstRun {
				values[i] = max(values[i], value)
			} else {
				values[i] += value / float64(runs)
			}
		}
		lost += float64(r.lost) / float64(runs)
	}
	return values, lost
}

func describe(targets []target, values []float64, lost float64) string {
	var parts []string
	for i, target := range targets {
		parts = append(parts, target.show(values[i]))
	}
	if lost > 0 {
		parts = append(parts, lostCount.show(lost))
	}
	return strings.Join(parts, ", ")
}

// show rounds counts: to a tenth if small, and to a whole number otherwise.
func (m metric) show(value float64) string {
	if !strings.Contains(m.format, "%.4g") {
		return fmt.Sprintf(m.format, value)
	}
	if value < 10 {
		return fmt.Sprintf(m.format, math.Round(value*10)/10)
	}
	return fmt.Sprintf(strings.Replace(m.format, "%.4g", "%.0f", 1), value)
}
