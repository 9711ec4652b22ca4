package bulk

// This file decides whether a journal is that of the job which opens it, and records what the next
// run needs to decide the same.

import (
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/linkharbor/linkharbor/internal/keywatch"
	"github.com/linkharbor/linkharbor/internal/rowstate"
)

var errOtherKey = errors.New("it holds work that was done with another API key. " +
	"If the key was only rotated, add bulk.AllowEdits() for one run. " +
	"If this is another workspace, or one of the runs is a rehearsal, give each a journal of its own")

var errNoItemInCommon = errors.New("none of its items is in this job; it is another job's, or the items or their ID have changed")

// claim is what a job says of itself when it opens a journal.
type claim struct {
	// owner is the client's key. It is empty if there is no client, and the key is then not checked.
	owner keywatch.Fingerprint

	// digestOf returns an item's digest, which is empty unless the item is a row of the command.
	digestOf func(item int) rowstate.Digest

	hasID      bool
	repeatable bool
	allowEdits bool
}

func newClaim[T any](s *settings, items []T, owner keywatch.Fingerprint) claim {
	digestOf := func(int) rowstate.Digest { return "" }
	if rowOf := rowsOf(items); rowOf != nil {
		digestOf = func(item int) rowstate.Digest { return rowOf(item).JournalDigest() }
	}

	return claim{
		owner:      owner,
		digestOf:   digestOf,
		hasID:      s.identify != nil,
		repeatable: s.repeatable,
		allowEdits: s.allowEdits,
	}
}

// rowsOf returns a function that gives each item as a row of the command, or nil if they are not such rows.
func rowsOf[T any](items []T) func(item int) rowstate.Row {
	var sample T
	if _, isRow := any(sample).(rowstate.Row); !isRow {
		return nil
	}
	return func(item int) rowstate.Row { return any(items[item]).(rowstate.Row) }
}

// check returns an error if going on with the journal could double a write, or skip one.
func (c claim) check(p *past) error {
	if !p.holdsWork() {
		return nil
	}

	// AllowEdits does not let this pass. With a new ID on an old journal, it would run every item again.
	hasNoItemInCommon := len(p.entries) > 0 && !slices.ContainsFunc(p.entries, func(e entry) bool { return e.isKnown })
	if hasNoItemInCommon && c.hasID {
		return errNoItemInCommon
	}
	if c.allowEdits {
		return nil
	}

	hasOtherKey := c.owner != "" && len(p.owners) > 0 && !slices.Contains(p.owners, c.owner)
	if hasOtherKey {
		return errOtherKey
	}

	editErr := c.checkNotEdited(p)
	switch {
	case hasNoItemInCommon && editErr != nil:
		return fmt.Errorf("%w: %w", errNoItemInCommon, editErr)
	case hasNoItemInCommon:
		return errNoItemInCommon
	default:
		return editErr
	}
}

// checkNotEdited refuses new items if others that have written are gone. Without an ID, that is how an
// edit looks.
func (c claim) checkNotEdited(p *past) error {
	if c.hasID || c.repeatable {
		return nil
	}

	goneWriters := len(slices.Collect(p.goneWriters()))
	firstNew := c.firstNewItem(p)
	if goneWriters == 0 || firstNew < 0 {
		return nil
	}

	return fmt.Errorf("%d of the items that have written are gone from the list, and new ones have come, the first at index %d. "+
		"Without bulk.ID, a mended item is a new one, and would make its writes again. "+
		"To go on with it, put it back as it was, and mend it inside your function. "+
		"If the new items are really new, add bulk.AllowEdits() for one run. "+
		"A job that has bulk.ID from its first run can have its items mended freely",
		goneWriters, firstNew)
}

// firstNewItem returns the index of the first item that is new to the journal, or -1.
func (c claim) firstNewItem(p *past) int {
	for item := range p.entries {
		if c.isNew(p, item) {
			return item
		}
	}
	return -1
}

func (c claim) isNew(p *past, item int) bool {
	e := &p.entries[item]
	return !e.isKnown || e.listedDigest != c.digestOf(item)
}

// goneWriters yields the items that have written and have left the job, unless they were dismissed.
func (p *past) goneWriters() iter.Seq[key] {
	return func(yield func(key) bool) {
		for k, e := range p.gone {
			if e.hasWritten() && !e.isDismissed && !yield(k) {
				return
			}
		}
	}
}

// record gives add the records that make the journal this job's.
func (c claim) record(p *past, add func(record)) {
	if !slices.Contains(p.owners, c.owner) {
		add(record{mark: markOwner, owner: c.owner})
	}

	// The user has said that the new items are not these, and need not say so for each later one.
	if c.allowEdits && c.firstNewItem(p) >= 0 {
		for k := range p.goneWriters() {
			add(record{mark: markDismissed, key: k})
		}
	}

	// Every item is listed, so that one which this run does not reach is not new to the next.
	for item, k := range p.keys.own {
		if c.isNew(p, item) || p.entries[item].isDismissed {
			add(record{mark: markListed, key: k, value: []byte(c.digestOf(item))})
		}
	}
}
