// Listpages is the smallest program that uses the SDK. It prints the id, slug and title of
// each of a workspace's pages.
//
// It needs LH_KEY_ID and LH_KEY_SECRET. To try it without an account, run "linkharbor fake"
// and set the variables that it prints.
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/signal"
	"syscall"

	"github.com/linkharbor/linkharbor"
)

func main() {
	// With no options, the client takes its key from the environment.
	client, err := linkharbor.NewClient()
	if err != nil {
		log.Fatal(err)
	}

	// The client gets a token, keeps to the rate limit and retries by itself.
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	pages, err := client.ListPages(ctx)
	stop()
	if err != nil {
		log.Fatal(err)
	}

	for _, page := range pages.Items {
		fmt.Println(page.ID, page.Slug, page.Title)
	}
}
