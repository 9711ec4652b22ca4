// Bulksync makes many ListPages calls as fast as the budget allows. With LH_KEY_ID
// and LH_KEY_SECRET set it talks to the service; with neither, to a fake on loopback.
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
	if stop(); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, out io.Writer, calls, workers int) error {
	if calls < 1 || workers < 1 {
		return errors.New("bulksync: -calls and -workers must be at least 1")
	}
	var opts []linkharbor.Option
	if strings.TrimSpace(os.Getenv("LH_KEY_ID")+os.Getenv("LH_KEY_SECRET")) == "" {
		fake := linkharbortest.New()
		fake.SetLatency(80 * time.Millisecond)
		server := httptest.NewServer(fake)
		defer server.Close()
		_, _ = fmt.Fprintln(out, "LH_KEY_ID and LH_KEY_SECRET are not set: using the fake service at", server.URL)
		defer func() {
			_, _ = fmt.Fprintf(out, "429s: %d  token exchanges: %d\n", fake.Stats().RateLimited, fake.Stats().Exchanges)
		}()
		opts = append(opts, linkharbor.WithBaseURL(server.URL), linkharbor.WithAPIKey(linkharbortest.KeyID, linkharbortest.KeySecret))
	}
	client, err := linkharbor.NewClient(opts...)
	if err != nil {
		return err
	}
	// No sleeps, no limiter and no worker pool.
	_, err = bulk.Run(ctx, client, make([]struct{}, calls), func(ctx context.Context, _ struct{}) error {
		_, err := client.ListPages(ctx)
		return err
	}, bulk.Workers(workers), bulk.Progress(bulk.Printer(out)))
	return err
}
