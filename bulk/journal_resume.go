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

// resume sets each item's status from what earlier runs have done.
func (r *runner) resume(prior *priorRuns, settle settler) {
	for item := range prior.entries {
		e := &prior.entries[item]

		if e.isDone {
			r.states.skip(item)
		} else if e.history != nil {
			r.resumeItem(item, e.history, prior, settle)
		}
	}
}

// resumeItem sets the status of an item that an earlier run began and did not finish.
func (r *runner) resumeItem(item int, h *history, prior *priorRuns, settle settler) {
	h.isFromJournal = true
	h.dropHarmlessDoubts()

	// The docs of Step and Map ask users to put every effect that the job cannot see into a step. For such a
	// job, the journal shows all that an item has done. In any other job, an item that was under way at a
	// crash may have done anything.
	recordsAllEffects := prior.hasSteps || r.task.hasValues()

	wasOnlyUnderWay := h.underWay && !recordsAllEffects && h.doubt.isZero()
	if wasOnlyUnderWay {
		h.doubt.Cause = causeCrash
	}

	if h.whyUnknown(r.repeatable) == nil {
		r.keepUnfinished(item, h)
		return
	}

	switch settle.find(item) {
	case Landed:
		r.acceptLanded(item, h, prior, settle)
	case NotLanded:
		r.acceptNotLanded(item, h)
	default:
		r.keepUnfinished(item, h)
		if wasOnlyUnderWay && !r.repeatable {
			r.states.holdUntilFirstStep(item)
		}
	}
}

// keepUnfinished stores the history of an item that is not done, and marks the item Unknown if it is.
func (r *runner) keepUnfinished(item int, h *history) {
	r.states.keep(item, h)

	if why := h.whyUnknown(r.repeatable); why != nil {
		r.states.note(item, unknown, why)
	}
}

// recordAnswer writes down what Settle has said. It drops an error, because the journal returns the
// same error for the next record, and the job then stops before its first item.
func (r *runner) recordAnswer(item int, answer record) {
	_ = r.journal.add(item, answer)
}

// acceptLanded counts an item as done, unless it may have work left.
func (r *runner) acceptLanded(item int, h *history, prior *priorRuns, settle settler) {
	if prior.isDoneIfLanded(h) {
		r.recordAnswer(item, record{mark: markDone, value: settle.landedValue(item)})
		r.states.skip(item)
		return
	}

	// Only the item's function knows what is left, so it has to run again.
	for _, name := range h.stepsInDoubt() {
		h.steps[name].doubt = doubt{Cause: causeSettled, Landed: 1}
		r.recordAnswer(item, record{mark: markStepEnded, step: name, doubt: h.steps[name].doubt})
	}

	r.keepUnfinished(item, h)

	isInDoubtOutsideSteps := !h.doubt.isZero()
	if why := h.whyUnknown(r.repeatable); why != nil && isInDoubtOutsideSteps {
		r.states.note(item, unknown, fmt.Errorf("%w; Settle says Landed, but the item may have steps left, and running it "+
			"again could repeat what it did outside them: finish it by hand, and take it out of the list", why))
	}
}

// acceptNotLanded lets an item run again. Steps that have succeeded or were declared Landed stay as they are.
func (r *runner) acceptNotLanded(item int, h *history) {
	// markAgain stands for this answer only when no start is open, so end the one that a crash has left.
	if h.underWay {
		r.recordAnswer(item, record{mark: markEnded, doubt: h.doubt})
	}
	r.recordAnswer(item, record{mark: markAgain})

	h.clearDoubts()
	r.keepUnfinished(item, h)
}
