package bulk_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"github.com/linkharbor/linkharbor"
	"github.com/linkharbor/linkharbor/bulk"
	"github.com/linkharbor/linkharbor/linkharbortest"
)

func ExampleRun() {
	fake := linkharbortest.New()
	fake.Handle("POST /v1/example", func(http.ResponseWriter, *http.Request) {}) // not a real endpoint
	fake.Inject(linkharbortest.Fault{Status: 422, After: 1})
	client, err := fake.Client() // in production: linkharbor.NewClient()
	if err != nil {
		log.Fatal(err)
	}
	report, err := bulk.Run(context.Background(), client, []string{"a", "b", "c"}, func(ctx context.Context, title string) error {
		return client.Do(ctx, "POST", "/v1/example", map[string]string{"title": title}, nil)
	}, bulk.Workers(1))
	fmt.Println(report)
	fmt.Println(report.Failed[0].Item, errors.Is(err, linkharbor.ErrValidation))
	// Output:
	// 2 done, 1 failed, 0 unknown, 0 not started
	// b true
}

func ExampleJournal() {
	dir, err := os.MkdirTemp("", "job")
	fake := linkharbortest.New()
	client, clientErr := fake.Client()
	if err = errors.Join(err, clientErr); err != nil {
		log.Fatal(err)
	}
	defer func() { _ = os.RemoveAll(dir) }()
	fake.Handle("POST /v1/example", func(http.ResponseWriter, *http.Request) {})
	fake.Inject(linkharbortest.Fault{AfterHandling: true}) // one reply is lost

	type row struct{ ID, Title string }
	run := func(more ...bulk.Option) {
		report, _ := bulk.Run(context.Background(), client, []row{{"1", "a"}, {"2", "b"}}, func(ctx context.Context, r row) error {
			return client.Do(ctx, "POST", "/v1/example", r, nil)
		}, append(more, bulk.Journal(filepath.Join(dir, "rows.journal")), bulk.ID(func(r row) string { return r.ID }))...)
		fmt.Println(report, "after", fake.Stats().Calls, "writes")
	}
	run()
	run(bulk.Settle(func(context.Context, row) bulk.Finding { return bulk.Landed })) // you have looked
	// Output:
	// 1 done, 0 failed, 1 unknown, 0 not started after 2 writes
	// 2 done, 0 failed, 0 unknown, 0 not started (2 skipped as done in an earlier run) after 2 writes
}

func ExamplePrinter() {
	show := bulk.Printer(os.Stdout) // give it to bulk.Progress
	show(bulk.Status{Total: 5000, Done: 600, Elapsed: time.Minute, Left: 7 * time.Minute, Waiting: linkharbor.WaitBudgetEmpty})
	// Output: 600/5000 done, 7m0s left, waiting for the next minute
}

func ExampleStep() {
	fake := linkharbortest.New()
	things := fake.AddCollection("/v1/example")            // not a real endpoint
	fake.Inject(linkharbortest.Fault{AfterHandling: true}) // one reply is lost
	client, err := fake.Client()
	if err != nil {
		log.Fatal(err)
	}

	type page struct{ ID, Title string }

	ids, report, _ := bulk.Map(context.Background(), client, []string{"a", "b"}, func(ctx context.Context, title string) (string, error) {
		create := func(ctx context.Context) (string, error) {
			var made page
			err := client.Do(ctx, "POST", "/v1/example", map[string]string{"title": title}, &made)
			return made.ID, err
		}

		find := func(ctx context.Context) (id string, found bool, err error) {
			pages, err := linkharbor.List[page](ctx, client, "/v1/example")
			for _, listed := range pages {
				if listed.Title == title {
					return listed.ID, true, nil
				}
			}
			return "", false, err
		}

		return bulk.Step(ctx, "page", create, bulk.Lookup(find))
	}, bulk.Workers(1))

	fmt.Println(report)
	fmt.Println(ids, "after", len(things.Items()), "writes")
	// Output:
	// 2 done, 0 failed, 0 unknown, 0 not started
	// [1 2] after 2 writes
}
