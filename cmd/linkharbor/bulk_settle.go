package main

// This file reads what -landed and -resend say of unknown rows.

import (
	"errors"
	"fmt"
	"strings"

	"github.com/linkharbor/linkharbor/bulk"
)

// findings returns what -landed and -resend say. Each must name a row that is unknown. Any other
// id is a typing mistake or is left over from the last run, and to pass over it could double a write.
func (b batch) findings(earlier []result) (map[string]bulk.Finding, error) {
	if len(b.flags.landed)+len(b.flags.resend) == 0 {
		return nil, nil
	}

	outcomes := make(map[string]rowOutcome, len(earlier))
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
