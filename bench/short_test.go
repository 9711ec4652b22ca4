package bench

import (
	"math/rand/v2"
	"time"
)

// shortJobs are kinds of job that last one to three minutes, each drawn 30 times.
func shortJobs() []scenario {
	type span struct{ low, high int }
	kind := func(name string, calls, clients, outsider span, bounds ...float64) scenario {
		s := scenario{workload: workload{name: name}, runs: 30, draw: func(r *rand.Rand) workload {
			in := func(s span) int { return s.low + r.IntN(s.high-s.low+1) }
			return job(name, in(calls), in(clients), in(span{4, 16})).with(func(w *workload) {
				w.start, w.outsiderPerMinute = time.Duration(r.Int64N(int64(time.Minute))), float64(in(outsider))
			})
		}}
		for i, bound := range bounds {
			s.targets = append(s.targets, target{[]metric{secondsBehind, throttledMean, outsiderRefused}[i], bound})
		}
		return s
	}
	usual, one, none := span{600, 1800}, span{1, 1}, span{}
	return []scenario{
		kind("alone, 300-600 calls", span{300, 600}, one, none, 2, 0).rare(),
		kind("alone", usual, one, none, 1.5, 0),
		kind("an outsider at 5-40 a minute", usual, one, span{5, 40}, 8, 0.1, 1).rare(),
		kind("an outsider at 100-300 a minute", usual, one, span{100, 300}, 15, 0.2, 3),
		kind("2-10 clients", usual, span{2, 10}, none, 18, 0.2),
		kind("2-10 clients, an outsider at 20-200", usual, span{2, 10}, span{20, 200}, 19, 0.3, 2),
		kind("20-40 clients", usual, span{20, 40}, none, 20, 1),
	}
}

var throttledMean = plain("%.2f 429s", func(_ workload, r result) float64 { return float64(r.throttled) })

// rare marks a kind whose mean is made by a few jobs in a hundred, so that 30 give it only roughly.
func (s scenario) rare() scenario {
	s.moreRuns = 200
	return s
}
