package main

// This file runs a batch as a job of package bulk.

import (
	"context"
	"io"

	"github.com/linkharbor/linkharbor"
	"github.com/linkharbor/linkharbor/bulk"
)

// batch is a file of requests that has been checked, and the means to send them.
type batch struct {
	flags   bulkFlags
	client  *linkharbor.Client
	account accountMark
	rows    []*row
}

// journalOptions say where the rows are recorded, and how they are known there.
func (b batch) journalOptions() []bulk.Option {
	return []bulk.Option{
		bulk.Journal(b.flags.journal),
		bulk.ID(func(r *row) string { return r.id }),
	}
}

// send runs the job, and shows its progress on stderr. findings settle unknown rows, by their id.
// It returns a result for each row, in their order, and the error of bulk.Map.
func (b batch) send(ctx context.Context, findings map[string]bulk.Finding, stderr io.Writer) ([]result, error) {
	finished := announceStop(ctx, stderr)
	defer finished()

	opts := append(b.journalOptions(),
		bulk.Workers(b.flags.workers),
		bulk.Grace(gracePeriod),
		bulk.Progress(bulk.Printer(stderr)),
		bulk.Settle(func(_ context.Context, r *row) bulk.Finding { return findings[r.id] }),
	)
	if b.flags.stopAfter > 0 {
		opts = append(opts, bulk.StopAfterFailures(b.flags.stopAfter))
	}

	replies, report, err := bulk.Map(ctx, b.client, b.rows, b.sendRow, opts...)
	return resultsOf(b.rows, replies, report), err
}
