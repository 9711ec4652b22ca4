package main

// This file is the subcommand "linkharbor bulk".
//
// Package bulk does the work: pacing, waiting out an outage, and the journal. The subcommand
//
//   - reads its flags (bulk_flags.go) and the requests (bulk_file.go, bulk_row.go, bulk_fields.go,
//     bulk_csv.go, bulk_digest.go);
//   - compares them with what earlier runs have done (bulk_plan.go, bulk_edits.go, bulk_key.go,
//     bulk_settle.go), which is as far as a dry run goes (bulk_dryrun.go);
//   - looks for the rows that are unknown, with -match (bulk_match.go, bulk_match_list.go);
//   - sends them (bulk_job.go, bulk_reply.go), and prints what became of each (bulk_result.go).

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/linkharbor/linkharbor"
)

// runBulk sends the requests of a file, and prints what became of each.
func runBulk(ctx context.Context, args []string, std streams) error {
	flags, err := parseBulkFlags(args, std)
	if err != nil {
		return err
	}

	client, err := newBulkClient(flags)
	if err != nil {
		return usageError{cause: err}
	}
	return runBatch(ctx, flags, client, std)
}

// runBatch is runBulk once that has its flags and its client.
func runBatch(ctx context.Context, flags bulkFlags, client *linkharbor.Client, std streams) error {
	data, err := readInput(ctx, flags.file, std.in, maxFileMiB)
	if err != nil {
		return usageError{cause: err}
	}

	if !flags.dryRun {
		outliveClosedPipes()
	}
	if len(trimText(data)) > 0 {
		say(std.err, "linkharbor: checking the requests and the journal\n")
	}
	p, err := unlessStopped(ctx, "checking", func() (plan, error) {
		return makePlan(flags, client, data)
	})
	if err != nil {
		return usageError{cause: err}
	}

	for _, notice := range p.notices {
		say(std.err, "linkharbor: "+notice+"\n")
	}
	if len(p.batch.rows) == 0 {
		return nil
	}
	if flags.dryRun {
		return p.show(ctx, std)
	}

	results, jobErr := p.batch.send(ctx, p.earlier, p.findings, std.err)
	printErr := printResults(std.out, results)

	return p.batch.conclude(results, jobErr, printErr)
}

// newBulkClient returns the client that checks the rows and, except in a dry run, sends them.
func newBulkClient(flags bulkFlags) (*linkharbor.Client, error) {
	if flags.dryRun {
		// A client must have a key, even if it never makes a call.
		return flags.connection.newClient(linkharbor.WithAPIKey("unused", "unused"))
	}
	return flags.connection.newCachingClient()
}

// conclude returns the error that ends the subcommand. Its text lists what the user must still do. It
// has the exit code of the first case below that applies.
func (b batch) conclude(results []result, jobErr, printErr error) error {
	unknown := idsWith(results, outcomeUnknown)
	failed := idsWith(results, outcomeFailed)
	notStarted := idsWith(results, outcomeNotStarted)
	landedButNotPrinted := printErr != nil && slices.ContainsFunc(results, result.isLandedWrite)

	var lines []string
	if jobErr != nil {
		lines = append(lines, jobMessageOf(jobErr))
	}
	if len(failed)+len(notStarted) > 0 {
		lines = append(lines, b.adviceToResume())
	}
	if len(unknown) > 0 {
		lines = append(lines, b.adviceToSettle(results)...)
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
	case len(unknown) > 0, landedButNotPrinted:
		code = exitUnknown
	case exitCodeOf(jobErr) == exitKey:
		code = exitKey
	case len(notStarted) > 0 && mayWorkLater(jobErr):
		code = exitLater
	}
	return codedError{code: code, text: strings.Join(lines, "\n")}
}

// adviceToSettle names the unknown rows, and says what to do about them.
func (b batch) adviceToSettle(results []result) []string {
	names := newAnswerNames(results)

	var repeatable, others []string
	for _, res := range results {
		switch {
		case res.outcome != outcomeUnknown:
			continue
		case res.row.isSafeToRepeat():
			repeatable = append(repeatable, res.row.id)
		default:
			others = append(others, names.of(res.row))
		}
	}

	lines := matchAdvice(results)
	if len(repeatable) > 0 {
		lines = append(lines, "these rows may or may not have landed, and are safe to repeat: "+listIDs(repeatable),
			"run the command again to send them")
	}
	if len(others) == 0 {
		return lines
	}

	advice := "look each one up, and run the command again with -landed ID or -resend ID"
	if b.flags.match == "" {
		advice += "; or add -match FIELD, which looks for POSTs by a field such as their slug"
	}
	return append(lines, "these rows may or may not have landed: "+listIDs(others), advice)
}

// adviceToResume says how to send the rows that are left.
func (b batch) adviceToResume() string {
	advice := "mend any cause named above, and run the same command again to send the rows that failed or were not started"

	hasSettled := len(b.flags.landed)+len(b.flags.resend) > 0
	if hasSettled {
		advice += "; leave out -landed and -resend, whose answers the journal has kept"
	}
	return advice
}
