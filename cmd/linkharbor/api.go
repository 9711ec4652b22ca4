package main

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
	"os"
	"strings"
	"time"

	"github.com/linkharbor/linkharbor"
)

const apiHelp = `Usage: linkharbor api [-X METHOD] [-d JSON|@file|@-] [-v] PATH

Sends one paced, retried call, and prints the reply's body. The token is kept in
your cache folder, so a loop of calls makes one exchange.

  linkharbor api /v1/pages
`

const (
	maxDataBytes = 32 << 20
	gracePeriod  = 5 * time.Second
)

func api(ctx context.Context, args []string, std streams) error {
	flags := flag.NewFlagSet("api", flag.ContinueOnError)
	method := flags.String("X", "", "the `method`; GET, or POST with -d")
	verbose := flags.Bool("v", false, "show each attempt and wait on stderr, without secrets or the query")
	var data *string
	flags.Func("d", "the body: `JSON`, @file, or @- for standard input", func(value string) error { data = &value; return nil })
	paths, err := parse(flags, apiHelp, args, std)
	if err != nil {
		return err
	}
	if len(paths) != 1 {
		return usageError{errors.New("api needs one PATH, such as /v1/pages; see linkharbor api --help")}
	}
	var body *linkharbor.RawBody
	if data != nil {
		if body, err = readData(*data, std.in); err != nil {
			return usageError{err}
		}
		*method = cmp.Or(*method, http.MethodPost)
	}
	store, err := linkharbor.FileTokenStore("")
	if err != nil {
		return usageError{err}
	}
	opts := []linkharbor.Option{linkharbor.WithTokenStore(store)}
	if *verbose {
		opts = append(opts, linkharbor.WithHooks(narrate(log.New(std.err, "* ", 0))))
	}
	client, err := linkharbor.NewClient(opts...)
	if err != nil {
		return usageError{err}
	}
	*method = cmp.Or(*method, http.MethodGet)
	// With its context over, a call fails for that alone, unless it could never be sent.
	over, end := context.WithCancel(ctx)
	end()
	if err := client.Do(over, *method, paths[0], body, nil); !errors.Is(err, context.Canceled) && !errors.Is(err, context.DeadlineExceeded) {
		return usageError{err}
	}
	ctx, stop := linkharbor.Graceful(ctx, gracePeriod)
	defer stop()
	var reply []byte
	if err := client.Do(ctx, *method, paths[0], body, &reply); err != nil {
		return err
	}
	if json.Valid(reply) && !bytes.HasSuffix(reply, []byte("\n")) {
		reply = append(reply, '\n')
	}
	_, err = std.out.Write(reply)
	return err
}

func readData(value string, stdin io.Reader) (*linkharbor.RawBody, error) {
	source := io.Reader(strings.NewReader(value))
	if name, isFile := strings.CutPrefix(strings.TrimSpace(value), "@"); name == "-" && isFile {
		source = stdin
	} else if isFile {
		file, err := os.Open(name)
		if err != nil {
			return nil, fmt.Errorf("-d: %w", err)
		}
		defer func() { _ = file.Close() }() // it was only read
		source = file
	}
	data, err := io.ReadAll(io.LimitReader(source, maxDataBytes+1))
	if err != nil {
		return nil, fmt.Errorf("-d: %w", err)
	}
	if len(data) > maxDataBytes {
		return nil, errors.New("-d: the body is over 32 MiB")
	}
	data = bytes.TrimSpace(bytes.TrimPrefix(data, []byte("\ufeff")))
	if err := json.Unmarshal(data, new(json.RawMessage)); err != nil {
		return nil, fmt.Errorf("-d needs JSON in UTF-8, or @ and a file's name: %w", err)
	}
	body := linkharbor.Body("application/json", data)
	return &body, nil
}

func narrate(out *log.Logger) linkharbor.Hooks {
	result := func(success string, err error) string {
		if err != nil {
			return strings.ReplaceAll(err.Error(), "linkharbor: ", "")
		}
		return success
	}
	return linkharbor.Hooks{
		Exchange: func(_ context.Context, e linkharbor.Exchange) {
			out.Printf("token exchange: %s, in %v", result("ok", e.Err), e.Duration.Round(time.Millisecond))
		},
		WaitStart: func(_ context.Context, w linkharbor.Wait) {
			if w.Planned > 0 {
				out.Printf("waiting %v: %s", w.Planned.Round(time.Millisecond), w.Cause)
			} else {
				out.Printf("waiting: %s", w.Cause)
			}
		},
		Attempt: func(_ context.Context, a linkharbor.Attempt) {
			var budget string
			if rate := a.Quota.Rate; rate != nil {
				budget = fmt.Sprintf(", %d of %d left this minute", rate.Remaining, rate.Limit)
			}
			out.Printf("attempt %d: %s %s: %s, in %v%s", a.Number, a.Method, a.URL, result(fmt.Sprint(a.StatusCode), a.Err), a.Duration.Round(time.Millisecond), budget)
		},
	}
}
