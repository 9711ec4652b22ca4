package main

import (
	"errors"
	"flag"
	"os"
	"path/filepath"
	"strings"
)

// This file reads the command line of "linkharbor bulk".

const bulkHelp = `Usage: linkharbor bulk [flags] FILE

Sends the requests in FILE, paced, and waits out an outage. FILE may have up to 64 MiB,
and is checked whole before anything is sent.

With -X and -path, FILE is CSV. The column id names a row, {column} in the path is filled
in from it, and its other cells are the body, as strings:

  linkharbor bulk -X POST -path /v1/example rows.csv

Without them, FILE is JSON Lines, with one request a line:

  {"id": "row-17", "method": "POST", "path": "/v1/example", "body": {"title": "Home"}}

It prints one JSON line for each request, in the file's order, with the outcome done,
failed, unknown or not_started. Run the same command again to resume: a request that is
done is not sent again, and nor is a POST or PATCH that is unknown. Add -match to have the
unknown POSTs looked for, and sent again if they are not there. For standard input,
give - as FILE, and -journal.

With -dry-run, it prints each request and what a real run would do with it: send, skip,
hold or settle. That needs no key, sends nothing, and leaves the journal as it is.
`

// bulkFlags is the command line of "linkharbor bulk".
type bulkFlags struct {
	file       string
	journal    string
	workers    int
	stopAfter  int      // 0 for never
	landed     []string // ids of unknown rows
	resend     []string // ids of unknown rows
	match      string   // the field by which unknown POSTs are looked for, or empty
	allowEdits bool
	dryRun     bool
	csv        csvTemplate
	connection connection
}

func parseBulkFlags(args []string, std streams) (bulkFlags, error) {
	var parsed bulkFlags

	flags := flag.NewFlagSet("bulk", flag.ContinueOnError)
	flags.StringVar(&parsed.journal, "journal", "", "the `file` that records what is done (default FILE.journal)")
	flags.IntVar(&parsed.workers, "workers", 16, "how `many` requests are sent at once; 1 keeps the file's order")
	flags.IntVar(&parsed.stopAfter, "stop-after", 0, "stop when this `many` requests in a row have failed (default never)")
	flags.BoolVar(&parsed.allowEdits, "allow-edits", false,
		"go on although the key was rotated, or rows that were sent have been edited or replaced; "+
			"one that kept its id is not sent again, one with a new id is")
	flags.BoolVar(&parsed.dryRun, "dry-run", false, "check FILE and the journal, and print what would be done with each request")
	flags.Func("landed", "the unknown row with this `id` has landed, so count it as done; may be given several times",
		appendTo(&parsed.landed))
	flags.Func("resend", "the unknown row with this `id` has not landed, so send it again; may be given several times",
		appendTo(&parsed.resend))
	flags.Func("match", "settle each unknown POST: list its path, and look for a thing with the row's value in this `field`",
		func(typed string) error {
			parsed.match = strings.TrimSpace(typed)
			if parsed.match == "" {
				return errors.New("it needs the name of a field, such as slug")
			}
			return nil
		})
	parsed.csv.defineFlags(flags)
	parsed.connection.defineFlags(flags)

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
	if err := parsed.csv.checkComplete(); err != nil {
		return bulkFlags{}, usageError{cause: err}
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
