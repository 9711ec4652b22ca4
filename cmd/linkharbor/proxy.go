package main

// This file is the subcommand "linkharbor proxy".

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/linkharbor/linkharbor"
	"github.com/linkharbor/linkharbor/proxy"
)

const proxyHelp = `Usage: linkharbor proxy [flags]

Serves this client to programs in any language, and prints the line that points them
at it. They keep their key and change their base URL. They then share one token and
one paced queue, with safe retries. A write that may have landed gets the status 520.

A call may have the headers "Prefer: wait=SECONDS" and "Priority: u=0", for urgent.
GET /-/health tells how the proxy is doing, and stderr gets a line for each minute.
After Ctrl-C or SIGTERM, waiting calls get a 503, and those in flight finish.
`

// proxyFlags is the command line of "linkharbor proxy".
type proxyFlags struct {
	address string
	reserve float64
	maxWait time.Duration
}

// runProxy serves the proxy until ctx ends.
func runProxy(ctx context.Context, args []string, std streams) error {
	flags, err := parseProxyFlags(args, std)
	if err != nil {
		return err
	}

	listener, err := net.Listen("tcp", flags.address)
	if err != nil {
		return err
	}

	// This is needed only if we return before Serve, which closes it too.
	defer func() { _ = listener.Close() }()

	logs := slog.NewTextHandler(std.err, nil)
	handler, err := proxy.New(proxy.Config{
		Addr:          listener.Addr(),
		MaxWait:       max(flags.maxWait, time.Nanosecond), // To Config, 0 would mean the default.
		Logger:        slog.New(logs),
		ClientOptions: proxyClientOptions(flags),
	})
	if err != nil {
		return usageError{cause: err}
	}

	// A script may read the first line and close the pipe.
	outliveClosedPipes()
	say(std.out, fmt.Sprintf("export LH_BASE_URL=http://%s\n", reachableAt(listener.Addr())))

	// A caller whose write meets an idle connection just as it is closed cannot tell what became of
	// that write. So callers are left to close theirs first.
	server := &http.Server{
		Handler:     handler,
		ReadTimeout: time.Minute,
		IdleTimeout: time.Hour,
		ErrorLog:    slog.NewLogLogger(logs, slog.LevelError),
	}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()

	select {
	case err = <-failed:
	case <-ctx.Done():
	}

	slog.New(logs).Info("stopping; requests that have left will finish")
	handler.Close()
	shutDown(server)
	return err
}

func parseProxyFlags(args []string, std streams) (proxyFlags, error) {
	var parsed proxyFlags

	flags := flag.NewFlagSet("proxy", flag.ContinueOnError)
	addr := flags.String("addr", "127.0.0.1:0", "the `address` to listen on; port 0 takes a free one")
	allowUnencrypted := flags.Bool("allow-unencrypted", false,
		"allow an -addr beyond loopback, although the key and all calls then cross the network unencrypted")
	flags.Float64Var(&parsed.reserve, "reserve", 0,
		"the `share` of each minute's limit, such as 0.1, that is left to urgent calls and other programs")
	flags.DurationVar(&parsed.maxWait, "max-wait", 2*time.Minute, "the longest `time` that a call waits")
	if err := parseOnlyFlags(flags, proxyHelp, args, std); err != nil {
		return proxyFlags{}, err
	}

	isShare := parsed.reserve >= 0 && parsed.reserve < 1 // false for NaN too
	if !isShare {
		return proxyFlags{}, usageError{cause: errors.New("-reserve must be a share from 0 to below 1, such as 0.1")}
	}
	if parsed.maxWait < 0 {
		return proxyFlags{}, usageError{cause: errors.New("-max-wait takes no negative time")}
	}

	address, err := proxyAddress(strings.TrimSpace(*addr), *allowUnencrypted)
	if err != nil {
		return proxyFlags{}, usageError{cause: err}
	}
	parsed.address = address
	return parsed, nil
}

// proxyAddress returns the address to listen on for the flag -addr.
func proxyAddress(typed string, allowUnencrypted bool) (string, error) {
	_, port, err := net.SplitHostPort(typed)
	if err == nil {
		_, err = net.LookupPort("tcp", port)
	}
	if err != nil {
		return "", errors.New("-addr must be a host and a port, such as 127.0.0.1:8080")
	}

	if allowUnencrypted {
		return typed, nil
	}

	address, isLoopback := loopbackAddress(typed)
	if !isLoopback {
		return "", errors.New("-addr is not on loopback, so the key and all calls would cross the network " +
			"unencrypted; add -allow-unencrypted if that is safe")
	}
	return address, nil
}

func proxyClientOptions(flags proxyFlags) []linkharbor.Option {
	opts := []linkharbor.Option{linkharbor.WithReserve(flags.reserve)}

	// With a store, a restart needs no exchange, and does not forget that the key was refused. A
	// container may have no cache folder, and does without.
	if store, err := linkharbor.FileTokenStore(""); err == nil {
		opts = append(opts, linkharbor.WithTokenStore(store))
	}
	return opts
}

// reachableAt returns the address at which programs on this machine reach a listener.
func reachableAt(listening net.Addr) net.Addr {
	tcp, isTCP := listening.(*net.TCPAddr)
	if isTCP && tcp.IP.IsUnspecified() {
		return &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: tcp.Port}
	}
	return listening
}

// shutDown gives callers a moment to read their last answers. One that has stalled is then cut off.
func shutDown(server *http.Server) {
	ctx, cancel := context.WithTimeout(context.Background(), gracePeriod)
	defer cancel()

	if server.Shutdown(ctx) != nil {
		_ = server.Close()
	}
}
