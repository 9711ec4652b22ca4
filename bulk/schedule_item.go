package bulk

// This file holds what a client call and the scheduler tell each other about a running item.

import (
	"sync/atomic"

	"github.com/linkharbor/linkharbor/internal/job"
)

// assignment is an item that has been handed to a worker, for as long as it runs.
type assignment struct {
	item    int
	history *history

	// sequence numbers the items from 1, in the order in which they were handed out.
	sequence int

	// failedInThisRun says that a request of the item has got a 5xx or no reply in this run.
	failedInThisRun atomic.Bool

	deadlines job.Deadlines
}

// mayBeBad reports whether the item may be a bad row: it is not done, and it has got a 5xx or no reply, or
// the service does not allow it.
func (a *assignment) mayBeBad(last startResult) bool {
	return last.status != done && (a.failedInThisRun.Load() || last.verdict.isForbidden)
}

// GotThrough implements job.Item.
func (s *scope) GotThrough() {
	s.stall.clear()

	if s.enclosing != nil {
		s.enclosing.GotThrough()
	}
}

// NoteFailure implements job.Item.
func (s *scope) NoteFailure() {
	s.failedInThisRun.Store(true)
}

// HasFailed implements job.Item.
func (s *scope) HasFailed() bool {
	return s.failedInThisRun.Load() || s.history.failedInEarlierRun
}

// Deadlines implements job.Item.
func (s *scope) Deadlines() *job.Deadlines {
	return &s.deadlines
}
