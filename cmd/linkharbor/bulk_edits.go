package main

// This file finds the changes to a file that would lose a write, or make one twice.

import (
	"errors"
	"strings"
)

// checkFitsJournal refuses a batch whose rows or key have changed since the journal was written. -allow-edits
// lets all such changes pass at once, so one message names them all.
func (p *plan) checkFitsJournal() error {
	edited := p.idsWhere(func(res result) bool {
		countsAsDone := p.actionFor(res) == actionSkip || p.actionFor(res) == actionSettle
		return countsAsDone && res.wasEdited()
	})
	renamed := p.renamedIDs()

	var causes []string
	if len(renamed) > 0 {
		causes = append(causes,
			"nothing was sent, because rows that are done or unknown have gone, and may be back under new ids: "+listIDs(renamed)+"\n"+
				"if the ids were changed by mistake, as when a spreadsheet saves 001 as 1, give the rows their earlier ids "+
				"or take them out; to send these requests, perhaps a second time, add -allow-edits")
	}

	// Such a row would be reported as done, although the request that the file has now was never sent.
	if len(edited) > 0 {
		causes = append(causes,
			"nothing was sent, because these rows have been edited since they were done: "+listIDs(edited)+"\n"+
				"to leave them as they were sent, add -allow-edits; to send one a second time, as it is now, give it a new id too; "+
				"if this is a new batch, delete "+p.batch.flags.journal)
	}

	if p.hasOtherKey() {
		causes = append(causes, p.otherKeyText()+"\n"+
			"for another workspace, give -journal another file; if the key was only rotated, add -allow-edits once")
	}

	if len(causes) == 0 {
		return nil
	}
	if len(renamed) > 0 && len(causes) > 1 {
		causes = append(causes, "mend the ids first, because -allow-edits lets all of this pass")
	}
	return errors.New(strings.Join(causes, "\n"))
}

// findRenamed returns the rows that may repeat a write which was sent under another id.
//
// Package bulk suspects every new id while rows that have written are gone. It does not see a request
// that has moved to an id which the journal knows, as when rows are renumbered or swapped.
func (p *plan) findRenamed() map[string]bool {
	isOrphan := p.findOrphanedRequests()

	isRenamed := map[string]bool{}
	for _, res := range p.earlier {
		r := res.row

		isNewWrite := r.prior.IsNewOrChanged && p.actionFor(res) == actionSend && !r.isSafeToRepeat()
		hasMoved := isNewWrite && isOrphan[r.digest]
		if r.prior.MayBeRenamed || hasMoved {
			isRenamed[r.id] = true
		}
	}
	return isRenamed
}

// findOrphanedRequests returns the digests of the requests that were sent, and whose row has gone or
// holds another request now.
func (p *plan) findOrphanedRequests() map[string]bool {
	isOrphan := map[string]bool{}
	for _, digest := range p.journal.GoneDigests {
		isOrphan[string(digest)] = true
	}

	// Journals of formats 1 and 2 have a row's digest only in its reply.
	for _, sent := range p.batch.gone {
		isOrphan[sent.Digest] = true
	}

	for _, res := range p.earlier {
		if res.wasEdited() {
			isOrphan[res.sentDigest()] = true
		}
	}
	return isOrphan
}

func (p *plan) renamedIDs() []string {
	return p.idsWhere(func(res result) bool { return p.isRenamed[res.row.id] })
}

// noteRenamed names the rows that -allow-edits lets through under new ids. The user may have given the flag
// for another reason, and not know of them.
func (p *plan) noteRenamed() {
	renamed := p.renamedIDs()
	if len(renamed) == 0 {
		return
	}

	p.notices = append(p.notices,
		"because of -allow-edits, these rows are sent although they may be done under other ids: "+listIDs(renamed))
}
