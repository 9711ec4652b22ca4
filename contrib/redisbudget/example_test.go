package redisbudget_test

import (
	"context"
	"fmt"
	"log"

	"github.com/redis/go-redis/v9"

	"github.com/linkharbor/linkharbor"
	"github.com/linkharbor/linkharbor/contrib/redisbudget"
)

// This needs a Redis and an API key. The program in examples/fleet runs against the fake.
func Example() {
	rdb := redis.NewClient(&redis.Options{Addr: "localhost:6379"})
	client, err := linkharbor.NewClient(
		linkharbor.WithSharedBudget(redisbudget.New(rdb, "my-workspace")),
		linkharbor.WithTokenStore(redisbudget.TokenStore(rdb)),
	)
	if err != nil {
		log.Fatal(err)
	}
	pages, err := client.ListPages(context.Background())
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(len(pages.Items))
}
