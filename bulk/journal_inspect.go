package bulk

import (
	"errors"
	"fmt"
	"reflect"
)

// Inspection is what a [Journal] says of a job of [Map] before that runs.
type Inspection[T, R any] struct {
	// Report has the items that are Done or Unknown. All that are still to run are NotStarted.
	Report *Report[T]

	// Values holds the value of each done item, at the item's index.
	Values []R

	// GoneValues are those of the done items that are no longer in the job, if they fit R.
	GoneValues []R

	// GoneUnknown counts the Unknown items that are no longer in the job.
	GoneUnknown int
}

// Inspect says where a job of [Map] with these items and options would begin. It runs no item,
// does not call [Settle], and neither makes nor changes the journal.
//
// It returns an error if opts have no [Journal], and wherever Map would refuse the journal.
func Inspect[T, R any](items []T, opts ...Option) (*Inspection[T, R], error) {
	s, err := newSettings(opts)
	if err != nil {
		return nil, err
	}
	if s.journalPath == "" {
		return nil, errors.New("bulk: Inspect needs a Journal")
	}

	id, idFits := s.identify.(func(T) string)
	if s.identify != nil && !idFits {
		return nil, fmt.Errorf("bulk: the function given to ID must take the items' type, %v", reflect.TypeFor[T]())
	}
	keys, err := keysOf(items, id)
	if err != nil {
		return nil, err
	}

	values := make([]R, len(items))
	restore := func(item int, kept []byte) (err error) {
		values[item], err = decodeItemValue[R](kept)
		return err
	}
	gone := goneItems[R]{histories: map[key]*history{}}

	past := newPast(keys, restore)
	past.addOther = gone.add
	if err := peekAtJournal(s.journalPath, past); err != nil {
		return nil, err
	}

	// This is how a job begins. Having no journal to write to, it records nothing.
	r := &runner{settings: s, task: task{restore: restore}, ledger: newLedger(len(items))}
	r.resume(past, func(int) Finding { return StillUnknown })

	return &Inspection[T, R]{
		Report:      reportOf(r.ledger, items),
		Values:      values,
		GoneValues:  gone.values,
		GoneUnknown: gone.countUnknown(s.repeatable),
	}, nil
}

// goneItems gathers what a journal says of the items that are not in the job.
type goneItems[R any] struct {
	values    []R              // of those that are done
	histories map[key]*history // of the others
}

func (g *goneItems[R]) add(r record) {
	if r.mark == markDone {
		delete(g.histories, r.key)

		// A job does not read this value, so one that does not fit is no reason to refuse.
		if value, err := decodeItemValue[R](r.value); err == nil {
			g.values = append(g.values, value)
		}
		return
	}

	if g.histories[r.key] == nil {
		g.histories[r.key] = new(history)
	}
	replay(g.histories[r.key], r)
}

func (g *goneItems[R]) countUnknown(repeatable bool) int {
	count := 0
	for _, h := range g.histories {
		if h.whyUnknown(repeatable) != nil {
			count++
		}
	}
	return count
}
