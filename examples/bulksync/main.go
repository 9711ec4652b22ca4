// Bulksync makes many ListPages calls as fast as the budget allows. With LH_KEY_ID
// and LH_KEY_SECRET set it talks to the service; with neither, to a fake on loopback.
package main

import (
	"context"
	"errors"
	"flag"
	"io"
	"log"
	"net/http/httptest"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/linkharbor/linkharbor"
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
	info, err := os.Stdout.Stat()
	err = run(ctx, os.Stdout, err == nil && info.Mode()&os.ModeCharDevice != 0, *calls, *workers)
	stop()
	if err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, out io.Writer, terminal bool, calls, workers int) error {
	if calls < 1 || workers < 1 {
		return errors.New("bulksync: -calls and -workers must be at least 1")
	}
	p := &progress{out: out, terminal: terminal, total: calls, start: time.Now()}
	opts := []linkharbor.Option{linkharbor.WithHooks(p.hooks())}
	if strings.TrimSpace(os.Getenv("LH_KEY_ID")+os.Getenv("LH_KEY_SECRET")) == "" {
		server := httptest.NewServer(newFake())
		defer server.Close()
		p.printf("LH_KEY_ID and LH_KEY_SECRET are not set: using the fake service at %s\n", server.URL)
		opts = append(opts, linkharbor.WithBaseURL(server.URL), linkharbor.WithAPIKey(linkharbortest.KeyID, linkharbortest.KeySecret))
	}
	client, err := linkharbor.NewClient(opts...)
	if err != nil {
		return err
	}
	client.OnQuota(p.show)

	// No sleeps and no limiter: the client paces the workers.
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(workers)
	for i := 0; i < calls && groupCtx.Err() == nil; i++ {
		group.Go(func() error {
			_, err := client.ListPages(groupCtx)
			if err == nil {
				p.done.Add(1)
			}
			return err
		})
	}
	err = group.Wait()
	p.summarize()
	if ctx.Err() != nil {
		p.printf("interrupted\n")
		return nil
	}
	return err
}

func newFake() *linkharbortest.Server {
	fake := linkharbortest.New()
	fake.SetLatency(80 * time.Millisecond)
	fake.SetPages(linkharbor.Page{ID: "1", Slug: "home", Title: "Home"})
	return fake
}
