package main

import (
	"errors"
	"flag"
	"fmt"
	"net"
	"strings"
	"time"

	"github.com/linkharbor/linkharbor"
	"github.com/linkharbor/linkharbor/internal/outcome"
)

// The exit codes. Scripts depend on these numbers, and the usage text lists them.
const (
	exitOK      = 0
	exitFailed  = 1 // any failure that has no code of its own
	exitUsage   = 2 // the arguments or the environment are wrong
	exitKey     = 3 // the key was refused or is locked
	exitLater   = 4 // the same command may work later
	exitUnknown = 5 // a write may have happened, or did and its reply was not printed

	// exitBySignal plus a signal's number is what a shell shows for a death by that signal.
	exitBySignal = 128
)

// codedError is a failure whose exit code the subcommand has chosen.
type codedError struct {
	code int
	text string
}

func (e codedError) Error() string {
	return e.text
}

// finish prints the error that a subcommand returned, if any, and returns the exit code.
func finish(err error, std streams) int {
	if err == nil || errors.Is(err, flag.ErrHelp) {
		return exitOK
	}

	var passedOn commandExit
	if errors.As(err, &passedOn) {
		return int(passedOn)
	}

	for line := range strings.SplitSeq(messageOf(err), "\n") {
		say(std.err, "linkharbor: "+line+"\n")
	}

	// The error of a refused key names a time too, but waiting does not mend the key.
	retryAt, namesTime := linkharbor.RetryAt(err)
	if namesTime && !errors.Is(err, linkharbor.ErrUnauthorized) {
		wait := max(time.Until(retryAt).Round(time.Second), time.Second)
		say(std.err, fmt.Sprintf("linkharbor: try again in %v\n", wait))
	}

	return exitCodeOf(err)
}

// exitCodeOf returns the exit code for a failure. One error can fit several cases, so
// their order matters. A write that got a 502 is an example: the service is down, but a
// script that took that as a reason to try again might make the write twice.
func exitCodeOf(err error) int {
	var coded codedError
	var mistake usageError

	switch {
	case errors.As(err, &coded):
		return coded.code
	case errors.As(err, &mistake):
		return exitUsage
	case errors.Is(err, linkharbor.ErrOutcomeUnknown):
		return exitUnknown
	case isKeyRefused(err):
		return exitKey
	case mayWorkLater(err):
		return exitLater
	default:
		return exitFailed
	}
}

// isKeyRefused reports whether err is about the key. A 401 that only one row of a batch gets is not.
func isKeyRefused(err error) bool {
	callOutcome, isFromCall := outcome.Of(err)
	isAboutOneRequest := isFromCall && callOutcome.Level == outcome.RequestLevel

	isRefusal := errors.Is(err, linkharbor.ErrUnauthorized) || errors.Is(err, linkharbor.ErrKeyLocked)
	return isRefusal && !isAboutOneRequest
}

// mayWorkLater reports whether err is a failure that waiting could cure.
func mayWorkLater(err error) bool {
	// The server or the client has said when to come back.
	if _, namesTime := linkharbor.RetryAt(err); namesTime {
		return true
	}

	callOutcome, isFromCall := outcome.Of(err)
	if !isFromCall {
		return false
	}

	switch callOutcome.Class {
	case outcome.NoAnswer, outcome.ServerError, outcome.Unavailable, outcome.RateLimited, outcome.QuotaExhausted:
		return true
	case outcome.Misconfigured:
		// The host may be misspelt. But each run is a new client, so this is also how a
		// network that is down for a moment looks.
		return errors.As(err, new(*net.DNSError))
	default:
		return false
	}
}
