package bulk

import (
	"context"
	"sync/atomic"

	"github.com/linkharbor/linkharbor/internal/job"
)

// shared is what all items of a running job have in common.
type shared struct {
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
func (s *shared) record(item int, r record) error {
	return s.stopOnError(s.journal.add(item, r))
}

// announce is like record, but returns only when the record is on disk.
func (s *shared) announce(item int, r record) error {
	err := s.record(item, r)
	if err != nil {
		return err
	}
	return s.stopOnError(s.journal.flush())
}

func (s *shared) stopOnError(err error) error {
	if err != nil {
		s.stop(err)
	}
	return err
}
