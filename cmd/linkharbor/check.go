package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"net/http"
	"runtime"
	"strings"
	"sync"
	"time"

	"github.com/linkharbor/linkharbor"
)

const checkHelp = `Usage: linkharbor check [--json]

Tests what the SDK assumes against your account. It only reads, with one token
exchange and two page lists, and exits with 0 only if everything holds.
`

// checkReport is the output of --json.
type checkReport struct {
	Version  int       `json:"version"`
	Go       string    `json:"go"`
	OK       bool      `json:"ok"`
	Requests int       `json:"requests"`
	Findings []finding `json:"findings"`
}

func check(ctx context.Context, args []string, std streams) error {
	flags := flag.NewFlagSet("check", flag.ContinueOnError)
	asJSON := flags.Bool("json", false, "print a report with no secret, token or page content, for a bug report")
	if err := parseFlags(flags, checkHelp, args, std); err != nil {
		return err
	}
	seen, err := observe(ctx)
	if err != nil {
		return usageError{err}
	}
	report := checkReport{Version: 1, Go: runtime.Version(), OK: true, Requests: seen.requests, Findings: findings(seen)}
	var text strings.Builder
	for _, f := range report.Findings {
		report.OK = report.OK && f.Result == holds
		text.WriteString(f.String() + "\n")
	}
	output := []byte(text.String())
	if *asJSON {
		if output, err = json.MarshalIndent(report, "", "  "); err != nil {
			return err
		}
		output = append(output, '\n')
	}
	if _, err := std.out.Write(output); err != nil || report.OK {
		return err
	}
	return &checkError{seen.err}
}

// checkError keeps a call's error for the exit code, but not its text, which may quote a reply.
type checkError struct{ cause error }

func (*checkError) Error() string { return "not every check holds" }

func (e *checkError) Unwrap() error { return e.cause }

// observe makes the requests. Nothing is repeated, so a wrong key costs one exchange.
func observe(ctx context.Context) (observations, error) {
	tap := new(tap)
	client, err := linkharbor.NewClient(linkharbor.WithHTTPClient(&http.Client{Transport: tap}),
		linkharbor.WithRetries(0, 0), linkharbor.WithRateLimitRetries(0, 0, 0), linkharbor.WithAuthRetries(0),
		linkharbor.WithHooks(linkharbor.Hooks{Exchange: tap.exchanged}))
	if err != nil {
		return observations{}, err
	}
	var replies []listing
	for len(replies) < 2 && err == nil {
		l := listing{sent: time.Now()}
		l.pages, err = client.ListPages(ctx, linkharbor.Capture(&l.Response), linkharbor.NoWait(), linkharbor.Urgent())
		if l.received = time.Now(); l.StatusCode != 0 {
			replies = append(replies, l)
		}
	}
	if len(replies) == 1 && replies[0].pages != nil && errors.Is(err, linkharbor.ErrNotSent) {
		err = nil // the first took the last of the budget
	}
	tap.mu.Lock()
	defer tap.mu.Unlock()
	seen := tap.seen
	seen.replies, seen.err = replies, err
	return seen, nil
}

// tap sees what the client does not show: the life that the exchange's reply gives.
type tap struct {
	mu   sync.Mutex
	seen observations
}

func (t *tap) exchanged(_ context.Context, e linkharbor.Exchange) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.seen.gotToken = e.Err == nil
}

func (t *tap) RoundTrip(req *http.Request) (*http.Response, error) {
	const maxTokenReply = 1 << 20
	resp, err := http.DefaultTransport.RoundTrip(req)
	var reply struct {
		ExpiresIn json.Number `json:"expires_in"`
	}
	if err == nil && req.Method == http.MethodPost {
		var body []byte
		body, err = io.ReadAll(io.LimitReader(resp.Body, maxTokenReply))
		if err = errors.Join(err, resp.Body.Close()); err != nil {
			return nil, fmt.Errorf("reading the reply: %w", err)
		}
		resp.Body = io.NopCloser(bytes.NewReader(body))
		_ = json.Unmarshal(body, &reply) // a life that cannot be read is a finding
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.seen.requests++; req.Method == http.MethodPost {
		t.seen.tokenLife, _ = reply.ExpiresIn.Float64()
	}
	return resp, err
}
