package main

// This file holds what all subcommands need to read arguments and write messages.

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"strings"
)

// streams are the standard input, output and error. Tests give their own. err must be safe for
// concurrent use, as a file is: the notice of a signal comes from a goroutine of its own.
type streams struct {
	in  io.Reader
	out io.Writer
	err io.Writer
}

// say writes a message for the user. If that fails, there is nowhere left to report it.
func say(w io.Writer, text string) {
	_, _ = io.WriteString(w, text)
}

// messageOf returns the text of err without the SDK's prefix. The SDK starts each error
// with that prefix, so an error that wraps others would show it several times.
func messageOf(err error) string {
	return strings.ReplaceAll(err.Error(), "linkharbor: ", "")
}

// usageError is a mistake in the arguments or the environment. It has no Unwrap method,
// so that its cause cannot be taken for a failure of the service.
type usageError struct {
	cause error
}

func (e usageError) Error() string {
	return e.cause.Error()
}

// parseArgs sets flags from args, and returns the arguments that are not flags. Flags may
// come before or after those.
//
// For -h or --help, it prints help and the list of flags, and returns flag.ErrHelp.
// Any other error is a usageError.
func parseArgs(flags *flag.FlagSet, help string, args []string, std streams) ([]string, error) {
	// Package flag would print each error itself, and finish would then print it again.
	flags.SetOutput(io.Discard)

	var positional []string
	for {
		err := flags.Parse(args)
		if errors.Is(err, flag.ErrHelp) {
			printHelp(flags, help, std.out)
			return nil, err
		}
		if err != nil {
			return nil, usageError{cause: fmt.Errorf("%w; see linkharbor %s --help", err, flags.Name())}
		}
		if flags.NArg() == 0 {
			return positional, nil
		}

		// Parse stops at the first argument that is not a flag. Keep it, and go on after it.
		positional = append(positional, flags.Arg(0))
		args = flags.Args()[1:]
	}
}

// parseOnlyFlags is parseArgs for a subcommand that takes nothing but flags.
func parseOnlyFlags(flags *flag.FlagSet, help string, args []string, std streams) error {
	positional, err := parseArgs(flags, help, args, std)
	if err != nil {
		return err
	}

	if len(positional) > 0 {
		name := flags.Name()
		return usageError{cause: fmt.Errorf("%s takes only flags; see linkharbor %s --help", name, name)}
	}
	return nil
}

// appendTo returns the function for a flag that may be given several times.
func appendTo(values *[]string) func(string) error {
	return func(value string) error {
		*values = append(*values, value)
		return nil
	}
}

func printHelp(flags *flag.FlagSet, help string, out io.Writer) {
	say(out, help)

	hasFlags := false
	flags.VisitAll(func(*flag.Flag) { hasFlags = true })
	if !hasFlags {
		return
	}

	say(out, "\nFlags:\n")
	flags.SetOutput(out)
	flags.PrintDefaults()
}
