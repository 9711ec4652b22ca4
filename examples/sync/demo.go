package main

import (
	"context"
	"fmt"
	"io"

	"github.com/linkharbor/linkharbor/linkharbortest"
)

const firstNight = `[
	{"slug": "menu", "title": "Menu"},
	{"slug": "hours", "title": "Open 9 to 5"},
	{"slug": "sale", "title": "Summer sale"}
]`

const secondNight = `[
	{"slug": "menu", "title": "Menu"},
	{"slug": "hours", "title": "Open 9 to 6"},
	{"slug": "map", "title": "Find us"}
]`

// runDemo syncs two files in turn with a fake in memory.
func runDemo(ctx context.Context, out io.Writer) error {
	s := settings{path: "/v1/example", keyField: "slug", mayDelete: true}
	fake := linkharbortest.New()
	collection := fake.AddCollection(s.path)

	client, err := fake.Client()
	if err != nil {
		return err
	}

	runs := []struct{ title, file string }{
		{"The first night, on a fake in memory:", firstNight},
		{"The second night, with a changed file and -delete:", secondNight},
		{"The same file again:", secondNight},
	}
	for _, r := range runs {
		_, _ = fmt.Fprintln(out, r.title)
		if err := syncFile(ctx, client, s, []byte(r.file), out); err != nil {
			return err
		}
		_, _ = fmt.Fprintln(out)
	}

	_, _ = fmt.Fprintln(out, "The fake now holds:")
	for _, item := range collection.Items() {
		_, _ = fmt.Fprintln(out, string(item.Body))
	}
	_, _ = fmt.Fprintln(out, "\nTo sync a file of your own: sync -path PATH FILE")
	return nil
}
