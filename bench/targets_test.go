package bench

import (
	"cmp"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestTargets(t *testing.T) {
	for _, s := range slices.Concat(scenarios(), shortJobs(), slowReplies(), outages(), faultsInAJob(), overloads(), badRows()) {
		t.Run(s.name, func(t *testing.T) {
			t.Parallel()
			s.runs = cmp.Or(s.moreRuns, s.runs)
			checkTargets(t, s)
		})
	}
}

func checkTargets(t *testing.T, s scenario) {
	values, lost := measure(t, s, sdk(s.options...))
	t.Log(describe(s.targets, values, lost))

	for i, target := range s.targets {
		assert.True(t, target.met(values[i]), "%s misses the target of %s", target.show(values[i]), target.show(target.bound))
	}

	// The calls that an outage costs have a target of their own.
	if s.outage == nil {
		assert.Zero(t, lost, "calls lost")
	}
}
