// Fleet shows many clients that keep to one limit by sharing a budget in Redis. They call
// the fake service, so no account is needed, but -redis must name a running Redis:
//
//	go run ./examples/fleet -redis redis://localhost:6379
//
// At the end it prints how many requests were made, and how many of them got a 429. Each
// client is a goroutine here. In production, each would be a process of its own.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/redis/go-redis/v9"
	"golang.org/x/sync/errgroup"

	"github.com/linkharbor/linkharbor"
	"github.com/linkharbor/linkharbor/contrib/redisbudget"
	"github.com/linkharbor/linkharbor/linkharbortest"
)

func main() {
	address := flag.String("redis", "", "a redis://, rediss:// or unix:// URL (required)")
	clients := flag.Int("clients", 100, "how many clients")
	calls := flag.Int("calls", 4, "how many calls each makes")
	flag.Parse()
	log.SetFlags(0)

	options, err := redis.ParseURL(strings.TrimSpace(*address))
	if err != nil {
		// The error is not printed, because it may quote a password in the URL.
		log.Fatal("fleet: -redis needs a URL such as redis://localhost:6379")
	}

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err = run(ctx, redis.NewClient(options), *clients, *calls)
	stop()

	if err != nil {
		log.Fatal(err)
	}
}

// run starts the clients, waits for them, and prints what the fake has counted.
func run(ctx context.Context, rdb *redis.Client, clients, calls int) error {
	group, ctx := errgroup.WithContext(ctx)

	// Without Redis, the clients would just pace themselves, and the run would show nothing.
	if err := rdb.Ping(ctx).Err(); err != nil {
		return fmt.Errorf("fleet: reaching Redis: %w", err)
	}

	fake := linkharbortest.New()
	fake.SetLatency(80 * time.Millisecond)

	// Each run has a new fake with a full budget, so it must not find the last run's counts.
	start := time.Now()
	workspace := fmt.Sprintf("example-%d", start.UnixNano())

	for range clients {
		group.Go(func() error {
			budget := redisbudget.New(rdb, workspace)
			return runClient(ctx, fake, budget, calls)
		})
	}
	err := group.Wait()

	stats := fake.Stats()
	fmt.Printf("calls: %d  time: %.1fs  429s: %d\n", stats.Calls, time.Since(start).Seconds(), stats.RateLimited)
	return err
}

// runClient is one member of the fleet. It stops at the first call that fails.
func runClient(ctx context.Context, fake *linkharbortest.Server, budget linkharbor.SharedBudget, calls int) error {
	client, err := fake.Client(linkharbor.WithSharedBudget(budget))
	if err != nil {
		return err
	}

	for range calls {
		if _, err := client.ListPages(ctx); err != nil {
			return err
		}
	}
	return nil
}
