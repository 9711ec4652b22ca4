package main

// This file decides all that can be decided before anything is sent. A real run and a dry run
// both begin with it.

import (
	"fmt"
	"slices"

	"github.com/linkharbor/linkharbor"
	"github.com/linkharbor/linkharbor/bulk"
	"github.com/linkharbor/linkharbor/internal/rowstate"
)

// plan is a batch that fits its journal and its flags.
type plan struct {
	batch batch

	// earlier has each row's result before this run.
	earlier []result

	// journal has what earlier runs have recorded beyond those results, such as their keys.
	journal *rowstate.Journal

	// findings are what the flags say of unknown rows, by their id.
	findings map[string]bulk.Finding

	// isRenamed holds the ids of the rows to send that may be done under other ids.
	isRenamed map[string]bool

	// notices are for the user, and are no reason to refuse.
	notices []string
}

// action is what a run does with a row. Scripts depend on these words.
type action string

const (
	actionSend   action = "send"
	actionSkip   action = "skip"   // it is done
	actionHold   action = "hold"   // it is unknown, and stays so
	actionSettle action = "settle" // it is unknown, and -landed makes it done
)

// makePlan checks the requests in data, and compares them with the journal. It sends nothing,
// and changes no file.
func makePlan(flags bulkFlags, client *linkharbor.Client, data []byte) (plan, error) {
	rows, err := parseRows(data, flags.csv, client)
	if err != nil {
		return plan{}, fmt.Errorf("nothing was sent, because the input has a fault:\n%w", err)
	}
	if len(rows) == 0 {
		return plan{notices: []string{"the input holds no request"}}, nil
	}
	if err := checkMatchField(flags.match, rows); err != nil {
		return plan{}, err
	}
	b := batch{flags: flags, client: client, rows: rows}

	found, err := b.inspect()
	if err != nil {
		return plan{}, fmt.Errorf("%s\nnothing was sent; give another file with -journal only for a new batch, "+
			"since rows that are done would be sent again", jobMessageOf(err))
	}

	b.gone = slices.DeleteFunc(found.GoneValues, func(r *reply) bool { return r == nil })

	p := plan{batch: b, earlier: make([]result, len(rows)), journal: rowstate.JournalOf(found)}
	fillResults(p.earlier, rows, found.Values, found.Report)

	if err := p.checkRehearsal(); err != nil {
		return plan{}, err
	}

	p.findings, err = b.findings(p.earlier)
	if err != nil {
		return plan{}, err
	}

	p.isRenamed = p.findRenamed()
	if !flags.allowEdits {
		if err := p.checkFitsJournal(); err != nil {
			return plan{}, err
		}
	}

	p.noteSkipped()
	p.noteRenamed()
	return p, nil
}

// actionFor says what this run will do with a row. res is one of p.earlier.
func (p *plan) actionFor(res result) action {
	if res.outcome == outcomeDone {
		return actionSkip
	}

	finding := p.findings[res.row.id]
	switch {
	case finding == bulk.Landed:
		return actionSettle
	case finding == bulk.StillUnknown && res.outcome == outcomeUnknown:
		return actionHold
	default:
		return actionSend
	}
}

// idsWhere returns the ids of the rows that matches accepts, in the file's order.
func (p *plan) idsWhere(matches func(result) bool) []string {
	var ids []string
	for _, res := range p.earlier {
		if matches(res) {
			ids = append(ids, res.row.id)
		}
	}
	return ids
}

// count returns how many rows get the given action.
func (p *plan) count(wanted action) int {
	count := 0
	for _, res := range p.earlier {
		if p.actionFor(res) == wanted {
			count++
		}
	}
	return count
}

func (p *plan) noteSkipped() {
	skipped := p.count(actionSkip)
	if skipped == 0 {
		return
	}

	p.notices = append(p.notices, fmt.Sprintf("skipped %d of %d rows, which an earlier run has done; "+
		"to start afresh and send them again, delete %s", skipped, len(p.earlier), p.batch.flags.journal))
}
