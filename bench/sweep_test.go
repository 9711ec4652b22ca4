package bench

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

// randomWorkload is the same for a seed on every run. A third have one client,
// and half of those an outsider that wants up to half the limit.
func randomWorkload(seed uint64) workload {
	r := rand.New(rand.NewPCG(seed, 3))
	between := func(low, high float64) float64 { return low * math.Pow(high/low, r.Float64()) }
	w := workload{
		limit:     int(between(10, 6001)),
		clients:   int(between(2, 31)),
		workers:   int(between(1, 65)),
		start:     time.Duration(r.Int64N(int64(time.Minute))),
		roundTrip: time.Duration(between(10, 500)) * time.Millisecond,
		skew:      time.Duration(r.Int64N(int64(2*time.Minute))) - time.Minute,
	}
	if seed%3 == 0 {
		w.clients = 1
	}
	w.calls = int(between(0.2, 5) * float64(w.limit))
	w.name = fmt.Sprintf("limit %d, %d calls, %d×%d workers, second %.0f, %v trip", w.limit, w.calls, w.clients, w.workers, w.start.Seconds(), w.roundTrip)
	if seed%6 == 0 {
		w.outsiderPerMinute = between(0.05, 0.5) * float64(w.limit)
		w.name += fmt.Sprintf(", outsider %.0f/min", w.outsiderPerMinute)
	}
	return w
}

type sweepRun struct {
	workload
	result
	late time.Duration // behind the oracle
}

const (
	alone   = "one client"
	beside  = "one client and an outsider"
	roomy   = "several, 10 or more a minute each"
	crowded = "several, under 10 a minute each"
)

func sweep(t *testing.T, runs uint64) map[string][]sweepRun {
	t.Helper()
	groups := map[string][]sweepRun{}
	for seed := range runs {
		w := randomWorkload(seed)
		r := simulate(t, w, sdk(), seed)
		r.replies, r.done = nil, nil
		group := crowded
		switch {
		case w.outsiderPerMinute > 0:
			group = beside
		case w.clients == 1:
			group = alone
		case w.limit >= 10*w.clients:
			group = roomy
		}
		groups[group] = append(groups[group], sweepRun{w, r, r.elapsed - simulate(t, w, oracle(), seed).elapsed})
	}
	return groups
}

func TestSweep(t *testing.T) {
	t.Parallel()
	groups := sweep(t, 30)
	assert.NotEmpty(t, groups[alone])
	for _, run := range groups[alone] {
		assert.Zero(t, run.throttled, run.name)
	}
	for _, run := range slices.Concat(groups[alone], groups[beside], groups[roomy]) {
		assert.Zero(t, run.lost, run.name)
	}
}

func sweepTable(groups map[string][]sweepRun) string {
	const refusedFigure = "% of the outsider refused"
	var out strings.Builder
	out.WriteString("| Runs | Figure | Median | 95th | Worst | The worst run |\n|---|---|---|---|---|---|\n")
	for _, group := range []string{alone, beside, roomy, crowded} {
		runs, label := groups[group], fmt.Sprintf("%s (%d)", group, len(groups[group]))
		for _, figure := range []struct {
			name string
			of   func(sweepRun) float64
		}{
			{"seconds behind the oracle", func(r sweepRun) float64 { return r.late.Seconds() }},
			{"429s", func(r sweepRun) float64 { return float64(r.throttled) }},
			{"calls lost", func(r sweepRun) float64 { return float64(r.lost) }},
			{refusedFigure, func(r sweepRun) float64 { return 100 * float64(r.outsiderRefused) / float64(max(r.outsiderTries, 1)) }},
		} {
			if figure.name == refusedFigure && group != beside {
				continue
			}
			slices.SortFunc(runs, func(a, b sweepRun) int { return cmp.Compare(figure.of(a), figure.of(b)) })
			worst := runs[len(runs)-1]
			if figure.of(worst) == 0 {
				worst.name = ""
			}
			fmt.Fprintf(&out, "| %s | %s | %.0f | %.0f | %.0f | %s |\n", label, figure.name,
				figure.of(runs[len(runs)/2]), figure.of(runs[len(runs)*95/100]), figure.of(worst), worst.name)
			label = ""
		}
	}
	return out.String()
}
