package bulk

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"time"

	"github.com/linkharbor/linkharbor"
	"github.com/linkharbor/linkharbor/internal/job"
)

const (
	// maxRepeats is how often Repeatable lets an Unknown item start again in one run.
	maxRepeats = 2

	// maxStartsToLookUp is how often an item starts again because its own deadline left no
	// time for a Lookup.
	maxStartsToLookUp = 8

	// minPause keeps a RetryAt that lies in the past from making a tight loop.
	minPause = 100 * time.Millisecond

	// blindPause is the pause after an error that names no time.
	blindPause = 5 * time.Second

	// queuePause is how long an item waits after its own deadline ran out in the queue.
	queuePause = time.Second
)

// worker takes items from the ledger and runs each to its end. It has no state of its own,
// so all of a job's goroutines use the same one.
type worker struct {
	*shared
	do func(ctx context.Context, item int, keepValue bool) (value []byte, err error)
}

// outcome is how one start of an item's function ended.
type outcome struct {
	verdict  verdict  // what the function's error means by itself
	standing standing // where the item stands, given all that it has written
	err      error    // the function's error
}

func (w *worker) work(ctx context.Context) {
	for ctx.Err() == nil {
		item, h, found := w.ledger.next(w.repeatable)
		if !found {
			return
		}

		w.finish(ctx, item, h)
	}
}

// finish starts an item as often as it takes to end it, unless it is put off or the job stops.
func (w *worker) finish(ctx context.Context, item int, h *history) {
	wasUnknown := h.isInDoubt()
	repeats := 0
	startsToLookUp := 0

	for w.sitOutPause(ctx) {
		err := w.record(item, record{mark: markBegun})
		if err != nil {
			break
		}

		out := w.start(ctx, item, h)
		w.applyToJob(ctx, out)

		lookUpAt, awaitsLookup := h.nextLookup()
		mayStartAgain := out.standing != done && (w.repeatable || h.isSafeToStart())

		switch {
		case mayStartAgain && out.verdict.wait == waitWithJob:
			// If it is this item that makes the service fail, it must not keep a worker.
			if w.workers > 1 && out.verdict.mayBreakService {
				w.ledger.putOff(item, h)
				return
			}

		case mayStartAgain && out.verdict.wait == waitAlone:
			sleepUntil(ctx, time.Now().Add(queuePause))

		case mayStartAgain && awaitsLookup && startsToLookUp < maxStartsToLookUp:
			startsToLookUp++
			sleepUntil(ctx, lookUpAt)

		case w.repeatable && isWorthRepeating(out) && repeats < maxRepeats:
			repeats++

		case out.standing == notStarted:
			w.ledger.keep(item, h)
			return

		default:
			w.countFailures(item, out, wasUnknown)
			return
		}
	}

	w.ledger.keep(item, h)
}

// isWorthRepeating reports whether a new start may clear up an Unknown item. It cannot if
// the write is known to have succeeded, and only its result was of no use.
func isWorthRepeating(out outcome) bool {
	resultWasUseless := errors.Is(out.err, linkharbor.ErrDecode) || errors.Is(out.err, errNotKept)
	return errors.Is(out.err, linkharbor.ErrOutcomeUnknown) && !resultWasUseless
}

// start calls the item's function once, and records how that ended.
func (w *worker) start(ctx context.Context, item int, h *history) (out outcome) {
	root := newItemScope(w.shared, item, h)

	// These stay as they are if the function calls runtime.Goexit.
	var value []byte
	err := errPanicked

	defer func() {
		panicValue := recover()
		if panicValue != nil {
			err = fmt.Errorf("%w: panic: %v\n%s", errPanicked, panicValue, debug.Stack())
		}

		out.err = err
		out.verdict = judge(err, ctx.Err() != nil)
		if out.verdict.stop {
			w.stop(err)
		}

		writes := root.end()
		if err == nil {
			out.standing = done
			w.ledger.note(item, done, nil)
			_ = w.record(item, record{mark: markDone, value: value})
			return
		}

		h.addFailedStart(writes, err)
		out.standing = w.noteUnfinished(item, h, out)
	}()

	value, err = w.do(job.WithItem(ctx, root), item, w.journal != nil)
	return out
}

// noteUnfinished tells the ledger and the journal of an item whose function has failed. It
// returns where the item stands.
func (w *worker) noteUnfinished(item int, h *history, out outcome) standing {
	if h.doubt.isZero() && !h.isInDoubt() {
		_ = w.record(item, record{mark: markAgain})
	} else {
		_ = w.record(item, record{mark: markEnded, doubt: h.doubt})
	}

	// An item that fails after some of its writes is Failed for now, so that its own error is
	// what the user sees. It is the next run that must not start it.
	failedOutright := out.verdict.standing == failed && !h.isInDoubt()
	why := h.whyUnknown(w.repeatable)
	if why == nil || failedOutright {
		w.ledger.note(item, out.verdict.standing, out.err)
		return out.verdict.standing
	}

	w.ledger.note(item, unknown, withLastError(why, out.err))
	return unknown
}

// applyToJob pauses or stops the whole job, or ends its stall, as an item's outcome demands.
func (w *worker) applyToJob(ctx context.Context, out outcome) {
	v := out.verdict

	switch {
	case v.isSetUpWrongly && w.stall.age() >= job.SetupPatience:
		w.stop(out.err)

	case v.wait == waitWithJob:
		until := endOfPause(v.retryAt)
		w.stall.pauseUntil(until, v.waitCause, out.err)
		w.stopIfTooLate(ctx, until, out.err)

	case v.wait == waitAlone:
		w.stopIfTooLate(ctx, time.Now().Add(queuePause), out.err)

	case v.serviceFailed:
		now := time.Now()
		if now.After(w.stall.limit(now)) {
			w.stop(fmt.Errorf("no item has got through for longer than %v: %w", w.longestPause, out.err))
		}

	case out.standing == done || out.standing == failed:
		w.stall.clear()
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
func (w *worker) stopIfTooLate(ctx context.Context, until time.Time, err error) {
	deadline, hasDeadline := ctx.Deadline()
	if hasDeadline && !until.Before(deadline) {
		w.stop(fmt.Errorf("the pause would outlast the deadline: %w", err))
		return
	}

	if until.After(w.stall.limit(time.Now())) {
		w.stop(fmt.Errorf("the pause would be longer than %v: %w", w.longestPause, err))
	}
}

// countFailures stops the job if an item that has ended is one failure in a row too many.
func (w *worker) countFailures(item int, out outcome, wasUnknown bool) {
	// Neither an outage nor an earlier run's doubt says that the items are wrong.
	isOthersFault := out.verdict.serviceFailed || out.verdict.wait != noWait || wasUnknown
	counts := out.standing == failed || (out.standing == unknown && !isOthersFault)
	if w.maxFailures == 0 || !counts {
		return
	}

	inARow := w.ledger.addFailure(item)
	if inARow >= w.maxFailures {
		w.stop(fmt.Errorf("%d items in a row have failed; the last: %w", inARow, out.err))
	}
}

// sitOutPause waits while the job is paused. It reports false if the job has stopped.
func (w *worker) sitOutPause(ctx context.Context) bool {
	for ctx.Err() == nil {
		left := w.stall.currentPause().left()
		if left == 0 {
			return true
		}

		sleepUntil(ctx, time.Now().Add(left))
	}
	return false
}
