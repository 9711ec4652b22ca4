package bulk

import (
	"context"
	"fmt"
	"time"

	"github.com/linkharbor/linkharbor/internal/job"
	"github.com/linkharbor/linkharbor/internal/waitlimit"
)

// This file decides for how long a whole job waits, while nothing gets through.

// queuePause is how long an item waits after its own deadline ran out in the queue.
const queuePause = time.Second

// WaitLimit implements patience.Job. The job's calls ask it, and so does the job for its own pauses.
// Asking starts the clock of a stall, unless that is running.
func (s *shared) WaitLimit(heldSince time.Time) time.Time {
	return s.stall.noteHeldUp(heldSince).Add(s.longestPause)
}

// applyToJob pauses or stops the whole job, or ends its stall, as an item's outcome demands.
func (s *shared) applyToJob(ctx context.Context, out startResult, h *history) {
	v := out.verdict
	now := time.Now()

	switch {
	case v.wait == waitWithJob:
		until := now.Add(job.PauseUntil(v.retryAt))
		s.stall.pauseUntil(until, v.waitCause, out.err)
		s.stopUnlessItMayWait(ctx, until, out.err)

	case v.wait == waitAlone:
		s.stopUnlessItMayWait(ctx, now.Add(queuePause), out.err)

	case v.serviceFailed:
		// If the items that failed before counted again, each resume would stop at them.
		if !h.isFromJournal && now.After(s.WaitLimit(now)) {
			s.stop(fmt.Errorf("no item has got through for longer than %v: %w", s.longestPause, out.err))
		}

	case out.status == done || out.status == failed:
		s.stall.clear()
	}
}

// stopUnlessItMayWait stops the job if its patience does not last until then. err is why it would wait.
func (s *shared) stopUnlessItMayWait(ctx context.Context, until time.Time, err error) {
	deadline, _ := ctx.Deadline()
	ofJob := waitlimit.Policy{Config: waitlimit.Config{Deadline: deadline, Job: s}}

	switch {
	case !ofJob.Allows(waitlimit.Brief, until):
		s.stop(fmt.Errorf("the pause would outlast the deadline: %w", err))
	case !ofJob.Allows(waitlimit.Outage, until):
		s.stop(fmt.Errorf("the pause would be longer than %v: %w", s.longestPause, err))
	}
}

// sitOutPause waits while the job is paused. It reports false if the job has stopped.
func (s *shared) sitOutPause(ctx context.Context) bool {
	for ctx.Err() == nil {
		left := s.stall.currentPause().left()
		if left == 0 {
			return true
		}

		sleepUntil(ctx, time.Now().Add(left))
	}
	return false
}
