package bench

import (
	"cmp"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestTargets(t *testing.T) {
	for _, s := range slices.Concat(scenarios(), shortJobs(), slowReplies(), outages(), faultsInAJob()) {
		t.Run(s.name, func(t *testing.T) {
			t.Parallel()
			s.runs = cmp.Or(s.moreRuns, s.runs)
			values, lost := measure(t, s, sdk(s.options...))
			for i, target := range s.targets {
				assert.True(t, target.met(values[i]), "%s misses the target of %s", target.show(values[i]), target.show(target.bound))
			}
			if s.method == "" { // a write that meets an outage has its own target
				assert.Zero(t, lost, "calls lost")
			}
		})
	}
}
