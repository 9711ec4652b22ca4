// Import shows a job in which every write happens exactly once. Each row becomes a page and
// three links, through an outage and lost replies. At the end it prints each row's id.
//
// It calls only a fake in memory, whose collections stand for no real endpoint. import.go is
// the part to copy.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"github.com/linkharbor/linkharbor"
	"github.com/linkharbor/linkharbor/linkharbortest"
)

func main() {
	count := flag.Int("rows", 20, "how many rows to import")
	flag.Parse()

	log.SetFlags(0)
	if flag.NArg() > 0 {
		log.Fatalf("import: unexpected argument %q; the only flag is -rows", flag.Arg(0))
	}

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, os.Stdout, *count)
	stop()

	if err != nil {
		log.Fatal(err)
	}
}

// run imports so many rows into a fake that is in trouble, and prints what came of them.
func run(ctx context.Context, out io.Writer, count int) error {
	const maxRows = 10_000
	if count < 1 || count > maxRows {
		return errors.New("import: -rows must be from 1 to 10000")
	}

	fake := linkharbortest.New()
	pages := fake.AddCollection(pagesPath)
	links := fake.AddCollection(pagesPath + "/{id}/links")
	stageTrouble(fake)

	// The timeout is short, because after a 502 a Lookup waits that long before it trusts "not found".
	httpClient := &http.Client{Transport: fake.Transport(), Timeout: 2 * time.Second}
	client, err := fake.Client(linkharbor.WithHTTPClient(httpClient))
	if err != nil {
		return err
	}

	// The fake forgets everything at the end, so its journal goes too. A real job keeps it.
	dir, err := os.MkdirTemp("", "import")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }()

	_, _ = fmt.Fprintln(out, "Importing into a fake that loses two replies and is down for 3 s.")
	rows := sampleRows(count)
	ids, err := importRows(ctx, client, rows, filepath.Join(dir, "import.journal"), out)

	for i, id := range ids {
		if id != "" {
			_, _ = fmt.Fprintf(out, "%s is page %s\n", rows[i].Slug, id)
		}
	}
	_, _ = fmt.Fprintf(out, "The fake holds %d pages and %d links.\n", len(pages.Items()), len(links.Items()))
	return err
}

func stageTrouble(fake *linkharbortest.Server) {
	fake.SetLatency(80 * time.Millisecond)

	// These writes land, and their replies are lost.
	fake.Inject(linkharbortest.Fault{Path: "POST " + pagesPath, After: 2, AfterHandling: true})
	fake.Inject(linkharbortest.Fault{Path: "POST " + pagesPath + "/{id}/links", After: 1, AfterHandling: true})

	// The outage begins when most pages have only some of their links.
	outage := linkharbortest.Outage(3*time.Second, http.StatusBadGateway)
	outage.After = 40
	fake.Inject(outage)
}

func sampleRows(count int) []row {
	rows := make([]row, count)
	for i := range rows {
		slug := fmt.Sprint("shop-", i+1)
		site := "https://example.com/" + slug
		rows[i] = row{Slug: slug, Links: []string{site + "/menu", site + "/hours", site + "/map"}}
	}
	return rows
}
