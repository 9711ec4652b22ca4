package main

// This file runs a batch as a job of package bulk.

import (
	"context"
	"io"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/linkharbor/linkharbor"
	"github.com/linkharbor/linkharbor/bulk"
	"github.com/linkharbor/linkharbor/internal/address"
)

// batch is a file of requests that has been checked, and the means to send them.
type batch struct {
	flags  bulkFlags
	client *linkharbor.Client
	rows   []*row

	// isLocal says that the client calls a server on this machine.
	isLocal bool
}

// callsThisMachine reports whether LH_BASE_URL names a server on this machine.
func callsThisMachine() bool {
	base, err := url.Parse(strings.TrimSpace(os.Getenv("LH_BASE_URL")))
	return err == nil && address.IsThisMachine(base.Hostname())
}

// send runs the job, and shows its progress on stderr. findings settle unknown rows, by their id.
func (b batch) send(ctx context.Context, findings map[string]bulk.Finding, stderr io.Writer) ([]result, error) {
	finished := announceStop(ctx, stderr)
	defer finished()

	opts := []bulk.Option{
		bulk.Workers(b.flags.workers),
		bulk.Grace(gracePeriod),
		bulk.Progress(bulk.Printer(stderr)),
		bulk.Settle(func(_ context.Context, r *row) bulk.Finding { return findings[r.id] }),
	}
	if b.flags.stopAfter > 0 {
		opts = append(opts, bulk.StopAfterFailures(b.flags.stopAfter))
	}
	return b.runJob(ctx, opts...)
}

// runJob runs the rows as a job on the journal. It returns a result for each row, in their
// order, and the error of bulk.Map.
func (b batch) runJob(ctx context.Context, opts ...bulk.Option) ([]result, error) {
	journalOpts := []bulk.Option{
		bulk.Journal(b.flags.journal),
		bulk.ID(func(r *row) string { return r.id }),
	}
	do := func(ctx context.Context, r *row) (reply, error) {
		return sendRow(ctx, b.client, r, b.isLocal)
	}

	replies, report, err := bulk.Map(ctx, b.client, b.rows, do, slices.Concat(journalOpts, opts)...)
	return resultsOf(b.rows, replies, report), err
}
