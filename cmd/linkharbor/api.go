package main

// This file is the subcommand "linkharbor api".

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"io"
	"log"
	"net/http"
	"time"

	"github.com/linkharbor/linkharbor"
)

const apiHelp = `Usage: linkharbor api [-X METHOD] [-d JSON|@file|@-] [-v] PATH

Sends one paced, retried call, and prints the reply's body. The token is kept in
your cache folder, so a loop of calls makes one exchange.

  linkharbor api /v1/pages
`

// gracePeriod is how long a request that has left may still take after Ctrl-C. Cutting
// it off at once would leave the outcome of a write unknown.
const gracePeriod = 5 * time.Second

// apiCall is the call that the command line asks for.
type apiCall struct {
	method  string
	path    string
	body    *linkharbor.RawBody // nil without -d
	verbose bool
}

// runAPI sends one call, and prints the body of its reply.
func runAPI(ctx context.Context, args []string, std streams) error {
	call, err := parseAPICall(args, std)
	if err != nil {
		return err
	}

	client, err := newAPIClient(call.verbose, std.err)
	if err != nil {
		return usageError{cause: err}
	}
	if err := validateCall(ctx, client, call); err != nil {
		return usageError{cause: err}
	}

	ctx, stop := linkharbor.Graceful(ctx, gracePeriod)
	defer stop()

	var reply []byte
	if err := client.Do(ctx, call.method, call.path, call.body, &reply); err != nil {
		return err
	}
	return printReply(std.out, reply)
}

// parseAPICall reads the arguments, and the file or the input that -d names.
func parseAPICall(args []string, std streams) (apiCall, error) {
	flags := flag.NewFlagSet("api", flag.ContinueOnError)
	method := flags.String("X", "", "the `method`; GET, or POST with -d")
	verbose := flags.Bool("v", false, "show each attempt and wait on stderr, without secrets or the query")

	// data stays nil without -d, so that an empty -d can be told apart and refused.
	var data *string
	flags.Func("d", "the body: `JSON`, @file, or @- for standard input", func(value string) error {
		data = &value
		return nil
	})

	paths, err := parseArgs(flags, apiHelp, args, std)
	if err != nil {
		return apiCall{}, err
	}
	if len(paths) != 1 {
		err := errors.New("api needs one PATH, such as /v1/pages; see linkharbor api --help")
		return apiCall{}, usageError{cause: err}
	}

	call := apiCall{path: paths[0], verbose: *verbose}
	defaultMethod := http.MethodGet
	if data != nil {
		defaultMethod = http.MethodPost
		call.body, err = readBody(*data, std.in)
		if err != nil {
			return apiCall{}, usageError{cause: err}
		}
	}
	call.method = cmp.Or(*method, defaultMethod)

	return call, nil
}

// newAPIClient returns a client that keeps its token in the user's cache folder, so that
// the next run of the command needs no exchange.
func newAPIClient(verbose bool, stderr io.Writer) (*linkharbor.Client, error) {
	store, err := linkharbor.FileTokenStore("")
	if err != nil {
		return nil, err
	}

	opts := []linkharbor.Option{linkharbor.WithTokenStore(store)}
	if verbose {
		narrator := narrator{out: log.New(stderr, "* ", 0)}
		opts = append(opts, linkharbor.WithHooks(narrator.hooks()))
	}
	return linkharbor.NewClient(opts...)
}

// validateCall returns an error if the client could never send call, for example because
// its path still holds a placeholder. It sends nothing.
//
// The SDK has no function for this. But Do looks at its arguments before it looks at its
// context. So with a context that has ended, any error but the context's is about them.
func validateCall(ctx context.Context, client *linkharbor.Client, call apiCall) error {
	ended, cancel := context.WithCancel(ctx)
	cancel()

	err := client.Do(ended, call.method, call.path, call.body, nil)
	if errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) {
		return nil
	}
	return err
}

// printReply ends JSON with a newline, so that the shell's prompt starts on a line of its
// own. Any other body might be a file, and is printed exactly as it came.
func printReply(out io.Writer, reply []byte) error {
	if json.Valid(reply) && !bytes.HasSuffix(reply, []byte("\n")) {
		reply = append(reply, '\n')
	}

	_, err := out.Write(reply)
	return err
}
