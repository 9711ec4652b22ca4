package main

// This file is the subcommand "linkharbor proxy".

import (
	"cmp"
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

Serves this client to programs in any language, and prints the lines that point them
at it. They keep their key and change their base URL. They then take turns at one
budget, with safe retries. A write that may have landed gets the status 520.

A call may have the headers "Prefer: wait=SECONDS" and "Priority: u=0", for urgent.
The page at /-/ shows how the proxy is doing, and so does /-/health, as JSON.
After Ctrl-C or SIGTERM, waiting calls get a 503, and those in flight finish.
`

// proxyEnvironment is the format of the lines that point a shell at the proxy. Without no_proxy,
// curl and Python would send the key's secret to any proxy that http_proxy names, in clear text. A "*"
// there is left as it is, since it means all hosts only when it stands alone.
const proxyEnvironment = `export LH_BASE_URL=http://%[1]s
export no_proxy="${no_proxy:-${NO_PROXY-}}"
[ "$no_proxy" = '*' ] || no_proxy="%[2]s,$no_proxy"
export NO_PROXY="$no_proxy"
`

// drainPeriod is how long kept connections are still served once the last call has ended.
const drainPeriod = time.Second

// proxyFlags is the command line of "linkharbor proxy".
type proxyFlags struct {
	address  string
	keysFile string // empty if the key comes from the environment
	reserve  float64
	maxWait  time.Duration
	timeout  time.Duration
}

// runProxy serves the proxy until ctx ends.
func runProxy(ctx context.Context, args []string, std streams) error {
	flags, err := parseProxyFlags(args, std)
	if err != nil {
		return err
	}

	var keys []proxy.Key
	if flags.keysFile != "" {
		keys, err = readKeys(ctx, flags.keysFile, std.in)
		if err != nil {
			return usageError{cause: fmt.Errorf("-keys: %w", err)}
		}
	}

	listener, err := net.Listen("tcp", flags.address)
	if err != nil {
		return err
	}

	// This is needed only if we return before serving.
	defer func() { _ = listener.Close() }()

	// To Config, a MaxWait of 0 means the default. Any other time under a second means no waiting, as the
	// flag's 0 does.
	maxWait := cmp.Or(flags.maxWait, time.Nanosecond)

	logger := slog.New(slog.NewTextHandler(std.err, nil))
	handler, err := proxy.New(proxy.Config{
		Keys:          keys,
		Addr:          listener.Addr(),
		MaxWait:       maxWait,
		Timeout:       flags.timeout,
		Logger:        logger,
		ClientOptions: proxyClientOptions(flags),
	})
	if err != nil {
		return usageError{cause: err}
	}

	// A script may read the first line and close the pipe.
	outliveClosedPipes()
	handler.CheckKeys(ctx)

	address := reachableAt(listener.Addr())
	host, _, _ := net.SplitHostPort(address.String())
	say(std.out, fmt.Sprintf(proxyEnvironment, address, host))
	logger.Info("serving", slog.String("page", "http://"+address.String()+"/-/"))

	return serveUntilStopped(ctx, listener, handler, logger)
}

// serveUntilStopped serves until ctx ends, and then stops so that no write is left in doubt.
//
// A caller whose write meets a connection just as it is closed cannot tell what became of that write.
// So callers are left to close theirs first, both when idle and at the stop.
func serveUntilStopped(ctx context.Context, listener net.Listener, handler *proxy.Handler, logger *slog.Logger) error {
	server := &http.Server{
		Handler:     handler,
		ReadTimeout: time.Minute,
		IdleTimeout: time.Hour,
		ErrorLog:    slog.NewLogLogger(logger.Handler(), slog.LevelError),
	}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()

	var err error
	select {
	case err = <-failed:
	case <-ctx.Done():
	}
	logger.Info("stopping; requests that have left will finish")

	// The port goes first, so that a caller who is told to close its connection gets no new one.
	_ = listener.Close()
	handler.Close()
	time.Sleep(drainPeriod)

	shutDown(server)
	return err
}

func parseProxyFlags(args []string, std streams) (proxyFlags, error) {
	var parsed proxyFlags

	flags := flag.NewFlagSet("proxy", flag.ContinueOnError)
	addr := flags.String("addr", "127.0.0.1:0", "the `address` to listen on; port 0 takes a free one")
	allowUnencrypted := flags.Bool("allow-unencrypted", false,
		"allow an -addr beyond loopback, although the key and all calls then cross the network unencrypted")
	flags.Func("keys", "a `file` with id:secret on each line, in place of LH_KEY_ID and LH_KEY_SECRET", func(name string) error {
		parsed.keysFile = strings.TrimSpace(name)
		if parsed.keysFile == "" {
			return errors.New("the file's name is empty")
		}
		return nil
	})
	flags.Float64Var(&parsed.reserve, "reserve", 0,
		"the `share` of each minute's limit, such as 0.1, that is left to urgent calls and other programs")
	flags.DurationVar(&parsed.maxWait, "max-wait", 2*time.Minute, "the longest `time` that a call waits")
	flags.DurationVar(&parsed.timeout, "timeout", 30*time.Second, "the `time` that the service has to answer a request")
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
	if parsed.timeout <= 0 {
		return proxyFlags{}, usageError{cause: errors.New("-timeout needs a time above 0, such as 90s")}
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
