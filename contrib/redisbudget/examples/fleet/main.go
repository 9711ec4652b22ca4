// Fleet runs many clients on one budget in the Redis that -redis names, against
// the fake service. In production each client would be its own process.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"strings"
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
	if err != nil { // not printed, as it would quote a password
		log.Fatal("fleet: -redis needs a URL such as redis://localhost:6379")
	}
	if err := run(redis.NewClient(options), *clients, *calls); err != nil {
		log.Fatal(err)
	}
}

func run(rdb *redis.Client, clients, calls int) error {
	group, ctx := errgroup.WithContext(context.Background())
	if err := rdb.Ping(ctx).Err(); err != nil {
		return fmt.Errorf("fleet: reaching Redis: %w", err)
	}
	fake, start := linkharbortest.New(), time.Now()
	fake.SetLatency(80 * time.Millisecond)
	workspace := fmt.Sprint("example-", start.UnixNano()) // each run has a new fake
	for range clients {
		group.Go(func() error {
			client, err := fake.Client(linkharbor.WithSharedBudget(redisbudget.New(rdb, workspace)))
			for i := 0; i < calls && err == nil; i++ {
				_, err = client.ListPages(ctx)
			}
			return err
		})
	}
	err := group.Wait()
	stats := fake.Stats()
	fmt.Printf("calls: %d  time: %.1fs  429s: %d\n", stats.Calls, time.Since(start).Seconds(), stats.RateLimited)
	return err
}
