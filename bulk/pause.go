package bulk

import (
	"context"
	"fmt"
	"time"

	"github.com/linkharbor/linkharbor/internal/job"
)

// This file decides, from how its items end, when a whole job pauses or stops.

const (
	// minPause keeps a RetryAt that lies in the past from making a tight loop.
	minPause = 100 * time.Millisecond

	// blindPause is the pause after an error that names no time.
	blindPause = 5 * time.Second

	// queuePause is how long an item waits after its own deadline ran out in the queue.
	queuePause = time.Second
)

// applyToJob pauses or stops the whole job, or ends its stall, as an item's outcome demands.
func (s *shared) applyToJob(ctx context.Context, out outcome) {
	v := out.verdict

	switch {
	case v.isSetUpWrongly && s.stall.age() >= job.SetupPatience:
		s.stop(out.err)

	case v.wait == waitWithJob:
		until := endOfPause(v.retryAt)
		s.stall.pauseUntil(until, v.waitCause, out.err)
		s.stopIfTooLate(ctx, until, out.err)

	case v.wait == waitAlone:
		s.stopIfTooLate(ctx, time.Now().Add(queuePause), out.err)

	case v.serviceFailed:
		now := time.Now()
		if now.After(s.stall.noteHeldUp(now)) {
			s.stop(fmt.Errorf("no item has got through for longer than %v: %w", s.longestPause, out.err))
		}

	case out.standing == done || out.standing == failed:
		s.stall.clear()
	}
}

// endOfPause returns when to go on after an error that says to come back at retryAt, which
// may be zero.
func endOfPause(retryAt time.Time) time.Time {
	now := time.Now()
	if retryAt.IsZero() {
		return now.Add(blindPause)
	}
	return now.Add(max(retryAt.Sub(now), minPause))
}

// stopIfTooLate stops the job if it may not wait until then. err is why it would wait.
func (s *shared) stopIfTooLate(ctx context.Context, until time.Time, err error) {
	deadline, hasDeadline := ctx.Deadline()
	if hasDeadline && !until.Before(deadline) {
		s.stop(fmt.Errorf("the pause would outlast the deadline: %w", err))
		return
	}

	if until.After(s.stall.noteHeldUp(time.Now())) {
		s.stop(fmt.Errorf("the pause would be longer than %v: %w", s.longestPause, err))
	}
}

// countFailures stops the job if an item that has ended is one failure in a row too many.
func (s *shared) countFailures(item int, out outcome, wasUnknown bool) {
	// Neither an outage nor an earlier run's doubt says that the items are wrong.
	isOthersFault := out.verdict.serviceFailed || out.verdict.wait != noWait || wasUnknown
	counts := out.standing == failed || (out.standing == unknown && !isOthersFault)
	if s.maxFailures == 0 || !counts {
		return
	}

	inARow := s.ledger.blame(item)
	if inARow >= s.maxFailures {
		// To cut off the items that are under way would leave good ones partly written.
		s.ledger.close(fmt.Errorf("%d items in a row have failed; the last: %w", s.maxFailures, out.err))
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
