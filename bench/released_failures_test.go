package bench

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

// margin is how much worse than a release's a figure may be: by a share of that, and by
// some slack beyond. The figures come from one seed, so they are noisy.
type margin struct {
	metric
	share, slack float64
}

// check fails the test if today's figure is worse than the release's by more than m.
func (m margin) check(t *testing.T, w workload, now, then result, commit string) {
	t.Helper()
	today := m.of(w, now, nil)
	released := m.of(w, then, nil)

	worseBy := today - released
	if m.moreIsBetter {
		worseBy = released - today
	}

	allowed := m.share*released + m.slack
	assert.LessOrEqual(t, worseBy, allowed, "%s, where %s has %s", m.show(today), commit, m.show(released))
}

// runAndLog runs a scenario with one seed, and logs the figures of its targets.
func runAndLog(t *testing.T, s scenario, c contender) result {
	t.Helper()
	r := simulate(t, s.workload, c, *firstSeed)

	var values []float64
	for _, target := range s.targets {
		values = append(values, target.of(s.workload, r, nil))
	}
	t.Logf("%s: %s", c.name, describe(s.targets, values, 0))
	return r
}

func TestReleasedDoNoBetterInOverload(t *testing.T) {
	needReleases(t)
	margins := []margin{{writesDone, 0.1, 0}, {writesUnknown, 0.1, 5}, {throttledCount, 0.1, 10}}

	for _, s := range overloads() {
		t.Run(s.name, func(t *testing.T) {
			t.Parallel()
			now := runAndLog(t, s, sdk())

			for _, earlier := range releases {
				then := runAndLog(t, s, earlier.alone())
				for _, m := range margins {
					m.check(t, s.workload, now, then, earlier.commit)
				}
			}
		})
	}
}

func TestReleasedDoNoBetterWithBadRows(t *testing.T) {
	needReleases(t)
	assert.NotEmpty(t, releasedJobClients)

	for _, s := range badRows() {
		t.Run(s.name, func(t *testing.T) {
			t.Parallel()
			now := runAndLog(t, s, sdk())

			for _, earlier := range releases {
				c := earlier.alone()
				if c.jobClient == nil {
					continue
				}

				then := runAndLog(t, s, c)
				for _, m := range badRowsMargins(s.workload, then) {
					m.check(t, s.workload, now, then, earlier.commit)
				}
			}
		})
	}
}

// badRowsMargins compares times only with a release that did the whole job, since giving
// up is always quicker.
func badRowsMargins(w workload, then result) []margin {
	margins := []margin{{goodRowsNotDone, 0, 0}, {throttledCount, 0, 0}, {writesRepeated, 0, 0}}

	didWholeJob := goodRowsNotDone.of(w, then, nil) == 0 && rowsUnstarted.of(w, then, nil) == 0
	if didWholeJob {
		margins = append(margins, margin{lastGoodRowDone, 0.5, 1}, margin{jobEnded, 0.5, 1})
	}
	return margins
}
