package bulk

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"time"

	"github.com/linkharbor/linkharbor"
	"github.com/linkharbor/linkharbor/internal/job"
	"github.com/linkharbor/linkharbor/internal/outcome"
)

const (
	// maxRepeats is how often Repeatable lets an Unknown item start again in one run.
	maxRepeats = 2

	// maxStartsToLookUp is how often an item starts again because its own deadline left no
	// time for a Lookup.
	maxStartsToLookUp = 8
)

// worker takes items from the job's state, and runs each to its end. It has no state of its own, so all of a
// job's goroutines use the same one.
type worker struct {
	*runningJob
	do func(ctx context.Context, item int, keepValue bool) (value []byte, err error)
}

// work runs items until there are none left, or the job stops.
func (w *worker) work(ctx context.Context) {
	fromAnywhere := false

	for ctx.Err() == nil {
		a := w.states.next(w.repeatable, fromAnywhere)
		if a == nil {
			return
		}

		last := w.finish(ctx, a)

		// The neighbours of a bad item are likely to be bad too. An item from elsewhere shows better whether
		// the endpoint works.
		fromAnywhere = a.mayBeBad(last) && w.workers > 1
	}
}

// nextAction is what becomes of an item after one of its starts.
type nextAction uint8

const (
	endItem    nextAction = iota // it keeps the status that it has
	leaveItem                    // it is left for another run, since the job is stopping
	afterPause                   // it starts again when the job's pause is over
	afterQueue                   // it starts again when the client's queue has moved on
	toLookUp                     // it starts again when its Lookup can be trusted
	repeatItem                   // it starts again at once, because of Repeatable
)

// restarts counts an item's new starts, of the kinds that are limited.
type restarts struct {
	toLookUp int
	repeats  int

	// setupFailedAt is when a start first found the client's set-up at fault.
	setupFailedAt time.Time
}

// finish starts an item as often as it takes to end it, unless the job stops. It returns how the
// last start ended.
func (w *worker) finish(ctx context.Context, a *assignment) (result startResult) {
	item, h := a.item, a.history
	wasUnknown := h.isInDoubt()
	began := time.Now()
	var used restarts

	for w.sitOutPause(ctx) {
		err := w.record(item, record{mark: markBegun})
		if err != nil {
			break
		}

		result = w.start(ctx, a)
		w.applyToJob(ctx, result, h)
		w.stopIfSetupStaysWrong(result, &used)

		switch w.nextActionAfter(result, h, used) {
		case endItem:
			if w.counter != nil {
				w.counter.noteEnd(began, result.err)
			}
			w.countEnd(a, result, wasUnknown)
			return result
		case leaveItem:
			w.states.keep(item, h)
			return result
		case afterPause:
			continue
		case afterQueue:
			sleepUntil(ctx, time.Now().Add(queuePause))
		case toLookUp:
			used.toLookUp++
			lookUpAt, _ := h.nextLookup()
			sleepUntil(ctx, lookUpAt)
		case repeatItem:
			used.repeats++
		}
	}

	w.states.keep(item, h)
	return result
}

// stopIfSetupStaysWrong stops the job once an item has found the client's set-up faulty for job.SetupWait. A
// call normally waits that long by itself. This covers an item whose own deadline is shorter, and which is
// started again and again instead.
func (w *worker) stopIfSetupStaysWrong(result startResult, used *restarts) {
	if callOutcome, _ := outcome.Of(result.err); callOutcome.Class != outcome.Misconfigured {
		return
	}

	used.setupFailedAt = cmp.Or(used.setupFailedAt, time.Now())
	if time.Since(used.setupFailedAt) >= job.SetupWait {
		w.stop(result.err)
	}
}

// nextActionAfter decides what follows a start with the given result. It changes nothing.
func (w *worker) nextActionAfter(result startResult, h *history, used restarts) nextAction {
	mayStartAgain := result.status != done && h.mayStartAgain(w.repeatable)
	pausesJob := result.verdict.wait == waitWithJob

	_, awaitsLookup := h.nextLookup()
	mayLookUp := awaitsLookup && used.toLookUp < maxStartsToLookUp
	mayRepeat := w.repeatable && isWorthRepeating(result) && used.repeats < maxRepeats

	switch {
	case mayStartAgain && pausesJob:
		return afterPause
	case mayStartAgain && result.verdict.wait == waitAlone:
		return afterQueue
	case mayStartAgain && mayLookUp:
		return toLookUp
	case mayStartAgain && mayRepeat:
		return repeatItem
	case result.status == notStarted:
		return leaveItem
	default:
		return endItem
	}
}

// isWorthRepeating reports whether a new start may clear up an Unknown item. It cannot if
// the write is known to have succeeded, and only its result was of no use.
func isWorthRepeating(result startResult) bool {
	resultWasUseless := errors.Is(result.err, linkharbor.ErrDecode) || errors.Is(result.err, errNotKept)
	return errors.Is(result.err, linkharbor.ErrOutcomeUnknown) && !resultWasUseless
}

// start calls the item's function once, and records how that ended.
func (w *worker) start(ctx context.Context, a *assignment) (result startResult) {
	item, h := a.item, a.history
	root := newItemScope(w.runningJob, a)

	// These keep their values if the function panics or calls runtime.Goexit.
	var value []byte
	err := errPanicked

	defer func() {
		panicValue := recover()
		if panicValue != nil {
			err = fmt.Errorf("%w: panic: %v\n%s", errPanicked, panicValue, debug.Stack())
		}

		result.err = err
		result.verdict = judge(err, ctx.Err() != nil)
		if result.verdict.stop {
			w.stop(err)
		}

		writes := root.end(err)
		if err == nil {
			result.status = done
			w.states.note(item, done, nil)
			_ = w.record(item, record{mark: markDone, value: value})
			return
		}

		h.addFailedStart(writes, err)
		result.status = w.noteUnfinished(item, h, result)
	}()

	value, err = w.do(job.WithItem(ctx, root), item, w.journal != nil)
	return result
}

// noteUnfinished updates the job's state and the journal for an item whose function has failed. It returns
// the item's status.
func (w *worker) noteUnfinished(item int, h *history, result startResult) itemStatus {
	leftNothingBehind := h.doubt.isZero() && !h.isInDoubt()
	if leftNothingBehind {
		_ = w.record(item, record{mark: markAgain})
	} else {
		_ = w.record(item, record{mark: markEnded, doubt: h.doubt})
	}

	// An item that fails outright after some of its writes have landed is Failed in this run, so that the
	// user sees its own error. The journal has those writes, so the next run does not repeat them.
	failedOutright := result.verdict.impliedStatus == failed && !h.isInDoubt()
	why := h.whyUnknown(w.repeatable)
	if why == nil || failedOutright {
		w.states.note(item, result.verdict.impliedStatus, result.err)
		return result.verdict.impliedStatus
	}

	w.states.note(item, unknown, withLastError(why, result.err))
	return unknown
}
