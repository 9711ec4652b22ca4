package bench

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

var report = flag.Bool("report", false, "print the tables of README.md, and redraw its chart")

func TestReport(t *testing.T) {
	if !*report {
		t.Skip("it takes minutes; ask for it with -report")
	}
	for _, part := range []struct {
		name  string
		table func(*testing.T) string
	}{
		{"workloads", func(t *testing.T) string { return scenarioTable(t, scenarios(), peers()) }},
		{"short", func(t *testing.T) string { return scenarioTable(t, shortJobs(), peers()) }},
		{"slow", func(t *testing.T) string { return scenarioTable(t, slowReplies(), peers()) }},
		{"overload", func(t *testing.T) string { return scenarioTable(t, overloads(), peers()) }},
		{"outages", func(t *testing.T) string {
			return scenarioTable(t, outages(), []contender{peers()[0], behindBreaker()})
		}},
		{"faults", func(t *testing.T) string {
			return scenarioTable(t, faultsInAJob(), []contender{peers()[0], behindBreaker()})
		}},
		{"badrows", func(t *testing.T) string {
			return scenarioTable(t, badRows(), []contender{peers()[0], behindBreaker()})
		}},
		{"sweep", func(t *testing.T) string { return sweepTable(sweep(t, 400)) }},
		{"fleet", fleetTable},
		{"steps", stepsTable},
	} {
		t.Run(part.name, func(t *testing.T) { fmt.Println(part.table(t)) })
	}
	t.Run("chart", func(t *testing.T) {
		require.NoError(t, os.WriteFile("../docs/pacing.svg", []byte(drawChart(t)), 0o600))
	})
}

func scenarioTable(t *testing.T, scenarios []scenario, peers []contender) string {
	var out strings.Builder
	out.WriteString("| Workload | Target | linkharbor |")
	for _, peer := range peers {
		fmt.Fprintf(&out, " %s |", peer.name)
	}
	out.WriteString("\n|" + strings.Repeat("---|", 3+len(peers)) + "\n")
	for _, s := range scenarios {
		var bounds []float64
		for _, target := range s.targets {
			bounds = append(bounds, target.bound)
		}
		fmt.Fprintf(&out, "| %s | %s |", s.name, describe(s.targets, bounds, 0))
		for _, c := range append([]contender{sdk(s.options...)}, peers...) {
			values, lost := measure(t, s, c)
			if s.outage != nil {
				lost = 0 // it is among the targets
			}
			fmt.Fprintf(&out, " %s |", describe(s.targets, values, lost))
		}
		out.WriteString("\n")
		if s.runs = s.moreRuns; s.runs > 0 {
			values, lost := measure(t, s, sdk(s.options...))
			fmt.Fprintf(&out, "| the same, %d jobs | | %s |%s\n", s.runs, describe(s.targets, values, lost), strings.Repeat(" |", len(peers)))
		}
	}
	return out.String()
}
