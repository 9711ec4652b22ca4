package main

// This file runs a batch as a job of package bulk.

import (
	"context"
	"errors"
	"io"
	"net/http"
	"slices"

	"github.com/linkharbor/linkharbor"
	"github.com/linkharbor/linkharbor/bulk"
	"github.com/linkharbor/linkharbor/internal/rowstate"
)

// batch is a file of requests that has been checked, and the means to send them.
type batch struct {
	flags  bulkFlags
	client *linkharbor.Client
	rows   []*row

	// gone are the replies to done rows that are no longer in the file.
	gone []*reply
}

// journalOptions say where the rows are recorded, and how they are known there.
func (b batch) journalOptions() []bulk.Option {
	opts := []bulk.Option{
		bulk.Journal(b.flags.journal),
		bulk.ID(func(r *row) string { return r.id }),
	}
	if b.flags.allowEdits {
		opts = append(opts, bulk.AllowEdits())
	}
	return opts
}

// inspect reads the journal, and stores in each row what the journal says of it.
func (b batch) inspect() (*bulk.Inspection[*row, *reply], error) {
	// Edits are allowed here because the plan checks for them itself, with a message that names the rows.
	opts := append(b.journalOptions(), bulk.AllowEdits())

	found, err := bulk.Inspect[*row, *reply](b.rows, opts...)
	if err != nil {
		return nil, err
	}

	for i, state := range rowstate.JournalOf(found).Rows {
		b.rows[i].prior = state
	}
	return found, nil
}

// send runs the job, and shows its progress on stderr. earlier has each row's result before this run.
// findings settle unknown rows, by their id. It returns a result for each row, in the file's order, and the
// error of bulk.Map.
func (b batch) send(ctx context.Context, earlier []result, findings map[string]bulk.Finding, stderr io.Writer) ([]result, error) {
	finished := announceStop(ctx, stderr)
	defer finished()

	results, err := b.runJob(ctx, b.rows, earlier, findings, stderr)

	// -match gets one look at the rows that this run has left unknown, unless the batch has stopped.
	hasStopped := ctx.Err() != nil || len(idsWith(results, outcomeNotStarted)) > 0
	if b.flags.match == "" || hasStopped {
		return results, err
	}

	var newDoubts []*row
	for _, res := range results {
		if res.outcome == outcomeUnknown && res.row.method == http.MethodPost && res.row.matchErr == nil {
			newDoubts = append(newDoubts, res.row)
		}
	}
	if len(newDoubts) == 0 {
		return results, err
	}

	// The first job has changed what the journal says of these rows.
	if _, err := b.inspect(); err != nil {
		return results, err
	}

	results, err = b.runJob(ctx, newDoubts, results, nil, stderr)
	if err == nil || errors.As(err, new(rowstate.SummaryError)) {
		err = summaryOf(results)
	}
	return results, err
}

// runJob runs some or all of the file's rows. current has a result for every row of the file. runJob returns
// a copy of it, in which the results of the rows that it ran are brought up to date.
func (b batch) runJob(
	ctx context.Context, rows []*row, current []result, findings map[string]bulk.Finding, stderr io.Writer,
) ([]result, error) {
	match := &matcher{client: b.client, field: b.flags.match, stderr: stderr, current: current, gone: b.gone}

	settle := func(ctx context.Context, r *row) bulk.Finding {
		finding, isAnswered := findings[r.id]
		if !isAnswered && b.flags.match != "" {
			finding = match.find(ctx, r)
		}

		if finding == bulk.NotLanded {
			r.prior.Resends++
		}
		return finding
	}

	do := func(ctx context.Context, r *row) (*reply, error) {
		// The job does not ask about a row that is safe to repeat, so -landed takes effect here.
		if findings[r.id] == bulk.Landed {
			return nil, nil
		}
		return b.sendRow(ctx, r)
	}

	opts := append(b.journalOptions(),
		bulk.Workers(b.flags.workers),
		bulk.Grace(gracePeriod),
		bulk.Progress(wholeFilePrinter(stderr, rows, current)),
		bulk.Settle(settle),
	)
	if b.flags.stopAfter > 0 {
		opts = append(opts, bulk.StopAfterFailures(b.flags.stopAfter))
	}

	replies, report, err := bulk.Map(ctx, b.client, rows, do, opts...)

	results := slices.Clone(current)
	fillResults(results, rows, replies, report)
	return results, err
}

// wholeFilePrinter shows the progress of a job that may have only some of the file's rows. It adds the other
// rows to the counts, so that those are always for the whole file.
func wholeFilePrinter(stderr io.Writer, rows []*row, current []result) func(bulk.Status) {
	others := map[rowOutcome]int{}
	for _, res := range current {
		others[res.outcome]++
	}
	for _, r := range rows {
		others[current[r.index].outcome]--
	}

	printer := bulk.Printer(stderr)
	return func(status bulk.Status) {
		status.Total = len(current)
		status.Done += others[outcomeDone]
		status.Failed += others[outcomeFailed]
		status.Unknown += others[outcomeUnknown]
		printer(status)
	}
}
