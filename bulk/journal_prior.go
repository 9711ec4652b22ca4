package bulk

import (
	"fmt"
	"time"

	"github.com/linkharbor/linkharbor/internal/keywatch"
)

// priorRuns is what a journal says of a job's earlier runs. It is built record by record, and keeps little of
// an item once that is done, so a long journal takes little memory.
type priorRuns struct {
	keys    keyring
	entries []entry        // by item
	gone    map[key]*entry // of the items that are not in the job

	// owners are the API keys that the journal belongs to. Formats 1 and 2 name none.
	owners []keywatch.Fingerprint

	// hasSteps says that the job's function has been seen to use Step, and hasStepAfterWrite that it has
	// done so after a write outside any step.
	hasSteps          bool
	hasStepAfterWrite bool

	stepUses map[string]*stepUse // by the step's name

	// hasList says that a run has listed its items. Formats 1 and 2 name only those that began.
	hasList bool

	// longestTimeout is the longest timeout of any write in a step, or 0 if there was no such write.
	longestTimeout time.Duration

	restore func(item int, value []byte) error // nil unless the job wants values

	// addGoneValue takes the values of the done items that are not in the job. It is nil if they do not matter.
	addGoneValue func(value []byte)

	items map[key]int // made at the first record, and dropped after the last
}

func newPriorRuns(keys keyring, restore func(item int, value []byte) error) *priorRuns {
	return &priorRuns{
		keys:    keys,
		entries: make([]entry, len(keys.own)),
		gone:    map[key]*entry{},
		restore: restore,

		stepUses: map[string]*stepUse{},
	}
}

// add takes the journal's next record.
func (p *priorRuns) add(r record) error {
	switch r.mark {
	case markTimeout:
		p.longestTimeout = max(p.longestTimeout, r.timeout)
	case markOwner:
		p.owners = []keywatch.Fingerprint{r.owner}
	case markRotated:
		p.owners = append(p.owners, r.owner)
	default:
		return p.addOfItem(r)
	}
	return nil
}

func (p *priorRuns) addOfItem(r record) error {
	e, item, isInJob := p.entryOf(r.key)
	if e.history != nil {
		p.noteStepUse(e.history, r)
	}
	e.add(r)

	p.hasSteps = p.hasSteps || r.mark.isOfStep()
	p.hasList = p.hasList || r.mark == markListed

	if r.mark != markDone {
		return nil
	}
	if isInJob {
		return p.restoreValue(item, r.value)
	}
	if p.addGoneValue != nil {
		p.addGoneValue(r.value)
	}
	return nil
}

func (p *priorRuns) entryOf(k key) (e *entry, item int, isInJob bool) {
	if p.items == nil {
		p.items = p.keys.index()
	}

	item, isInJob = p.items[k]
	if isInJob {
		return &p.entries[item], item, true
	}

	if p.gone[k] == nil {
		p.gone[k] = new(entry)
	}
	return p.gone[k], 0, false
}

func (p *priorRuns) restoreValue(item int, value []byte) error {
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

// finish is called after the last record.
func (p *priorRuns) finish() {
	p.items = nil

	// An earlier run's writes ended before now, since that run has let go of the file. Counting
	// from now needs no trust in a clock that may have been set in between.
	now := time.Now()

	for i := range p.entries {
		if h := p.entries[i].history; h != nil {
			for name, step := range h.steps {
				step.hasInnerSteps = p.useOf(name).hasInnerSteps
				step.lateUntil = now.Add(p.landingTime(step.doubt))
			}
		}
	}
}

// landingTime returns for how long after the end of an earlier run a write with the doubt d may still land.
func (p *priorRuns) landingTime(d doubt) time.Duration {
	timeout := p.longestTimeout
	if timeout == 0 {
		timeout = assumedTimeout
	}

	if d.mayStillBeRunning() {
		return max(timeout, slowWriteTime)
	}
	return timeout
}

// holdsWork reports whether a run would skip any item that the journal has, or a part of one.
func (p *priorRuns) holdsWork() bool {
	for i := range p.entries {
		if p.entries[i].holdsWork() {
			return true
		}
	}

	for _, e := range p.gone {
		if e.holdsWork() {
			return true
		}
	}
	return false
}
