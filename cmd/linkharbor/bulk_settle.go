package main

// This file reads what -landed and -resend say of unknown rows.

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/linkharbor/linkharbor/bulk"
)

// answerNames are the names by which -landed and -resend know the rows.
//
// A row's name is its id until it is sent again. It then gets a number, as in "row-17@2", so that the
// answer for one sending cannot pass for that of the next.
type answerNames map[string]result

func newAnswerNames(results []result) answerNames {
	names := make(answerNames, len(results))
	for _, res := range results {
		names[res.row.id] = res
	}

	for _, res := range results {
		names[names.of(res.row)] = res
	}
	return names
}

// of returns the name of the latest sending of r.
func (names answerNames) of(r *row) string {
	if r.prior.Resends == 0 {
		return r.id
	}

	// Another row may have that very name as its id. The separator then grows until the name is free.
	for separator := "@"; ; separator += "@" {
		name := r.id + separator + strconv.Itoa(r.prior.Resends+1)
		if other, isTaken := names[name]; !isTaken || other.row == r {
			return name
		}
	}
}

// findings returns what -landed and -resend say, by the rows' ids. An answer that is left over from an
// earlier run passes if it changes nothing. Any other must name a row that is unknown.
func (b batch) findings(earlier []result) (map[string]bulk.Finding, error) {
	if len(b.flags.landed)+len(b.flags.resend) == 0 {
		return nil, nil
	}
	names := newAnswerNames(earlier)

	findings := map[string]bulk.Finding{}
	for _, settle := range []struct {
		flag    string
		names   []string
		finding bulk.Finding
	}{
		{flag: "-landed", names: b.flags.landed, finding: bulk.Landed},
		{flag: "-resend", names: b.flags.resend, finding: bulk.NotLanded},
	} {
		for _, name := range settle.names {
			name = strings.TrimSpace(name)

			if names.changesNothing(name, settle.finding) {
				continue
			}
			if err := names.check(name, settle.finding); err != nil {
				return nil, fmt.Errorf("nothing was sent, because of %s %q: %w", settle.flag, name, err)
			}

			id := names[name].row.id
			if before, isNamed := findings[id]; isNamed && before != settle.finding {
				return nil, fmt.Errorf("nothing was sent, because both -landed and -resend name %q", id)
			}
			findings[id] = settle.finding
		}
	}
	return findings, nil
}

// check says why the row with that name cannot be settled with finding.
func (names answerNames) check(name string, finding bulk.Finding) error {
	res, exists := names[name]
	if !exists {
		return names.explainMissing(name)
	}

	switch {
	case res.row.prior.HasHarmlessDoubt:
		// The last results had it as unknown, although this run would send it anyway.
		return nil
	case res.outcome != outcomeUnknown:
		return errors.New("that row is not unknown, but still to be sent; leave the flag out, or take the row out of the file")
	case finding == bulk.NotLanded && name != names.of(res.row):
		return names.staleAnswerError(res.row)
	default:
		return nil
	}
}

// changesNothing reports whether an answer is for a row that is done, or repeats a -resend for one that
// is still to be sent.
func (names answerNames) changesNothing(name string, finding bulk.Finding) bool {
	res, exists := names[name]
	if !exists {
		res = names.withoutNumber(name)
	}

	isSentAnyway := res.outcome == outcomeNotStarted && res.row.prior.Resends > 0
	return res.outcome == outcomeDone || isSentAnyway && finding == bulk.NotLanded
}

// withoutNumber returns the row "row-17" for a name such as "row-17@2", or else the zero result.
func (names answerNames) withoutNumber(name string) result {
	beforeNumber := strings.TrimRight(name, "0123456789")
	id := strings.TrimRight(beforeNumber, "@")

	if id == beforeNumber {
		return result{}
	}
	return names[id]
}

// explainMissing returns the error for a name that no row has now.
func (names answerNames) explainMissing(name string) error {
	res := names.withoutNumber(name)

	isOfEarlierSending := res.outcome == outcomeUnknown && res.row.prior.Resends > 0
	if isOfEarlierSending {
		return names.staleAnswerError(res.row)
	}
	return errors.New("no row has that id; give the flag once for each id")
}

func (names answerNames) staleAnswerError(r *row) error {
	return fmt.Errorf("that row has been sent again since, and may have landed this time\n"+
		"look again, and then give -landed or -resend with %q", names.of(r))
}
