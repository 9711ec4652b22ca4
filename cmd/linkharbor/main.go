// Linkharbor checks an account, sends one call, or serves a fake of the service.
// Run "linkharbor --help".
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
	context.AfterFunc(ctx, stop) // a second Ctrl-C ends the process
	os.Exit(run(ctx, os.Args[1:], streams{os.Stdin, os.Stdout, os.Stderr}))
}

func run(ctx context.Context, args []string, std streams) int {
	if len(args) == 0 {
		say(std.err, usage)
		return exitUsage
	}
	var err error
	switch name := strings.ToLower(strings.TrimSpace(args[0])); name {
	case "check":
		err = check(ctx, args[1:], std)
	case "api":
		err = api(ctx, args[1:], std)
	case "fake":
		err = serveFake(ctx, args[1:], std)
	case "help", "-h", "-help", "--help":
		say(std.out, usage)
	default:
		err = usageError{fmt.Errorf("unknown command %q; the commands are check, api and fake", name)}
	}
	return finish(err, std)
}
