package bulk

// This file turns what a journal says into the state in which a job begins.

import (
	"context"
	"fmt"

	"github.com/linkharbor/linkharbor/internal/job"
)

// settler asks the user about the items that earlier runs left Unknown.
type settler struct {
	find func(item int) Finding

	// landedValue returns what the journal keeps for an item that find has declared Landed.
	landedValue func(item int) []byte
}

// newSettler returns the settler of a job. find is nil if the job has no Settle.
func newSettler[T any](ctx context.Context, items []T, find func(context.Context, T) Finding, hasValues bool) settler {
	rowOf := rowsOf(items)

	return settler{
		find: func(item int) Finding {
			if find == nil || ctx.Err() != nil {
				return StillUnknown
			}
			return find(job.WithLookup(ctx), items[item])
		},

		landedValue: func(item int) []byte {
			switch {
			case !hasValues:
				return nil
			case rowOf != nil:
				return rowOf(item).LandedValue()
			default:
				return []byte(noValue)
			}
		},
	}
}

// resume enters into the ledger what earlier runs have done.
func (r *runner) resume(past *past, settle settler) {
	for item := range past.entries {
		e := &past.entries[item]

		if e.isDone {
			r.ledger.skip(item)
		} else if e.history != nil {
			r.resumeItem(item, e.history, past, settle)
		}
	}
}

// resumeItem enters an item that an earlier run began and did not finish.
func (r *runner) resumeItem(item int, h *history, past *past, settle settler) {
	h.isFromJournal = true
	h.dropHarmlessDoubts()

	// A function that knows of steps has no other effects than those that the journal
	// announces. Any other may have done anything while it was under way.
	announcesEffects := past.hasSteps || r.task.hasValues()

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
	switch settle.find(item) {
	case Landed:
		r.acceptLanded(item, h, past, settle)
	case NotLanded:
		r.acceptNotLanded(item, h)
	default:
		r.ledger.keep(item, h)
		r.ledger.note(item, unknown, err)
		if wasOnlyUnderWay && !r.repeatable {
			r.ledger.holdUntilFirstStep(item)
		}
	}
}

// acceptLanded counts an item as done, unless it may have steps left.
func (r *runner) acceptLanded(item int, h *history, past *past, settle settler) {
	mayHaveStepsLeft := len(h.steps) > 0 || past.hasStepAfterWrite
	if !mayHaveStepsLeft {
		_ = r.journal.add(item, record{mark: markDone, value: settle.landedValue(item)})
		r.ledger.skip(item)
		return
	}

	// Only the item's function knows what is left, so it has to run again.
	for _, name := range h.stepsInDoubt() {
		h.steps[name].doubt = doubt{Cause: causeSettled, Landed: 1}
		_ = r.journal.add(item, record{mark: markStepEnded, step: name, doubt: h.steps[name].doubt})
	}

	why := h.whyUnknown(r.repeatable)
	if !h.doubt.isZero() {
		why = fmt.Errorf("%w; Settle says Landed, but the item may have steps left, and running it again could repeat "+
			"what it did outside them: finish it by hand, and take it out of the list", why)
	}

	r.ledger.keep(item, h)
	r.ledger.note(item, unknown, why)
}

// acceptNotLanded has an item run again.
func (r *runner) acceptNotLanded(item int, h *history) {
	// The start that a crash left open is ended first. That is how a reader tells this answer from a
	// start which failed without a write.
	if h.underWay {
		_ = r.journal.add(item, record{mark: markEnded, doubt: h.doubt})
	}
	_ = r.journal.add(item, record{mark: markAgain})

	h.clearDoubts()
	r.ledger.keep(item, h)
}
