package bulk

// This file turns what a journal says into the state in which a job begins.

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
	h.dropHarmlessDoubts()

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
