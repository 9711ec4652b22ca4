package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"net"
	"strings"
	"time"

	"github.com/linkharbor/linkharbor"
)

const (
	exitOK = iota
	exitFailed
	exitUsage
	exitKey
	exitLater
	exitUnknown
)

type streams struct {
	in       io.Reader
	out, err io.Writer
}

// say writes a message whose loss changes nothing.
func say(w io.Writer, text string) { _, _ = io.WriteString(w, text) }

// usageError is a mistake in the arguments or the environment.
type usageError struct{ error }

// parse takes flags before and after the other arguments, and returns those.
func parse(flags *flag.FlagSet, help string, args []string, std streams) (rest []string, err error) {
	flags.SetOutput(io.Discard)
	for {
		if err := flags.Parse(args); errors.Is(err, flag.ErrHelp) {
			say(std.out, help+"\nFlags:\n")
			flags.SetOutput(std.out)
			flags.PrintDefaults()
			return nil, err
		} else if err != nil {
			return nil, usageError{fmt.Errorf("%w; see linkharbor %s --help", err, flags.Name())}
		}
		if flags.NArg() == 0 {
			return rest, nil
		}
		rest, args = append(rest, flags.Arg(0)), flags.Args()[1:]
	}
}

// parseFlags is parse for a command that takes only flags.
func parseFlags(flags *flag.FlagSet, help string, args []string, std streams) error {
	rest, err := parse(flags, help, args, std)
	if len(rest) > 0 {
		return usageError{fmt.Errorf("%s takes only flags; see linkharbor %[1]s --help", flags.Name())}
	}
	return err
}

// finish prints err, and returns the exit code for it.
func finish(err error, std streams) int {
	if err == nil || errors.Is(err, flag.ErrHelp) {
		return exitOK
	}
	say(std.err, "linkharbor: "+strings.ReplaceAll(err.Error(), "linkharbor: ", "")+"\n")
	at, later := linkharbor.RetryAt(err)
	if later && !errors.Is(err, linkharbor.ErrUnauthorized) { // waiting mends no key
		say(std.err, fmt.Sprintf("linkharbor: try again in %v\n", max(time.Until(at).Round(time.Second), time.Second)))
	}
	var answer *linkharbor.APIError
	switch is := func(target error) bool { return errors.Is(err, target) }; {
	case errors.As(err, new(usageError)):
		return exitUsage
	case is(linkharbor.ErrOutcomeUnknown):
		return exitUnknown
	case is(linkharbor.ErrUnauthorized), is(linkharbor.ErrKeyLocked):
		return exitKey
	case later, is(linkharbor.ErrQuotaExhausted), errors.As(err, new(*net.OpError)), errors.As(err, &answer) && answer.StatusCode > 501:
		return exitLater
	}
	return exitFailed
}
