package main

// This file finds the rows whose ids have lost their leading zeros. The spreadsheet that did so has
// most likely changed the requests too, so their digests do not give them away.

import (
	"strings"

	"github.com/linkharbor/linkharbor/bulk"
)

// widestPaddedID is the most digits that a spreadsheet keeps of a number.
const widestPaddedID = 15

// findUnpadded returns the ids of the writes to send that the journal has, done or unknown, with more
// zeros in front. A row that the file still has under that longer id is another row.
func (p *plan) findUnpadded() []string {
	inFile := map[string]bool{}
	for _, r := range p.batch.rows {
		inFile[r.id] = true
	}

	var candidates []paddedID
	for _, res := range p.earlier {
		id := res.row.id
		isNumber := strings.Trim(id, "0123456789") == ""
		mayDouble := res.outcome == outcomeNotStarted && !res.row.isSafeToRepeat()
		if !isNumber || !mayDouble {
			continue
		}

		for zeros := 1; len(id)+zeros <= widestPaddedID; zeros++ {
			candidate := paddedID{id: id, zeros: zeros}
			if !inFile[candidate.text()] {
				candidates = append(candidates, candidate)
			}
		}
	}

	return p.sentOf(candidates)
}

// sentOf returns the ids of those candidates that the journal has as done or unknown.
func (p *plan) sentOf(candidates []paddedID) []string {
	journal, err := bulk.Inspect[paddedID, *reply](candidates, bulk.Journal(p.batch.flags.journal), bulk.ID(paddedID.text))
	if err != nil {
		// The journal has just been read, so the reason is that it has none of the candidates.
		return nil
	}

	isUnsent := map[paddedID]bool{}
	for _, candidate := range journal.Report.NotStarted {
		isUnsent[candidate] = true
	}

	var ids []string
	for _, candidate := range candidates {
		if !isUnsent[candidate] {
			ids = append(ids, candidate.id)
		}
	}
	return ids
}

// paddedID is an id as it may have been before it lost some zeros.
type paddedID struct {
	id    string
	zeros int
}

func (p paddedID) text() string {
	return strings.Repeat("0", p.zeros) + p.id
}
