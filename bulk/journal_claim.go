package bulk

// This file decides whether a journal belongs to the job that opens it. It also writes the records by which
// the next run decides the same.

import (
	"cmp"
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

var errNoItemInCommon = errors.New("none of its items is in this job; it is another job's, or the items or their ID have changed. " +
	"If every id has changed, as when a spreadsheet saves 001 as 1, put the earlier ids back")

// claim is what a job says of itself when it opens a journal. "The command" in this file is "linkharbor
// bulk", whose items are the rows of a file.
type claim struct {
	// owner is the client's key. It is empty if there is no client, and the key is then not checked.
	owner keywatch.Fingerprint

	// digestOf returns an item's digest, which is empty unless the item is a row of the command.
	digestOf func(item int) rowstate.Digest

	hasRows    bool // the items are rows of the command
	hasID      bool
	repeatable bool
	allowEdits bool
}

func newClaim[T any](s *settings, items []T, owner keywatch.Fingerprint) claim {
	digestOf := func(int) rowstate.Digest { return "" }
	rowOf := rowsOf(items)
	if rowOf != nil {
		digestOf = func(item int) rowstate.Digest { return rowOf(item).JournalDigest() }
	}

	return claim{
		owner:      owner,
		digestOf:   digestOf,
		hasRows:    rowOf != nil,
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
func (c claim) check(p *priorRuns) error {
	if !p.holdsWork() {
		return nil
	}

	// AllowEdits does not let this pass. If the function given to ID has changed, every item would be run
	// again.
	if c.hasID && p.hasNoItemInCommon() {
		return errNoItemInCommon
	}
	if c.allowEdits {
		return nil
	}

	// AllowEdits lets both faults pass at once, so the user must be told of both.
	itemsErr := c.checkItems(p)
	keyErr := c.checkKey(p)
	if itemsErr != nil && keyErr != nil {
		return fmt.Errorf("%w. See to the items first, because bulk.AllowEdits() lets them pass along with the key: %w", itemsErr, keyErr)
	}
	return cmp.Or(itemsErr, keyErr)
}

func (c claim) checkKey(p *priorRuns) error {
	hasOtherKey := c.owner != "" && len(p.owners) > 0 && !slices.Contains(p.owners, c.owner)
	if hasOtherKey {
		return errOtherKey
	}
	return nil
}

// checkItems refuses new items if other items that have written are gone from the list. Without an ID, that
// is how an edited item looks.
func (c claim) checkItems(p *priorRuns) error {
	missing := c.countMissingWriters(p)
	firstNew := p.firstNewItem()

	if missing == 0 || firstNew < 0 {
		if p.hasNoItemInCommon() {
			return errNoItemInCommon
		}
		return nil
	}

	return fmt.Errorf("%d of the items that have written are gone from the list, and new ones have come, the first at index %d. "+
		"Without bulk.ID, a mended item is a new one, and would make its writes again. "+
		"To go on with it, put it back as it was, and mend it inside your function. "+
		"A job that has bulk.ID from its first run can have its items mended freely. "+
		"If the new items are really new, add bulk.AllowEdits() for one run. Another job needs a journal of its own",
		missing, firstNew)
}

// countMissingWriters counts the items that have written and have left the list. Each may be back as a new
// item, which would make its writes again.
func (c claim) countMissingWriters(p *priorRuns) int {
	// A program's ids are trusted to stay the same. Those of the command's rows are not, since a spreadsheet
	// may save 001 as 1.
	hasStableIDs := c.hasID && !c.hasRows
	if c.repeatable || hasStableIDs {
		return 0
	}

	count := 0
	for k := range p.goneWriters() {
		// Formats 1 and 2 name only the rows that had begun, so all others look new. Taking a done row out of
		// the file must not get such a job refused. The command checks these rows itself, by the digests in
		// their stored replies.
		isKnownByReply := c.hasRows && !p.hasList && p.gone[k].isDone && p.gone[k].hasValue
		if !isKnownByReply {
			count++
		}
	}
	return count
}

func (p *priorRuns) hasNoItemInCommon() bool {
	return len(p.entries) > 0 && !slices.ContainsFunc(p.entries, func(e entry) bool { return e.isKnown })
}

// firstNewItem returns the index of the first item that is new to the journal, or -1.
func (p *priorRuns) firstNewItem() int {
	return slices.IndexFunc(p.entries, func(e entry) bool { return !e.isKnown })
}

// isNewOrChanged reports whether the journal has yet to list the item with the digest that it has now.
func (c claim) isNewOrChanged(p *priorRuns, item int) bool {
	e := &p.entries[item]
	return !e.isKnown || e.listedDigest != c.digestOf(item)
}

// goneWriters yields the items that have written and have left the list. It leaves out those that the user
// has dismissed with AllowEdits.
func (p *priorRuns) goneWriters() iter.Seq[key] {
	return func(yield func(key) bool) {
		for k, e := range p.gone {
			if e.hasWritten() && !e.isDismissed && !yield(k) {
				return
			}
		}
	}
}

// record calls add with each record that marks the journal as this job's.
func (c claim) record(p *priorRuns, add func(record)) {
	if !slices.Contains(p.owners, c.owner) {
		add(record{mark: markOwner, owner: c.owner})
	}

	// With AllowEdits, the user says that the new items are not edits of those that are gone. That is
	// recorded, so that later runs need no AllowEdits.
	if c.allowEdits && p.firstNewItem() >= 0 {
		for k := range p.goneWriters() {
			add(record{mark: markDismissed, key: k})
		}
	}

	// Every item is listed, so that one which this run does not reach is not new to the next.
	for item, k := range p.keys.own {
		if c.isNewOrChanged(p, item) || p.entries[item].isDismissed {
			add(record{mark: markListed, key: k, value: []byte(c.digestOf(item))})
		}
	}
}
