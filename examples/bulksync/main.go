// Bulksync shows package bulk. It makes many ListPages calls as fast as the budget allows,
// and prints its progress. Ctrl-C stops it cleanly.
//
// With LH_KEY_ID and LH_KEY_SECRET set, it calls the service and uses your workspace's
// budget. With neither, it calls a fake that it starts on loopback.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"net/http/httptest"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/linkharbor/linkharbor"
	"github.com/linkharbor/linkharbor/bulk"
	"github.com/linkharbor/linkharbor/linkharbortest"
)

func main() {
	calls := flag.Int("calls", 500, "how many calls to make")
	workers := flag.Int("workers", 8, "how many goroutines make them")
	flag.Parse()

	log.SetFlags(0)
	if flag.NArg() > 0 {
		log.Fatalf("bulksync: unexpected argument %q; the flags are -calls and -workers", flag.Arg(0))
	}

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, os.Stdout, *calls, *workers)
	stop()

	if err != nil {
		log.Fatal(err)
	}
}

// run runs the job against the service or the fake, as the environment decides.
func run(ctx context.Context, out io.Writer, calls, workers int) error {
	if calls < 1 || workers < 1 {
		return errors.New("bulksync: -calls and -workers must be at least 1")
	}

	// Half a key is a mistake that NewClient should report, and no reason to use the fake.
	hasAnyKey := strings.TrimSpace(os.Getenv("LH_KEY_ID")+os.Getenv("LH_KEY_SECRET")) != ""
	if !hasAnyKey {
		return runOnFake(ctx, out, calls, workers)
	}

	client, err := linkharbor.NewClient()
	if err != nil {
		return err
	}
	return runJob(ctx, client, out, calls, workers)
}

// runJob is the part to copy. It needs no sleeps, no limiter and no pool of workers: the
// client paces the calls, and bulk.Run runs them side by side.
func runJob(ctx context.Context, client *linkharbor.Client, out io.Writer, calls, workers int) error {
	// In a real job, the items would be your rows, and the function would use its item.
	items := make([]struct{}, calls)
	listPages := func(ctx context.Context, _ struct{}) error {
		_, err := client.ListPages(ctx)
		return err
	}

	_, err := bulk.Run(ctx, client, items, listPages, bulk.Workers(workers), bulk.Progress(bulk.Printer(out)))
	return err
}

// runOnFake runs the job against a fake, and then prints what the fake has counted.
func runOnFake(ctx context.Context, out io.Writer, calls, workers int) error {
	fake := linkharbortest.New()
	fake.SetLatency(80 * time.Millisecond)
	server := httptest.NewServer(fake)
	defer server.Close()

	_, _ = fmt.Fprintln(out, "LH_KEY_ID and LH_KEY_SECRET are not set: using the fake service at", server.URL)

	client, err := linkharbor.NewClient(
		linkharbor.WithBaseURL(server.URL),
		linkharbor.WithAPIKey(linkharbortest.KeyID, linkharbortest.KeySecret),
	)
	if err != nil {
		return err
	}
	err = runJob(ctx, client, out, calls, workers)

	// The counts are worth seeing after a job that was stopped, too.
	stats := fake.Stats()
	_, _ = fmt.Fprintf(out, "429s: %d  token exchanges: %d\n", stats.RateLimited, stats.Exchanges)
	return err
}
