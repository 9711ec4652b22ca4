package main

// This file is the subcommand "linkharbor api".

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"net/http"
	"strings"

	"github.com/linkharbor/linkharbor"
)

const apiHelp = `Usage: linkharbor api [-X METHOD] [-H "Name: value"] [-d JSON|@file|@-] [-v] PATH

Sends one paced, retried call, and prints the reply's body. The token is kept in
your cache folder, so a loop of calls makes one exchange.

  linkharbor api /v1/pages
`

// runAPI sends one call, and prints the body of its reply.
func runAPI(ctx context.Context, args []string, std streams) error {
	flags, err := parseAPIFlags(args, std)
	if err != nil {
		return err
	}

	var opts []linkharbor.Option
	if flags.verbose {
		verbose := verboseLog{out: log.New(std.err, "* ", 0)}
		opts = append(opts, linkharbor.WithHooks(verbose.hooks()))
	}
	client, err := flags.connection.newCachingClient(opts...)
	if err != nil {
		return usageError{cause: err}
	}

	call, err := flags.call(ctx, std.in)
	if err != nil {
		return usageError{cause: err}
	}
	if err := call.validate(client); err != nil {
		return usageError{cause: err}
	}

	if call.isWrite() {
		outliveClosedPipes()
	}
	reply, err := sendGracefully(ctx, client, call, std.err)
	if err != nil {
		return err
	}

	err = printReply(std.out, reply)
	if err != nil && call.isWrite() {
		// An ordinary failure would tell a script that it can send the write again.
		text := fmt.Sprintf("the write landed, so do not send it again, but its reply could not be printed: %v", err)
		return codedError{code: exitUnknown, text: text}
	}
	return err
}

// sendGracefully makes the call. If ctx ends, a request that has left may still finish.
func sendGracefully(ctx context.Context, client *linkharbor.Client, call call, stderr io.Writer) ([]byte, error) {
	finished := announceStop(ctx, stderr)
	defer finished()

	ctx, stop := linkharbor.Graceful(ctx, gracePeriod)
	defer stop()

	var reply []byte
	err := client.Do(ctx, call.method, call.path, call.body, &reply, call.headers...)
	return reply, err
}

// apiFlags is the command line of "linkharbor api".
type apiFlags struct {
	method  string
	path    string
	headers []string
	data    *string // nil without -d, so that an empty -d can be told apart and refused
	verbose bool

	connection connection
}

func parseAPIFlags(args []string, std streams) (apiFlags, error) {
	var parsed apiFlags

	flags := flag.NewFlagSet("api", flag.ContinueOnError)
	flags.StringVar(&parsed.method, "X", "", "the `method`; GET, or POST with -d")
	flags.BoolVar(&parsed.verbose, "v", false, "show each attempt and wait on stderr, without secrets or the query")
	flags.Func("H", "a `header`, as \"Name: value\"; may be given several times", appendTo(&parsed.headers))
	flags.Func("d", "the body: `JSON`, @file, or @- for standard input", func(value string) error {
		parsed.data = &value
		return nil
	})
	parsed.connection.defineFlags(flags)

	paths, err := parseArgs(flags, apiHelp, args, std)
	if err != nil {
		return apiFlags{}, err
	}
	if len(paths) != 1 {
		err := errors.New("api needs one PATH, such as /v1/pages; see linkharbor api --help")
		return apiFlags{}, usageError{cause: err}
	}

	parsed.path = paths[0]
	return parsed, nil
}

// call returns the call that the flags ask for. It reads the file or the input that -d names.
func (f apiFlags) call(ctx context.Context, stdin io.Reader) (call, error) {
	headers, err := parseHeaders(f.headers)
	if err != nil {
		return call{}, err
	}

	var body *linkharbor.RawBody
	defaultMethod := http.MethodGet
	if f.data != nil {
		defaultMethod = http.MethodPost
		body, err = readBody(ctx, *f.data, stdin)
		if err != nil {
			return call{}, err
		}
	}

	method := cleanMethod(cmp.Or(f.method, defaultMethod))
	return call{method: method, path: f.path, body: body, headers: headers}, nil
}

// parseHeaders turns the values of -H into options. Its error does not quote a value, which
// might be a secret.
func parseHeaders(lines []string) ([]linkharbor.CallOption, error) {
	header := http.Header{}
	for _, line := range lines {
		name, value, hasColon := strings.Cut(line, ":")
		if !hasColon {
			return nil, errors.New(`-H needs a name and a value with a colon between them, as in -H "Accept-Language: de"`)
		}
		header.Add(strings.TrimSpace(name), strings.TrimSpace(value))
	}

	// The option keeps one value for a name. To HTTP, a list means the same as several lines.
	var opts []linkharbor.CallOption
	for name, values := range header {
		opts = append(opts, linkharbor.Header(name, strings.Join(values, ", ")))
	}
	return opts, nil
}

// printReply ends JSON with a newline, so that the shell's prompt starts on a line of its
// own. Any other body might be a file, and is printed exactly as it came.
func printReply(out io.Writer, reply []byte) error {
	if json.Valid(reply) && !bytes.HasSuffix(reply, []byte("\n")) {
		reply = append(reply, '\n')
	}

	// Some outputs fail even when they are given nothing, and then no reply has been lost.
	if len(reply) == 0 {
		return nil
	}

	_, err := out.Write(reply)
	return err
}
