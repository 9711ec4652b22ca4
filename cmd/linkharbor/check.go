package main

// This file is the subcommand "linkharbor check".
//
// The SDK was written from the vendor's documents. This subcommand tells a user whether a
// live account behaves as those say. It works in three steps: check_observe.go makes the
// requests, check_findings.go compares what came back with what the SDK assumes, and this
// file prints the result.

import (
	"context"
	"encoding/json"
	"flag"
	"io"
	"runtime"
	"strings"
)

const checkHelp = `Usage: linkharbor check [--json]

Tests what the SDK assumes against your account. It only reads, with one token
exchange and two page lists, and exits with 0 only if everything holds.
`

// reportVersion numbers the layout of checkReport, for programs that read it.
const reportVersion = 1

// checkReport is the result of the subcommand. With --json, it is printed as it is.
type checkReport struct {
	Version  int       `json:"version"`
	Go       string    `json:"go"`       // the version of Go that built the command
	OK       bool      `json:"ok"`       // every assumption was tested, and holds
	Requests int       `json:"requests"` // how many were made, the exchange included
	Findings []finding `json:"findings"`
}

// runCheck prints a report. It returns a *checkError unless every assumption holds.
func runCheck(ctx context.Context, args []string, std streams) error {
	flags := flag.NewFlagSet("check", flag.ContinueOnError)
	asJSON := flags.Bool("json", false, "print a report with no secret, token or page content, for a bug report")
	var connection connection
	connection.defineFlags(flags)
	if err := parseOnlyFlags(flags, checkHelp, args, std); err != nil {
		return err
	}

	seen, err := observe(ctx, connection)
	if err != nil {
		return usageError{cause: err}
	}
	report := newReport(seen)

	if *asJSON {
		err = report.writeJSON(std.out)
	} else {
		err = report.writeText(std.out)
	}
	if err != nil {
		return err
	}

	if !report.OK {
		return &checkError{cause: seen.callErr}
	}
	return nil
}

func newReport(seen observations) checkReport {
	report := checkReport{
		Version:  reportVersion,
		Go:       runtime.Version(),
		OK:       true,
		Requests: seen.requests,
		Findings: judgeAll(seen),
	}

	for _, f := range report.Findings {
		if f.Result != holds {
			report.OK = false
		}
	}
	return report
}

// writeText writes one line for each finding.
func (r checkReport) writeText(out io.Writer) error {
	var text strings.Builder
	for _, f := range r.Findings {
		text.WriteString(f.String() + "\n")
	}

	_, err := io.WriteString(out, text.String())
	return err
}

func (r checkReport) writeJSON(out io.Writer) error {
	encoder := json.NewEncoder(out)
	encoder.SetIndent("", "  ")
	return encoder.Encode(r)
}

// checkError says that not every assumption holds. It wraps the error of the call that
// failed, so that the exit code can tell a wrong key from an outage. It leaves that
// error's text out of its own, because the text may quote a reply.
type checkError struct {
	cause error // nil if no call failed
}

func (*checkError) Error() string {
	return "not every check holds"
}

func (e *checkError) Unwrap() error {
	return e.cause
}
