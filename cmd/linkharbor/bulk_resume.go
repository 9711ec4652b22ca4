package main

// This file compares a batch with what its journal says of earlier runs, before anything is sent.

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/linkharbor/linkharbor/bulk"
)

// resume checks that the file and the flags fit the journal, and says what will be skipped. It
// returns what the flags say of unknown rows, by their id.
func (b batch) resume(stderr io.Writer) (map[string]bulk.Finding, error) {
	earlier, err := b.readJournal()
	if err != nil {
		return nil, err
	}

	if err := b.checkNotMixed(earlier); err != nil {
		return nil, err
	}
	if !b.flags.allowEdits {
		if err := b.checkNotEdited(earlier); err != nil {
			return nil, err
		}
	}
	findings, err := b.findings(earlier)
	if err != nil {
		return nil, err
	}

	skipped := len(idsWith(earlier, outcomeDone))
	if skipped > 0 {
		say(stderr, fmt.Sprintf("linkharbor: skipped %d of %d rows, which an earlier run has done; "+
			"to start afresh and send them again, delete %s\n", skipped, len(earlier), b.flags.journal))
	}
	return findings, nil
}

// readJournal returns where each row stands before this run. A job whose context has already
// ended does just that: it reads its journal, runs no item, and reports.
func (b batch) readJournal() ([]result, error) {
	earlier, err := b.runJob(endedContext())

	// The error is nil if all rows are done, and otherwise that of the context.
	wasRead := err == nil || errors.Is(err, context.Canceled)
	if !wasRead {
		return nil, fmt.Errorf("%s\nnothing was sent; give another file with -journal only for a new batch, "+
			"since rows that are done would be sent again", jobMessageOf(err))
	}
	return earlier, nil
}

// checkNotMixed keeps a rehearsal and a real run out of the same journal. Rows that only the fake
// has had would count as done, and never reach the service.
func (b batch) checkNotMixed(earlier []result) error {
	wentElsewhere := slices.ContainsFunc(earlier, func(res result) bool {
		wasSent := res.outcome == outcomeDone && !res.wasSettledAsLanded()
		return wasSent && res.reply.Local != b.isLocal
	})
	if !wentElsewhere {
		return nil
	}

	if b.isLocal {
		return fmt.Errorf("nothing was sent, because LH_BASE_URL names a server on this machine, and the rows "+
			"in %s went to another\nto rehearse, give -journal another file", b.flags.journal)
	}
	return fmt.Errorf("nothing was sent, because the rows in %s went to a server on this machine, "+
		"and LH_BASE_URL no longer names one\nif that was a rehearsal, delete the journal", b.flags.journal)
}

// checkNotEdited refuses rows that have changed since they were done. They would be reported as
// done, although the request that the file has now was never sent. That may be true of every row,
// if a new batch has taken the name of an old one.
func (b batch) checkNotEdited(earlier []result) error {
	var edited []string
	for _, res := range earlier {
		if res.wasEdited() {
			edited = append(edited, res.row.id)
		}
	}
	if len(edited) == 0 {
		return nil
	}

	return fmt.Errorf("nothing was sent, because these rows have been edited since they were done: %s\n"+
		"to leave them as they were sent, add -allow-edits; to send one as it is now, give it a new id; "+
		"if this is a new batch, delete %s", listIDs(edited), b.flags.journal)
}

// findings returns what -landed and -resend say. Each must name a row that is unknown. Any other
// id is a typing mistake or is left over from the last run, and to pass over it could double a write.
func (b batch) findings(earlier []result) (map[string]bulk.Finding, error) {
	outcomes := map[string]rowOutcome{}
	for _, res := range earlier {
		outcomes[res.row.id] = res.outcome
	}

	findings := map[string]bulk.Finding{}
	for _, settle := range []struct {
		flag    string
		ids     []string
		finding bulk.Finding
	}{
		{flag: "-landed", ids: b.flags.landed, finding: bulk.Landed},
		{flag: "-resend", ids: b.flags.resend, finding: bulk.NotLanded},
	} {
		for _, id := range settle.ids {
			id = strings.TrimSpace(id)

			if err := checkUnknown(outcomes[id]); err != nil {
				return nil, fmt.Errorf("nothing was sent, because of %s %q: %w", settle.flag, id, err)
			}
			if before, isNamed := findings[id]; isNamed && before != settle.finding {
				return nil, fmt.Errorf("nothing was sent, because both -landed and -resend name %q", id)
			}
			findings[id] = settle.finding
		}
	}
	return findings, nil
}

// checkUnknown says why a row cannot be settled. outcome is empty for a row that does not exist.
func checkUnknown(outcome rowOutcome) error {
	switch outcome {
	case outcomeUnknown:
		return nil
	case "":
		return errors.New("no row has that id; give the flag once for each id")
	case outcomeDone:
		return errors.New("that row is not unknown, but done; leave the flag out")
	default:
		return errors.New("that row is not unknown, but still to be sent; leave the flag out, or take the row out of the file")
	}
}
