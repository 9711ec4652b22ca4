// Linkharbor is a command for LinkHarbor's API, built on the SDK's exported API alone.
// It has three subcommands:
//
//	linkharbor check   tests what the SDK assumes against your account
//	linkharbor api     sends one paced, retried call and prints the reply
//	linkharbor fake    serves the fake of package linkharbortest on loopback
//
// Credentials come from the environment and never from a flag, so that they do not show
// in a list of processes or in a shell's history. Run "linkharbor --help" for the
// variables and the exit codes.
//
// Each subcommand is a function that takes its arguments and the standard streams, and
// returns an error. That error is printed and turned into an exit code in one place,
// which is exit.go.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"
)

const usage = `linkharbor is an unofficial command for LinkHarbor's API.

Usage:
  linkharbor check [--json]     test what the SDK assumes against your account
  linkharbor api [flags] PATH   send one paced, retried call and print the reply
  linkharbor fake [flags]       serve a fake of the service on loopback

Add --help to a command for its flags. Credentials come from the environment only:
LH_KEY_ID, LH_KEY_SECRET and, for another address than the service's, LH_BASE_URL.

Exit codes:
  0  success
  1  the call failed, or a check does not hold
  2  wrong arguments or environment
  3  the key was refused or is locked
  4  try again later: rate limited, out of quota, or the service is down
  5  a write may or may not have happened: check before you send it again
`

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)

	// The first Ctrl-C asks the subcommand to stop. Signals are not caught after that, so
	// a second one ends the process at once.
	context.AfterFunc(ctx, stop)

	std := streams{in: os.Stdin, out: os.Stdout, err: os.Stderr}
	os.Exit(run(ctx, os.Args[1:], std))
}

// run runs the subcommand that args name, and returns the exit code.
func run(ctx context.Context, args []string, std streams) int {
	if len(args) == 0 {
		say(std.err, usage)
		return exitUsage
	}

	name := strings.ToLower(strings.TrimSpace(args[0]))
	rest := args[1:]

	var err error
	switch name {
	case "check":
		err = runCheck(ctx, rest, std)
	case "api":
		err = runAPI(ctx, rest, std)
	case "fake":
		err = runFake(ctx, rest, std)
	case "help", "-h", "-help", "--help":
		say(std.out, usage)
	default:
		err = usageError{cause: fmt.Errorf("unknown command %q; the commands are check, api and fake", name)}
	}
	return finish(err, std)
}
