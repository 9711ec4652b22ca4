package bulk

import (
	"errors"

	"github.com/linkharbor/linkharbor/internal/rowstate"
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

	details
}

// details is the part of an Inspection that only "linkharbor bulk" reads.
type details = rowstate.Holder

// Inspect says where a job of [Map] with these items and options would begin. It runs no item,
// does not call [Settle], and neither makes nor changes the journal.
//
// It returns an error if opts have no [Journal], and wherever Map would refuse the journal, except
// that it has no API key to check.
func Inspect[T, R any](items []T, opts ...Option) (*Inspection[T, R], error) {
	s, err := newSettings(opts)
	if err != nil {
		return nil, err
	}
	if s.journalPath == "" {
		return nil, errors.New("bulk: Inspect needs a Journal")
	}

	id, err := idFuncOf[T](&s)
	if err != nil {
		return nil, err
	}
	keys, err := keysOf(items, id)
	if err != nil {
		return nil, err
	}

	found := &Inspection[T, R]{Values: make([]R, len(items))}
	restore := restoreInto(found.Values)

	prior := newPriorRuns(keys, restore)
	prior.addGoneValue = func(kept []byte) {
		// A job does not read this value, so one that does not fit is no reason to refuse.
		if value, err := decodeItemValue[R](kept); err == nil {
			found.GoneValues = append(found.GoneValues, value)
		}
	}

	const noKey = ""
	c := newClaim(&s, items, noKey)
	if err := peekAtJournal(s.journalPath, prior, c); err != nil {
		return nil, err
	}

	found.GoneUnknown = countGoneUnknown(prior, s.repeatable)
	if rowsOf(items) != nil {
		found.details = rowstate.Hold(detailsOf(prior, c))
	}

	// Resume as a job would. This runner has no journal, so it records nothing.
	r := &runner{settings: s, task: task{restore: restore}, states: newJobState(len(items))}
	r.resume(prior, settler{find: func(int) Finding { return StillUnknown }})

	found.Report = reportOf(r.states, items)
	return found, nil
}

func countGoneUnknown(p *priorRuns, repeatable bool) int {
	count := 0
	for _, e := range p.gone {
		if e.history != nil && e.history.whyUnknown(repeatable) != nil {
			count++
		}
	}
	return count
}

// detailsOf returns what "linkharbor bulk" needs to know of each row. Call it before runner.resume, which
// drops the doubts about writes that are safe to repeat.
func detailsOf(p *priorRuns, c claim) *rowstate.Journal {
	journal := &rowstate.Journal{Rows: make([]rowstate.State, len(p.entries))}
	if p.holdsWork() {
		journal.Keys = p.owners
	}

	hasMissingWriters := c.countMissingWriters(p) > 0

	for item := range p.entries {
		e, row := &p.entries[item], &journal.Rows[item]

		row.MayBeRenamed = hasMissingWriters && !e.isKnown
		row.IsNewOrChanged = c.isNewOrChanged(p, item)
		if e.hasWritten() {
			row.SentDigest = e.sentDigest
		}
		if h := e.history; h != nil {
			row.Resends = h.resends
			row.HasHarmlessDoubt = h.doubt.isHarmless()
			row.MayHaveRun = h.failedInEarlierRun || h.wasCutShort || h.underWay
			row.LandingTime = p.landingTime(h.doubt)
		}
	}

	for _, e := range p.gone {
		if e.hasWritten() {
			journal.GoneDigests = append(journal.GoneDigests, e.sentDigest)
		}
	}
	return journal
}
