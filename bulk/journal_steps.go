package bulk

// This file learns from a journal how the job's function uses its steps. When Settle declares a step Landed,
// the function cannot go on, because it lacks that step's value. Whether the item has more to do must then be
// told from what other items did after the same step.

// stepUse is what all the items of a journal show of the steps that have one name.
type stepUse struct {
	// hasEndedItem says that this was the last step of an item that is done.
	hasEndedItem bool

	// isFollowed says that an item has begun another step, or a write outside its steps, after this one began.
	isFollowed bool

	// hasInnerSteps says that another step has begun while this one ran. The journal cannot tell a
	// step inside it from one beside it.
	hasInnerSteps bool

	// hasValue says that it has returned something other than a struct{}.
	hasValue bool
}

// emptyValue is what the journal keeps for a step of struct{}.
const emptyValue = "{}"

// noteStepUse takes an item's next record. h is the item's history before that record.
func (p *priorRuns) noteStepUse(h *history, r record) {
	// While an item's start is open, causeCrash in its history means that it has begun a write outside its
	// steps.
	hasWrittenOutsideSteps := h.doubt.Cause == causeCrash
	if r.mark == markStepBegun && hasWrittenOutsideSteps {
		p.hasStepAfterWrite = true
	}

	if r.mark == markStepDone && string(r.value) != emptyValue {
		p.useOf(r.step).hasValue = true
	}

	if h.lastStep == "" {
		return
	}
	last := p.useOf(h.lastStep)

	switch {
	case r.mark == markDone:
		last.hasEndedItem = true
	case r.mark == markWriting, r.mark == markRepeatable:
		last.isFollowed = true
	case r.mark == markStepBegun && r.step != h.lastStep:
		last.isFollowed = true
		last.hasInnerSteps = last.hasInnerSteps || h.isRunning(h.lastStep)
	}
}

func (p *priorRuns) useOf(name string) *stepUse {
	if p.stepUses[name] == nil {
		p.stepUses[name] = new(stepUse)
	}
	return p.stepUses[name]
}

// isRunning reports whether the records so far have a start of the step, and no end to it.
func (h *history) isRunning(name string) bool {
	step := h.steps[name]
	return step != nil && step.doubt.Cause == causeCrash
}

// isDoneIfLanded reports whether an item is to count as done, without being run, once its writes in
// doubt have landed.
func (p *priorRuns) isDoneIfLanded(h *history) bool {
	if len(h.steps) == 0 {
		return !p.hasStepAfterWrite
	}
	if !h.doubt.isZero() {
		return false
	}

	for name, step := range h.steps {
		if step.value != nil {
			continue
		}

		use := p.useOf(name)
		isLast := use.hasEndedItem && !use.isFollowed

		// After a step of struct{}, the function can go on. It is run, so that Map gets the item's real
		// value.
		if step.doubt.isZero() || !isLast || !use.hasValue {
			return false
		}
	}
	return true
}
