package main

// This file finds the changes to a file that would lose a write, or make one twice.

import (
	"errors"
	"fmt"
	"strings"
)

// checkNotEdited refuses rows that have changed since they were done. They would be reported as
// done, although the request that the file has now was never sent. That may be true of every row,
// if a new batch has taken the name of an old one.
//
// It refuses renamed rows too. Renumbering causes both, and -allow-edits lets both pass,
// so one message names them all.
func (p *plan) checkNotEdited() error {
	edited := p.idsWhere(result.wasEdited)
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
			"nothing was sent, because rows that are done have gone, and the same requests are back under new ids: "+
				listIDs(renamed),
			"if the ids were changed by mistake, as when a spreadsheet saves 001 as 1, give the rows their earlier ids "+
				"or take them out; to send these requests a second time, add -allow-edits")
	}

	if len(edited) > 0 && len(renamed) > 0 {
		lines = append(lines, "mend the ids first, because -allow-edits lets both pass")
	}

	if len(lines) == 0 {
		return nil
	}
	return errors.New(strings.Join(lines, "\n"))
}

// tally is what the journal and the file say of one request. If row 001 is done and comes back as
// row 1, made is 2 and meant is 1. If a second row with the same request is added, both are 2.
type tally struct {
	// made is how often it will have been made after this run, under whatever ids.
	made int

	// meant is the most rows that had it at once, in this version of the file or an earlier one.
	meant int
}

// plusOne counts one more request, from a version of the file that had so many rows with it.
func (t tally) plusOne(copies int) tally {
	return tally{made: t.made + 1, meant: max(t.meant, copies)}
}

// findRenamed returns the rows that would make a write more often than any version of the file has
// asked for it. That takes a done row to have gone, and its request to be back under another id.
// Rows may come and go otherwise, and a file may well hold the same request many times.
func (p *plan) findRenamed() map[string]bool {
	tallies := p.tallyDone()

	var repeats []*row
	for _, res := range p.earlier {
		t, wasMade := tallies[res.row.digest]
		mayDouble := wasMade && p.actionFor(res) == actionSend && !res.row.isSafeToRepeat()
		if !mayDouble {
			continue
		}

		tallies[res.row.digest] = t.plusOne(res.row.copies)
		repeats = append(repeats, res.row)
	}

	isRenamed := map[string]bool{}
	for _, r := range repeats {
		if t := tallies[r.digest]; t.made > t.meant {
			isRenamed[r.id] = true
		}
	}
	return isRenamed
}

func (p *plan) renamedIDs() []string {
	return p.idsWhere(func(res result) bool { return p.isRenamed[res.row.id] })
}

// tallyDone returns a tally of each request that earlier runs have made, by its digest.
func (p *plan) tallyDone() map[string]tally {
	tallies := map[string]tally{}

	add := func(sent *reply) {
		if sent != nil {
			tallies[sent.Digest] = tallies[sent.Digest].plusOne(sent.Copies)
		}
	}

	for _, res := range p.earlier {
		add(res.reply)
	}
	for _, sent := range p.gone {
		add(sent)
	}
	return tallies
}

// noteRenamed tells what -allow-edits lets pass. It may have been given for another row's sake.
func (p *plan) noteRenamed() {
	renamed := p.renamedIDs()
	if len(renamed) == 0 {
		return
	}

	p.notices = append(p.notices,
		"because of -allow-edits, these rows are sent although their requests are done under other ids: "+listIDs(renamed))
}

// noteGoneUnknown tells of unknown rows that have left the file. The journal does not have their
// requests, so findRenamed cannot see whether they are back.
func (p *plan) noteGoneUnknown(count int) {
	if count == 0 || p.count(actionSend) == 0 {
		return
	}

	p.notices = append(p.notices, fmt.Sprintf("%d of the journal's unknown rows are no longer in the file; "+
		"one that is back under a new id is sent, although it may have landed", count))
}
