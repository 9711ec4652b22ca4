package bulk

import (
	"context"
	"sync/atomic"

	"github.com/linkharbor/linkharbor/internal/job"
)

// runningJob is what the workers and items of a job share while it runs.
type runningJob struct {
	settings
	states   *jobState
	journal  *journal // nil for a job without one
	stall    *stall
	failures *failureCounts
	stop     context.CancelCauseFunc

	// counter is nil unless the job reports its progress.
	counter *progressCounter

	// lookupsWaiting counts the steps that are waiting before they can trust their Lookup.
	lookupsWaiting *atomic.Int64

	// enclosing is the item of another job that this job runs in, or nil.
	enclosing job.Item
}

// record adds a record to the journal. If that fails, it stops the job.
func (j *runningJob) record(item int, r record) error {
	return j.stopOnError(j.journal.add(item, r))
}

// recordAndFlush is like record, but returns only when the record is on disk.
func (j *runningJob) recordAndFlush(item int, r record) error {
	err := j.record(item, r)
	if err != nil {
		return err
	}
	return j.stopOnError(j.journal.flush())
}

func (j *runningJob) stopOnError(err error) error {
	if err != nil {
		j.stop(err)
	}
	return err
}
