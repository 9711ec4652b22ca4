package main

import (
	"cmp"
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

func serveFake(ctx context.Context, args []string, std streams) error {
	flags := flag.NewFlagSet("fake", flag.ContinueOnError)
	addr := flags.String("addr", "127.0.0.1:0", "a loopback `address`; port 0 takes a free one")
	if err := parseFlags(flags, fakeHelp, args, std); err != nil {
		return err
	}
	host, port, err := net.SplitHostPort(strings.TrimSpace(*addr))
	if strings.EqualFold(host, "localhost") {
		host = ""
	}
	if host = cmp.Or(host, "127.0.0.1"); err != nil || !net.ParseIP(host).IsLoopback() {
		return usageError{errors.New("-addr must be on loopback, with a port, such as 127.0.0.1:8080")}
	}
	listener, err := net.Listen("tcp", net.JoinHostPort(host, port))
	if err != nil {
		return errors.New(err.Error()) // or it would pass for the service being down
	}
	fake := linkharbortest.New()
	fake.SetPages(linkharbor.Page{ID: "1", Slug: "home", Title: "Home"})
	server := &http.Server{Handler: fake, ReadHeaderTimeout: time.Minute}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	say(std.out, fmt.Sprintf("export LH_BASE_URL=http://%s\nexport LH_KEY_ID=%s\nexport LH_KEY_SECRET=%s\n", listener.Addr(), linkharbortest.KeyID, linkharbortest.KeySecret))
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}
