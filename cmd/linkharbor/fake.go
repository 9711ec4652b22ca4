package main

// This file is the subcommand "linkharbor fake".

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/linkharbor/linkharbor"
	"github.com/linkharbor/linkharbor/linkharbortest"
)

const fakeHelp = `Usage: linkharbor fake [-addr 127.0.0.1:0]

Serves a fake of the service until Ctrl-C, for programs in any language, and prints
the lines that point them at it. It has one page, and a limit of 600 a minute.
`

// fakeEnvironment is the format of the lines that point a shell at the fake.
const fakeEnvironment = `export LH_BASE_URL=http://%s
export LH_KEY_ID=%s
export LH_KEY_SECRET=%s
`

// runFake serves the fake until ctx ends.
func runFake(ctx context.Context, args []string, std streams) error {
	flags := flag.NewFlagSet("fake", flag.ContinueOnError)
	addr := flags.String("addr", "127.0.0.1:0", "a loopback `address`; port 0 takes a free one")
	if err := parseOnlyFlags(flags, fakeHelp, args, std); err != nil {
		return err
	}

	address, ok := loopbackAddress(*addr)
	if !ok {
		return usageError{cause: errors.New("-addr must be on loopback, with a port, such as 127.0.0.1:8080")}
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		// Only the text is kept. From a *net.OpError, the exit code would say that the
		// service is down.
		return errors.New(err.Error())
	}

	fake := linkharbortest.New()
	fake.SetPages(linkharbor.Page{ID: "1", Slug: "home", Title: "Home"})
	server := &http.Server{Handler: fake, ReadHeaderTimeout: time.Minute}

	// Closing the server is what makes Serve return.
	stopWatching := context.AfterFunc(ctx, func() { _ = server.Close() })
	defer stopWatching()

	say(std.out, fmt.Sprintf(fakeEnvironment, listener.Addr(), linkharbortest.KeyID, linkharbortest.KeySecret))

	err = server.Serve(listener)
	if errors.Is(err, http.ErrServerClosed) {
		return nil
	}
	return err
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
