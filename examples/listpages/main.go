// Listpages prints a workspace's pages. It needs LH_KEY_ID and LH_KEY_SECRET.
package main

import (
	"context"
	"fmt"
	"log"

	"github.com/linkharbor/linkharbor"
)

func main() {
	client, err := linkharbor.NewClient() // reads LH_KEY_ID and LH_KEY_SECRET
	if err != nil {
		log.Fatal(err)
	}
	pages, err := client.ListPages(context.Background())
	if err != nil {
		log.Fatal(err)
	}
	for _, page := range pages.Items {
		fmt.Println(page.ID, page.Slug, page.Title)
	}
}
