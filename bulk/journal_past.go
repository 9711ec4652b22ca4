package bulk

import (
	"bytes"
	"errors"
	"fmt"
	"time"
)

// past is what a journal says of a job's items. It is built record by record, and keeps
// nothing of an item once that is done, so a long journal takes little memory.
type past struct {
	keys      keyring
	done      []bool // by item
	histories map[int]*history

	// hasSteps says that the job's function has been seen to use Step.
	hasSteps bool

	// longestTimeout is that of any step's write, or 0 if there was none.
	longestTimeout time.Duration

	restore func(item int, value []byte) error // nil unless the job wants values

	// addOther takes the records of items that are not in the job. It is nil if they do not matter.
	addOther func(record)

	items         map[key]int // made at the first record, and dropped after the last
	hasOwnItems   bool
	hasOtherItems bool
}

func newPast(keys keyring, restore func(item int, value []byte) error) *past {
	return &past{
		keys:      keys,
		done:      make([]bool, len(keys.own)),
		histories: map[int]*history{},
		restore:   restore,
	}
}

// add takes the journal's next record.
func (p *past) add(r record) error {
	if r.mark == markTimeout {
		p.longestTimeout = max(p.longestTimeout, r.timeout)
		return nil
	}
	if r.mark.isOfStep() {
		p.hasSteps = true
	}

	item, found := p.itemOf(r.key)
	if !found {
		p.hasOtherItems = true
		if p.addOther != nil {
			p.addOther(r)
		}
		return nil
	}
	p.hasOwnItems = true

	p.done[item] = r.mark == markDone
	if p.done[item] {
		delete(p.histories, item)
		return p.restoreValue(item, r.value)
	}

	if p.histories[item] == nil {
		p.histories[item] = new(history)
	}
	replay(p.histories[item], r)
	return nil
}

func (p *past) itemOf(k key) (item int, found bool) {
	if p.items == nil {
		p.items = p.keys.index()
	}

	item, found = p.items[k]
	return item, found
}

func (p *past) restoreValue(item int, value []byte) error {
	if p.restore == nil {
		return nil
	}
	if value == nil {
		return fmt.Errorf("the item at index %d is done, but its value was not kept; go on with Run, which began this journal", item)
	}

	err := p.restore(item, value)
	if err != nil {
		return fmt.Errorf("the item at index %d is done, but %w", item, err)
	}
	return nil
}

// replay applies a record to the history of an item that is not done. A record that
// announces something counts as a crash, until a later one says how it ended.
func replay(h *history, r record) {
	h.hasFailed = h.hasFailed || r.doubt.isFromFailure()

	switch r.mark {
	case markStarted:
		h.doubt.Cause = causeUnrecorded
	case markAgain:
		h.clearDoubts()
	case markBegun:
		h.underWay = true
	case markWriting:
		h.doubt.Cause = causeCrash
	case markEnded:
		h.underWay = false
		h.doubt = r.doubt
	case markStepBegun:
		h.step(r.step).doubt.Cause = causeCrash
	case markStepDone:
		*h.step(r.step) = stepHistory{value: bytes.Clone(r.value)}
	case markStepEnded:
		h.step(r.step).doubt = r.doubt
	}
}

// finish is called after the last record. It returns an error if the journal is not this job's.
func (p *past) finish() error {
	p.items = nil

	if p.hasOtherItems && !p.hasOwnItems && len(p.keys.own) > 0 {
		return errors.New("none of its items is in this job; it is another job's, or the items or their ID have changed")
	}

	// An earlier run's writes ended before now, since that run has let go of the file. Counting
	// from now needs no trust in a clock that may have been set in between.
	timeout := p.longestTimeout
	if timeout == 0 {
		timeout = assumedTimeout
	}
	lateUntil := time.Now().Add(timeout)

	for _, h := range p.histories {
		for _, step := range h.steps {
			step.lateUntil = lateUntil
		}
	}
	return nil
}
