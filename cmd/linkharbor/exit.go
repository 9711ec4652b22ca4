package main

import (
	"errors"
	"flag"
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/linkharbor/linkharbor"
)

// The exit codes. Scripts depend on these numbers, and the usage text lists them.
const (
	exitOK      = 0
	exitFailed  = 1 // any failure that has no code of its own
	exitUsage   = 2 // the arguments or the environment are wrong
	exitKey     = 3 // the key was refused or is locked
	exitLater   = 4 // the same command may work later
	exitUnknown = 5 // a write may or may not have happened
)

// finish prints the error that a subcommand returned, if any, and returns the exit code.
func finish(err error, std streams) int {
	if err == nil || errors.Is(err, flag.ErrHelp) {
		return exitOK
	}

	say(std.err, "linkharbor: "+messageOf(err)+"\n")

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
	var mistake usageError

	switch {
	case errors.As(err, &mistake):
		return exitUsage
	case errors.Is(err, linkharbor.ErrOutcomeUnknown):
		return exitUnknown
	case errors.Is(err, linkharbor.ErrUnauthorized), errors.Is(err, linkharbor.ErrKeyLocked):
		return exitKey
	case mayWorkLater(err):
		return exitLater
	default:
		return exitFailed
	}
}

// mayWorkLater reports whether err is a failure that waiting could cure.
func mayWorkLater(err error) bool {
	// The server or the client has said when to come back.
	if _, namesTime := linkharbor.RetryAt(err); namesTime {
		return true
	}

	// The daily quota comes back, even if the reply did not say when.
	if errors.Is(err, linkharbor.ErrQuotaExhausted) {
		return true
	}

	// The service could not be reached.
	var networkErr *net.OpError
	if errors.As(err, &networkErr) {
		return true
	}

	// A status from 502 up says that the service is down or overloaded. A 500 or a 501
	// may well be the fault of this request, and would then come again.
	var apiErr *linkharbor.APIError
	return errors.As(err, &apiErr) && apiErr.StatusCode >= http.StatusBadGateway
}
