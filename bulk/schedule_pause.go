package bulk

import (
	"context"
	"fmt"
	"time"

	"github.com/linkharbor/linkharbor/internal/job"
	"github.com/linkharbor/linkharbor/internal/patience"
)

// This file decides for how long a whole job waits, while nothing gets through.

const (
	// queuePause is how long an item waits after its own deadline ran out in the queue.
	queuePause = time.Second

	// A job waits a fifth of its longest pause for items that keep failing, when it has no other
	// item with which to try their route. Time alone then tells a route that is down from bad items.
	suspectWaitDivisor = 5
)

// WaitLimit implements patience.Job. The job's calls ask it, and so does the job for its own pauses.
// Asking starts the clock of a stall, unless that is running.
func (s *shared) WaitLimit(w patience.Wait, heldSince time.Time) time.Time {
	stalledSince := s.stall.noteHeldUp(heldSince)

	// The next items in the list are tried too, so this holds even for a job that keeps their order.
	canTryOthers := s.workers > 1 && s.ledger.hasMore()

	// Bad rows are few. If more items are stuck at once than have been done, it is the route.
	counts := s.ledger.tally()
	isRouteToBlame := s.workers > 1 && counts[notStarted] > counts[done]

	if w == patience.Suspect && !canTryOthers && !isRouteToBlame {
		return stalledSince.Add(s.longestPause / suspectWaitDivisor)
	}
	return stalledSince.Add(s.longestPause)
}

// giveUpOnSuspect fails an item that may be a bad one, if the job has waited long enough for it. To
// stop the job instead would stop each resume at the same item.
func (s *shared) giveUpOnSuspect(v verdict) verdict {
	if !v.isSuspect {
		return v
	}

	now := time.Now()
	nextStart := now.Add(job.PauseUntil(v.retryAt))
	if nextStart.After(s.WaitLimit(patience.Suspect, now)) {
		return verdict{standing: failed, serviceFailed: true, isSuspect: true}
	}
	return v
}

// applyToJob pauses or stops the whole job, or ends its stall, as an item's outcome demands.
func (s *shared) applyToJob(ctx context.Context, out outcome) {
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
		if now.After(s.WaitLimit(patience.Outage, now)) {
			s.stop(fmt.Errorf("no item has got through for longer than %v: %w", s.longestPause, out.err))
		}

	case out.standing == done || out.standing == failed:
		s.stall.clear()
	}
}

// stopUnlessItMayWait stops the job if its patience does not last until then. err is why it would wait.
func (s *shared) stopUnlessItMayWait(ctx context.Context, until time.Time, err error) {
	deadline, _ := ctx.Deadline()
	ofJob := patience.Patience{Limits: patience.Limits{Deadline: deadline, Job: s}}

	switch {
	case !ofJob.Allows(patience.Brief, until):
		s.stop(fmt.Errorf("the pause would outlast the deadline: %w", err))
	case !ofJob.Allows(patience.Outage, until):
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
