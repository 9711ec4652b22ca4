package main

// This file is the subcommand "linkharbor fake".

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/linkharbor/linkharbor/linkharbortest"
)

const fakeHelp = `Usage: linkharbor fake [flags]

Serves a fake of the service until Ctrl-C, for programs in any language, and prints
the lines that point them at it. It has one page, and a limit of 600 a minute.

To rehearse a batch, give it a collection to write to, and some trouble:

  linkharbor fake -collection /v1/example -outage 20s -outage-after 100
`

// maxHeldBodyBytes is how much of a request's body the fake is given. It is more than the
// fake accepts, so a body that is cut to this length is still refused as too large.
const maxHeldBodyBytes = 128 << 10

// fakeEnvironment is the format of the lines that point a shell at the fake.
const fakeEnvironment = `export LH_BASE_URL=http://%[1]s
export LH_KEY_ID=%[2]s
export LH_KEY_SECRET=%[3]s
export LH_INGEST_URL=http://%[1]s%[4]s
export LH_INGEST_SECRET=%[5]s
`

// runFake serves the fake until ctx ends.
func runFake(ctx context.Context, args []string, std streams) error {
	flags := flag.NewFlagSet("fake", flag.ContinueOnError)
	addr := flags.String("addr", "127.0.0.1:0", "a loopback `address`; port 0 takes a free one")
	var scene scene
	scene.defineFlags(flags)
	if err := parseOnlyFlags(flags, fakeHelp, args, std); err != nil {
		return err
	}

	fake, err := scene.newFake()
	if err != nil {
		return usageError{cause: err}
	}

	address, ok := loopbackAddress(*addr)
	if !ok {
		return usageError{cause: errors.New("-addr must be on loopback, with a port, such as 127.0.0.1:8080")}
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}
	server := &http.Server{Handler: cutLongBodies(fake), ReadHeaderTimeout: time.Minute}

	// Closing the server is what makes Serve return.
	stopWatching := context.AfterFunc(ctx, func() { _ = server.Close() })
	defer stopWatching()

	say(std.out, fmt.Sprintf(fakeEnvironment, listener.Addr(),
		linkharbortest.KeyID, linkharbortest.KeySecret, linkharbortest.IngestPath, linkharbortest.IngestSecret))

	err = server.Serve(listener)
	if errors.Is(err, http.ErrServerClosed) {
		return nil
	}
	return err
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
