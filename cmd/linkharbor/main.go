// Linkharbor is a command for LinkHarbor's API, built on the SDK.
// It has these subcommands:
//
//	linkharbor check   tests what the SDK assumes against your account
//	linkharbor api     sends one paced, retried call and prints the reply
//	linkharbor bulk    sends a file of requests, and can be stopped and resumed
//	linkharbor proxy   serves the client to programs in any language
//	linkharbor fake    serves the fake of package linkharbortest on loopback, or runs a command against it
//	linkharbor version prints the version of the build
//
// Credentials come from the environment and never from a flag, so that they do not show
// in a list of processes or in a shell's history. Run "linkharbor --help" for the
// variables and the exit codes.
//
// The token is kept in "linkharbor" under the user's cache folder, so a loop of calls makes one
// exchange. If several exit codes apply to a batch, the first of 5, 3, 4 and 1 counts. A batch gives
// 4 only if it stopped with rows left to send.
//
// Each subcommand is a function that takes its arguments and the standard streams, and
// returns an error. That error is printed and turned into an exit code in one place,
// which is exit.go. Ctrl-C ends the subcommand's context; signals.go tells the rest.
package main

import (
	"context"
	"fmt"
	"os"
	"strings"
)

const usage = `linkharbor is an unofficial command for LinkHarbor's API.

Usage:
  linkharbor check [--json]     test what the SDK assumes against your account
  linkharbor api [flags] PATH   send one paced, retried call and print the reply
  linkharbor bulk [flags] FILE  send a file of requests; run it again to resume
  linkharbor proxy [flags]      serve this client to programs in any language
  linkharbor fake [flags]       serve a fake of the service; add -- COMMAND to rehearse on it
  linkharbor version            print the version of this build

Add --help to a command for its flags. Credentials come from the environment:
LH_KEY_ID, LH_KEY_SECRET and, for another address than the service's, LH_BASE_URL.

Exit codes:
  0  success
  1  a call failed, or a check does not hold
  2  wrong arguments, input or environment
  3  the key was refused or is locked
  4  try again later: rate limited, out of quota, or the service is down
  5  a write may have happened, or did and was not printed: check before you send it again

After Ctrl-C, a write that has left is finished and printed. Then the command dies by the signal.
`

func main() {
	ctx := catchSignals()
	std := streams{in: os.Stdin, out: os.Stdout, err: os.Stderr}

	code := run(ctx, os.Args[1:], std)

	// The code alone does not show that this process got a signal, since "fake" passes on its command's code.
	number, wasSignalled := signalOf(ctx)
	if wasSignalled && code == exitBySignal+number {
		raise(number)
	}
	os.Exit(code)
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
	case "bulk":
		err = runBulk(ctx, rest, std)
	case "proxy":
		// A signal is the ordinary way to stop a server, so it does not change the exit code.
		return finish(runProxy(ctx, rest, std), std)
	case "fake":
		return finish(runFake(ctx, rest, std), std)
	case "version", "-version", "--version":
		err = runVersion(rest, std)
	case "help", "-h", "-help", "--help":
		say(std.out, usage)
	default:
		err = usageError{cause: fmt.Errorf("unknown command %q; the commands are check, api, bulk, proxy, fake and version", name)}
	}

	code := finish(err, std)
	if number, wasSignalled := signalOf(ctx); wasSignalled {
		return exitBySignal + number
	}
	return code
}
