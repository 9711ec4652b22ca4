package bulk

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/linkharbor/linkharbor"
	"github.com/linkharbor/linkharbor/internal/job"
)

// task is the user's function. It takes items by their index, so that the rest of the
// package need not know their type.
type task struct {
	// do runs an item once. In a job of Map it returns the item's value as JSON, if
	// keepValue asks for that.
	do func(ctx context.Context, item int, keepValue bool) (value []byte, err error)

	// restore takes the value of an item that an earlier run finished. It is nil in a job
	// of Run.
	restore func(item int, value []byte) error
}

func (t task) hasValues() bool {
	return t.restore != nil
}

// runner runs one job, from what its journal says to the end of its last worker.
type runner struct {
	settings
	task    task
	client  *linkharbor.Client
	ledger  *ledger
	journal *journal // nil for a job without one
}

// stopped is why a job ended before its items did.
type stopped struct {
	cause error
}

func (s stopped) Error() string {
	return "bulk: the job stopped: " + s.cause.Error()
}

func (s stopped) Unwrap() error {
	return s.cause
}

// resume enters into the ledger what earlier runs have done. It asks settle about each
// item that they left Unknown.
func (r *runner) resume(past *past, settle func(item int) Finding) {
	// A function that knows of steps has no other effects than those that the journal
	// announces. Any other may have done anything while it was under way.
	announcesEffects := past.hasSteps || r.task.hasValues()

	for item, isDone := range past.done {
		if isDone {
			r.ledger.skip(item)
		} else if h := past.histories[item]; h != nil {
			r.resumeItem(item, h, announcesEffects, settle)
		}
	}
}

// resumeItem enters an item that an earlier run began and did not finish.
func (r *runner) resumeItem(item int, h *history, announcesEffects bool, settle func(item int) Finding) {
	h.isFromJournal = true

	wasOnlyUnderWay := h.underWay && !announcesEffects && h.doubt.isZero()
	if wasOnlyUnderWay {
		h.doubt.Cause = causeCrash
	}

	err := h.whyUnknown(r.repeatable)
	if err == nil {
		r.ledger.keep(item, h)
		return
	}

	// The journal remembers an error in writing, and that stops the job at its first item.
	switch settle(item) {
	case Landed:
		_ = r.journal.add(item, record{mark: markDone, value: r.valueOfSettled()})
		r.ledger.skip(item)
	case NotLanded:
		_ = r.journal.add(item, record{mark: markAgain})
		h.clearDoubts()
		r.ledger.keep(item, h)
	default:
		// An item that was cut off by a stop or a crash may well be good.
		h.isKnownBad = h.doubt.Cause == causeBadReply || h.doubt.Cause == causeNoAnswer

		r.ledger.keep(item, h)
		r.ledger.note(item, unknown, err)
		if wasOnlyUnderWay && !r.repeatable {
			r.ledger.holdUntilFirstStep(item)
		}
	}
}

// valueOfSettled returns what the journal keeps for an item that Settle declared Landed.
func (r *runner) valueOfSettled() []byte {
	if r.task.hasValues() {
		return []byte(noValue)
	}
	return nil
}

// run runs the workers until the items have ended, or the job stops.
func (r *runner) run(ctx context.Context) error {
	stoppable, stop := context.WithCancelCause(ctx)
	graceful, release := linkharbor.Graceful(stoppable, r.grace)

	// If the progress function panics, the workers must end before the journal is closed.
	workers := newCrew(&r.settings)
	defer workers.wait()
	defer stop(nil)
	defer release()

	shared := &shared{
		settings:       r.settings,
		ledger:         r.ledger,
		journal:        r.journal,
		stall:          new(stall),
		crew:           workers,
		stop:           stop,
		lookupsWaiting: new(atomic.Int64),
		enclosing:      job.ItemOf(ctx),
	}

	var meter *meter
	if r.progress != nil {
		shared.pulse = new(pulse)
		meter = newMeter(r.client, shared)
	}

	w := &worker{shared: shared, do: r.task.do}
	workers.work = func(isRelief bool) { w.work(graceful, isRelief) }
	workers.begin(r.ledger.size())

	wait := func() {
		workers.wait()
		if r.journal == nil && !r.repeatable {
			r.ledger.loseSteps()
		}
	}
	if r.progress != nil {
		meter.report(wait, r.progress)
	} else {
		wait()
	}

	if graceful.Err() != nil {
		return stopped{cause: causeOfStop(ctx, stoppable, graceful)}
	}
	if cause := r.ledger.whyClosed(); cause != nil {
		return stopped{cause: cause}
	}
	return nil
}

// causeOfStop says why graceful has ended. It derives from stoppable, and that from ctx.
func causeOfStop(ctx, stoppable, graceful context.Context) error {
	cause := context.Cause(stoppable)

	// The three share a deadline, and graceful has seen it first.
	if cause == nil {
		return graceful.Err()
	}

	// A cause of the caller's own, such as a signal, should still match context.Canceled.
	if ctx.Err() != nil && !errors.Is(cause, ctx.Err()) {
		return fmt.Errorf("%w (%w)", cause, ctx.Err())
	}
	return cause
}
