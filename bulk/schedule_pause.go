package bulk

import (
	"context"
	"fmt"
	"time"

	"github.com/linkharbor/linkharbor/internal/job"
	"github.com/linkharbor/linkharbor/internal/waitlimit"
)

// This file decides for how long a whole job waits, while nothing gets through.

// queuePause is how long an item waits to start again, after its own deadline ran out while its call was
// queued in the client.
const queuePause = time.Second

// WaitLimit implements waitlimit.Job. Whoever asks has been held up since heldSince, so this also marks the
// job as stalled, unless it is already. The limit is the start of that stall plus the longest pause.
func (j *runningJob) WaitLimit(heldSince time.Time) time.Time {
	return j.stall.noteHeldUp(heldSince).Add(j.longestPause)
}

// applyToJob applies the result of an item's start to the whole job. It may pause the job, stop it, or note
// that it is getting through again.
func (j *runningJob) applyToJob(ctx context.Context, result startResult, h *history) {
	v := result.verdict
	now := time.Now()

	switch {
	case v.wait == waitWithJob:
		until := now.Add(job.PauseUntil(v.retryAt))
		j.stall.pauseUntil(until, v.waitCause, result.err)
		j.stopUnlessItMayWait(ctx, until, result.err)

	case v.wait == waitAlone:
		j.stopUnlessItMayWait(ctx, now.Add(queuePause), result.err)

	case v.serviceFailed:
		// An item that an earlier run began does not count, or each resumed run would stop at the same items.
		if h.isFromJournal {
			return
		}

		stalledSince := j.stall.noteHeldUp(now)
		if now.Sub(stalledSince) > j.longestPause {
			j.stop(fmt.Errorf("no item has got through for longer than %v: %w", j.longestPause, result.err))
		}

	case result.status == done || result.status == failed:
		j.stall.clear()
	}
}

// stopUnlessItMayWait stops the job if waiting until the given time would outlast its deadline or its longest
// pause. err is why it would wait.
func (j *runningJob) stopUnlessItMayWait(ctx context.Context, until time.Time, err error) {
	deadline, _ := ctx.Deadline()
	ofJob := waitlimit.Policy{Config: waitlimit.Config{Deadline: deadline, Job: j}}

	switch {
	case !ofJob.Allows(waitlimit.Brief, until):
		j.stop(fmt.Errorf("the pause would outlast the deadline: %w", err))
	case !ofJob.Allows(waitlimit.Outage, until):
		j.stop(fmt.Errorf("the pause would be longer than %v: %w", j.longestPause, err))
	}
}

// sitOutPause waits while the job is paused. It reports false if the job has stopped.
func (j *runningJob) sitOutPause(ctx context.Context) bool {
	for ctx.Err() == nil {
		left := j.stall.currentPause().left()
		if left == 0 {
			return true
		}

		sleepUntil(ctx, time.Now().Add(left))
	}
	return false
}
