package main

// This file is the subcommand "linkharbor bulk".
//
// Package bulk does the work: pacing, waiting out an outage, and the journal. The subcommand
// reads the requests (bulk_file.go, bulk_row.go), compares them with what earlier runs have done
// (bulk_resume.go), sends them (bulk_reply.go), and prints what became of each (bulk_result.go).

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/linkharbor/linkharbor"
	"github.com/linkharbor/linkharbor/bulk"
)

const bulkHelp = `Usage: linkharbor bulk [flags] FILE

Sends the requests in FILE, paced, and waits out an outage. FILE has one request a line,
up to 64 MiB in all, and is checked whole before anything is sent:

  {"id": "row-17", "method": "POST", "path": "/v1/example", "body": {"title": "Home"}}

It prints one JSON line for each request, in the file's order, with the outcome done,
failed, unknown or not_started. Run the same command again to resume: a request that is
done or unknown is not sent again. For standard input, give - as FILE, and -journal.
`

// bulkFlags is the command line of "linkharbor bulk".
type bulkFlags struct {
	file       string
	journal    string
	workers    int
	stopAfter  int      // 0 for never
	landed     []string // ids of unknown rows
	resend     []string // ids of unknown rows
	allowEdits bool
}

// batch is a file of requests that has been checked, and the means to send them.
type batch struct {
	flags  bulkFlags
	client *linkharbor.Client
	rows   []*row
}

// runBulk sends the requests of a file, and prints what became of each.
func runBulk(ctx context.Context, args []string, std streams) error {
	flags, err := parseBulkFlags(args, std)
	if err != nil {
		return err
	}

	client, err := newClient()
	if err != nil {
		return usageError{cause: err}
	}
	rows, err := readRows(ctx, flags.file, std.in, client)
	if err != nil {
		return usageError{cause: err}
	}
	if len(rows) == 0 {
		say(std.err, "linkharbor: the input holds no request\n")
		return nil
	}

	b := batch{flags: flags, client: client, rows: rows}
	findings, err := b.resume(std.err)
	if err != nil {
		return usageError{cause: err}
	}

	outliveClosedPipes()
	results, jobErr := b.send(ctx, findings, std.err)
	printErr := printResults(std.out, results)

	return b.conclude(results, jobErr, printErr)
}

func parseBulkFlags(args []string, std streams) (bulkFlags, error) {
	var parsed bulkFlags

	flags := flag.NewFlagSet("bulk", flag.ContinueOnError)
	flags.StringVar(&parsed.journal, "journal", "", "the `file` that records what is done (default FILE.journal)")
	flags.IntVar(&parsed.workers, "workers", 16, "how `many` requests are sent at once; 1 keeps the file's order")
	flags.IntVar(&parsed.stopAfter, "stop-after", 0, "stop when this `many` requests in a row have failed (default never)")
	flags.BoolVar(&parsed.allowEdits, "allow-edits", false, "go on although rows that are done have been edited; they are not sent again")
	flags.Func("landed", "the unknown row with this `id` has landed, so count it as done; may be given several times",
		appendTo(&parsed.landed))
	flags.Func("resend", "the unknown row with this `id` has not landed, so send it again; may be given several times",
		appendTo(&parsed.resend))

	files, err := parseArgs(flags, bulkHelp, args, std)
	if err != nil {
		return bulkFlags{}, err
	}
	if len(files) != 1 {
		return bulkFlags{}, usageError{cause: errors.New("bulk needs one FILE; see linkharbor bulk --help")}
	}
	if parsed.workers < 1 {
		return bulkFlags{}, usageError{cause: errors.New("-workers must be at least 1")}
	}
	if parsed.stopAfter < 0 {
		return bulkFlags{}, usageError{cause: errors.New("-stop-after takes no negative number")}
	}

	parsed.file = strings.TrimSpace(files[0])
	parsed.journal = strings.TrimSpace(parsed.journal)
	if parsed.journal != "" {
		return parsed, nil
	}

	if isStream(parsed.file) {
		err := errors.New("standard input or a pipe has no name for its journal; give one, as in -journal rows.journal")
		return bulkFlags{}, usageError{cause: err}
	}
	parsed.journal = parsed.file + ".journal"
	return parsed, nil
}

// isStream reports whether name stands for whatever is fed to the command this time. A journal
// beside such a name would mix up the rows of different batches.
func isStream(name string) bool {
	// These count even when a shell has connected them to an ordinary file.
	isDescriptor := name == stdinName || name == "/dev/stdin" || filepath.Dir(name) == "/dev/fd"
	if isDescriptor {
		return true
	}

	// If the file is missing, reading it will say so.
	info, err := os.Stat(name)
	return err == nil && !info.Mode().IsRegular() && !info.IsDir()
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
		return sendRow(ctx, b.client, r)
	}

	replies, report, err := bulk.Map(ctx, b.client, b.rows, do, slices.Concat(journalOpts, opts)...)
	return resultsOf(b.rows, replies, report), err
}

// conclude returns the error that ends the subcommand. It says all that is left to do, and has the
// exit code of the first case below that applies.
func (b batch) conclude(results []result, jobErr, printErr error) error {
	unknown := idsWith(results, outcomeUnknown)
	failed := idsWith(results, outcomeFailed)
	notStarted := idsWith(results, outcomeNotStarted)
	lostProof := printErr != nil && slices.ContainsFunc(results, result.isLandedWrite)

	var lines []string
	if jobErr != nil {
		lines = append(lines, jobMessageOf(jobErr))
	}
	if len(failed)+len(notStarted) > 0 {
		lines = append(lines, "run the same command again to send the rows that failed or were not started")
	}
	if len(unknown) > 0 {
		lines = append(lines, "these rows may or may not have landed: "+listIDs(unknown),
			"look each one up, and run the command again with -landed ID or -resend ID")
	}
	if printErr != nil {
		lines = append(lines, fmt.Sprintf("the results could not be printed: %v", printErr),
			fmt.Sprintf("the requests that are done have landed; %s has their results, "+
				"and the same command prints them without sending them again", b.flags.journal))
	}
	if len(lines) == 0 {
		return nil
	}

	code := exitFailed
	switch {
	case len(unknown) > 0, lostProof:
		code = exitUnknown
	case exitCodeOf(jobErr) == exitKey:
		code = exitKey
	case len(notStarted) > 0 && mayWorkLater(jobErr):
		code = exitLater
	}
	return codedError{code: code, text: strings.Join(lines, "\n")}
}

// jobMessageOf returns the text of an error from package bulk, without that package's prefix.
func jobMessageOf(err error) string {
	return strings.TrimPrefix(messageOf(err), "bulk: ")
}

// listIDs quotes the first few ids for a message.
func listIDs(ids []string) string {
	const maxListed = 20

	var quoted []string
	for _, id := range ids[:min(len(ids), maxListed)] {
		quoted = append(quoted, fmt.Sprintf("%q", id))
	}

	list := strings.Join(quoted, ", ")
	if len(ids) > maxListed {
		list += fmt.Sprintf(" and %d more", len(ids)-maxListed)
	}
	return list
}
