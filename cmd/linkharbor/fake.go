package main

// This file is the subcommand "linkharbor fake".

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/linkharbor/linkharbor/linkharbortest"
)

const fakeHelp = `Usage: linkharbor fake [flags] [-- COMMAND...]

Serves a fake of the service, for programs in any language. It has one page, and a
limit of 600 a minute.

With a COMMAND, it runs that with the fake's address and key in place of yours, and
exits with its code. To rehearse a batch, give it a collection and some trouble:

  linkharbor fake -collection /v1/example -outage 20s -- linkharbor bulk -journal rehearsal.journal rows.jsonl

Without one, it prints the lines that point a shell at it, and serves until Ctrl-C.
`

// maxHeldBodyBytes is how much of a request's body the fake is given. It is more than the
// fake accepts, so a body that is cut to this length is still refused as too large.
const maxHeldBodyBytes = 128 << 10

// fakeFlags is the command line of "linkharbor fake".
type fakeFlags struct {
	address  string
	scenario scenario
	command  []string // empty for none
}

// runFake serves the fake until its command ends or, if it has none, until ctx does.
func runFake(ctx context.Context, args []string, std streams) error {
	flags, err := parseFakeFlags(args, std)
	if err != nil {
		return err
	}
	fake, err := flags.scenario.newFake()
	if err != nil {
		return usageError{cause: err}
	}

	listener, err := net.Listen("tcp", flags.address)
	if err != nil {
		return err
	}
	env := fakeEnvironment(listener.Addr())

	server := &http.Server{Handler: cutLongBodies(fake), ReadHeaderTimeout: time.Minute}
	defer func() { _ = server.Close() }()

	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()

	if len(flags.command) > 0 {
		host, _, _ := net.SplitHostPort(flags.address) // It has been checked.
		return runCommand(ctx, flags.command, slices.Concat(env, withoutProxyFor(host)), std)
	}

	say(std.out, "export "+strings.Join(env, "\nexport ")+"\n")

	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
		return nil
	}
}

func parseFakeFlags(args []string, std streams) (fakeFlags, error) {
	var parsed fakeFlags

	// All that follows "--" is the command's, its flags too.
	separator := slices.Index(args, "--")
	if separator >= 0 {
		parsed.command = args[separator+1:]
		args = args[:separator]
	}

	flags := flag.NewFlagSet("fake", flag.ContinueOnError)
	addr := flags.String("addr", "127.0.0.1:0", "a loopback `address`; port 0 takes a free one")
	parsed.scenario.defineFlags(flags)

	strays, err := parseArgs(flags, fakeHelp, args, std)
	if err != nil {
		return fakeFlags{}, err
	}

	lacksCommand := separator >= 0 && len(parsed.command) == 0
	if len(strays) > 0 || lacksCommand {
		err := errors.New("fake takes only flags, and then -- and a command, as in: linkharbor fake -- linkharbor check")
		return fakeFlags{}, usageError{cause: err}
	}

	address, isLoopback := loopbackAddress(*addr)
	if !isLoopback {
		return fakeFlags{}, usageError{cause: errors.New("-addr must be on loopback, with a port, such as 127.0.0.1:8080")}
	}
	parsed.address = address
	return parsed, nil
}

// fakeEnvironment returns the variables that point a program at the fake, as NAME=value.
func fakeEnvironment(listening net.Addr) []string {
	baseURL := "http://" + listening.String()

	return []string{
		"LH_BASE_URL=" + baseURL,
		"LH_KEY_ID=" + linkharbortest.KeyID,
		"LH_KEY_SECRET=" + linkharbortest.KeySecret,
		"LH_INGEST_URL=" + baseURL + linkharbortest.IngestPath,
		"LH_INGEST_SECRET=" + linkharbortest.IngestSecret,
	}
}

// cutLongBodies keeps a huge upload out of memory. The fake itself reads a body whole, because
// a test may want to look at it.
func cutLongBodies(fake http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		start, err := io.ReadAll(io.LimitReader(r.Body, maxHeldBodyBytes))
		if err != nil {
			panic(http.ErrAbortHandler)
		}

		// A client that cannot finish sending may never read the refusal.
		if _, err := io.Copy(io.Discard, r.Body); err != nil {
			panic(http.ErrAbortHandler)
		}

		shortened := r.Clone(r.Context())
		shortened.Body = io.NopCloser(bytes.NewReader(start))
		fake.ServeHTTP(w, shortened)
	})
}

// loopbackAddress returns the address to listen on for the flag -addr. It reports false
// unless that is on loopback: the fake's key is public, so other machines must not reach it.
func loopbackAddress(flagValue string) (address string, ok bool) {
	host, port, err := net.SplitHostPort(strings.TrimSpace(flagValue))
	if err != nil {
		return "", false
	}

	// To net.Listen, an empty host would mean every interface.
	if host == "" || strings.EqualFold(host, "localhost") {
		host = "127.0.0.1"
	}
	if !net.ParseIP(host).IsLoopback() {
		return "", false
	}
	return net.JoinHostPort(host, port), true
}
