package main

// This file finds the changes to a file that would lose a write, or make one twice.

import (
	"errors"
	"strings"
)

// checkNotEdited refuses rows that have changed since they were done. They would be reported as
// done, although the request that the file has now was never sent. That may be true of every row,
// if a new batch has taken the name of an old one.
//
// It refuses renamed rows too. Renumbering causes both, and -allow-edits lets both pass,
// so one message names them all.
func (p *plan) checkNotEdited() error {
	edited := p.idsWhere(func(res result) bool {
		countsAsDone := p.actionFor(res) == actionSkip || p.actionFor(res) == actionSettle
		return countsAsDone && res.wasEdited()
	})
	renamed := p.renamedIDs()

	var lines []string
	if len(edited) > 0 {
		lines = append(lines,
			"nothing was sent, because these rows have been edited since they were done: "+listIDs(edited),
			"to leave them as they were sent, add -allow-edits; to send one a second time, as it is now, give it a new id; "+
				"if this is a new batch, delete "+p.batch.flags.journal)
	}
	if len(renamed) > 0 {
		lines = append(lines,
			"nothing was sent, because rows that are done or unknown have gone, and seem to be back under new ids: "+
				listIDs(renamed),
			"if the ids were changed by mistake, as when a spreadsheet saves 001 as 1, give the rows their earlier ids "+
				"or take them out; to send these requests, perhaps a second time, add -allow-edits")
	}

	if len(edited) > 0 && len(renamed) > 0 {
		lines = append(lines, "mend the ids first, because -allow-edits lets both pass")
	}

	if len(lines) == 0 {
		return nil
	}
	return errors.New(strings.Join(lines, "\n"))
}

// goneWrites are the writes that were sent, and that no row of the file stands for any more.
type goneWrites struct {
	// These hold the two parts of their digests.
	requests map[string]bool
	numbers  map[string]bool

	// hasUndescribed says that an earlier release has kept no digest of one, so any new id may be its.
	hasUndescribed bool
}

func (p *plan) findGoneWrites() goneWrites {
	gone := goneWrites{requests: map[string]bool{}, numbers: map[string]bool{}}

	for _, r := range p.journal.Gone {
		request, number := splitDigest(r.SentDigest)
		gone.requests[request] = true
		gone.numbers[number] = true

		if request == "" && !r.HasValue && !r.IsDismissed {
			gone.hasUndescribed = true
		}
	}

	// Earlier releases kept a digest only with the reply.
	for _, sent := range p.gone {
		if sent != nil {
			gone.requests[sent.Digest] = true
		}
	}

	for _, res := range p.earlier {
		if res.wasEdited() {
			gone.requests[res.sentDigest()] = true
		}
	}
	return gone
}

// mayInclude reports whether r may be one of the writes, under a new id.
func (g goneWrites) mayInclude(r *row) bool {
	request, number := splitDigest(r.JournalDigest())
	hasSameNumber := number != "" && g.numbers[number]
	mayBeUndescribed := g.hasUndescribed && r.past.HasNewID

	return g.requests[request] || hasSameNumber || mayBeUndescribed
}

// findRenamed returns the new rows that may repeat a write whose own row has gone. Rows may come and go
// otherwise, and a file may well hold the same request many times.
func (p *plan) findRenamed() map[string]bool {
	gone := p.findGoneWrites()

	isRenamed := map[string]bool{}
	for _, res := range p.earlier {
		isNewWrite := res.row.past.IsNew && p.actionFor(res) == actionSend && !res.row.isSafeToRepeat()
		if isNewWrite && gone.mayInclude(res.row) {
			isRenamed[res.row.id] = true
		}
	}
	return isRenamed
}

func (p *plan) renamedIDs() []string {
	return p.idsWhere(func(res result) bool { return p.isRenamed[res.row.id] })
}

// noteRenamed tells what -allow-edits lets pass. It may have been given for another row's sake.
func (p *plan) noteRenamed() {
	renamed := p.renamedIDs()
	if len(renamed) == 0 {
		return
	}

	p.notices = append(p.notices,
		"because of -allow-edits, these rows are sent although they may be done under other ids: "+listIDs(renamed))
}
