package bulk_test

// These tests run the recipes of docs/bulk.md, each with the fault that it is there for.

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"os/signal"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/linkharbor/linkharbor"
	"github.com/linkharbor/linkharbor/bulk"
	fake "github.com/linkharbor/linkharbor/linkharbortest"
)

type Row struct {
	ID   string `json:"-"`
	Slug string `json:"slug"`
}

type Thing struct {
	ID   string `json:"id"`
	Slug string `json:"slug"`
}

func jobRecipe(client *linkharbor.Client, rows []Row) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()

	report, err := bulk.Run(ctx, client, rows, func(ctx context.Context, row Row) error {
		return client.Do(ctx, "POST", "/v1/example", row, nil)
	},
		bulk.Journal("import.journal"),                  // run it again to resume
		bulk.ID(func(row Row) string { return row.ID }), // so that a row can be mended between runs
		bulk.Progress(bulk.Printer(os.Stderr)),
	)
	fmt.Println(report) // 4997 done, 2 failed, 1 unknown, 0 not started

	return err
}

func stepsRecipe(client *linkharbor.Client) func(context.Context, Row) error {
	importRow := func(ctx context.Context, row Row) error {
		page, err := bulk.Step(ctx, "page", func(ctx context.Context) (made Thing, err error) {
			err = client.Do(ctx, "POST", "/v1/example", row, &made)
			return made, err
		})
		if err != nil {
			return err
		}

		links, err := linkharbor.Path("/v1/example/{id}/links", page.ID)
		if err != nil {
			return err
		}

		_, err = bulk.Step(ctx, "link", func(ctx context.Context) (struct{}, error) {
			return struct{}{}, client.Do(ctx, "POST", links, row, nil)
		})
		return err
	}

	return importRow
}

func lookupRecipe(ctx context.Context, client *linkharbor.Client, row Row) (Thing, error) {
	create := func(ctx context.Context) (made Thing, err error) {
		err = client.Do(ctx, "POST", "/v1/example", row, &made)
		return made, err
	}
	find := func(ctx context.Context) (Thing, bool, error) {
		things, err := linkharbor.List[Thing](ctx, client, "/v1/example")
		for _, thing := range things {
			if thing.Slug == row.Slug {
				return thing, true, nil
			}
		}
		return Thing{}, false, err // a partial list is an error, so the step stays in doubt
	}
	made, err := bulk.Step(ctx, "page", create, bulk.Lookup(find))

	return made, err
}

func TestTheRecipesHereAreThoseOfTheManual(t *testing.T) {
	textOf := func(path string) string {
		text, err := os.ReadFile(path)
		require.NoError(t, err)
		return strings.Join(strings.Fields(string(text)), " ")
	}

	recipes := regexp.MustCompile("```go (.*?) ```").FindAllStringSubmatch(textOf(filepath.Join("..", "docs", "bulk.md")), -1)

	require.Len(t, recipes, 3)
	for _, recipe := range recipes {
		assert.Contains(t, textOf("manual_test.go"), recipe[1])
	}
}

func (s site) newClient(t *testing.T) *linkharbor.Client {
	client, err := s.Client()
	require.NoError(t, err)
	return client
}

// This runs in real time, since a bubble cannot wait for signals.
func TestTheManualsJobResumesAfterASignalAndAnEdit(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("a process cannot signal itself")
	}
	if testing.Short() {
		t.Skip("it needs real time")
	}
	t.Chdir(t.TempDir())

	self, err := os.FindProcess(os.Getpid())
	require.NoError(t, err)

	rows := make([]Row, 40)
	for i := range rows {
		rows[i] = Row{ID: fmt.Sprint(i), Slug: fmt.Sprint("page-", i)}
	}

	// After 20 rows, the service asks for a pause, and a deploy stops the job during that.
	s := newSite()
	s.Inject(fake.Fault{Method: "POST", After: 20, Times: -1, Status: 429, Header: http.Header{"Retry-After": {"60"}}})

	ended := make(chan error)
	client := s.newClient(t)
	go func() { ended <- jobRecipe(client, rows) }()

	require.Eventually(t, func() bool { return s.Stats().RateLimited > 0 }, time.Minute, time.Millisecond)
	require.NoError(t, self.Signal(syscall.SIGTERM))
	require.ErrorIs(t, <-ended, context.Canceled)
	require.Len(t, s.pages.Items(), 20)

	s.ClearFaults()
	for i := range rows {
		rows[i].Slug += "-mended"
	}

	require.NoError(t, jobRecipe(s.newClient(t), rows))
	assert.Len(t, s.pages.Items(), 40)
}

func TestTheManualsStepsGoOnWhereARowStopped(t *testing.T) {
	const links = "POST /v1/example/{id}/links"

	run := func(t *testing.T, s site, journal string, row Row, opts ...bulk.Option) error {
		client := s.newClient(t)
		_, err := bulk.Run(t.Context(), client, []Row{row}, stepsRecipe(client), append(opts, bulk.Journal(journal))...)
		return err
	}
	byID := bulk.ID(func(row Row) string { return row.ID })

	bubble(t, "the link is refused, and the row is mended", func(t *testing.T) {
		s, journal := newSite(), newJournalled(t).path
		s.Inject(fake.Fault{Path: links, Status: 422})

		require.ErrorIs(t, run(t, s, journal, Row{ID: "1", Slug: "bad"}, byID), linkharbor.ErrValidation)
		require.NoError(t, run(t, s, journal, Row{ID: "1", Slug: "good"}, byID))

		assert.Len(t, s.pages.Items(), 1)
		require.Len(t, s.links.Items(), 1)
		assert.Equal(t, "/v1/example/1/links", s.links.Items()[0].Path)
	})
	bubble(t, "without an ID, that is refused", func(t *testing.T) {
		s, journal := newSite(), newJournalled(t).path
		s.Inject(fake.Fault{Path: links, Status: 422})

		require.ErrorIs(t, run(t, s, journal, Row{Slug: "bad"}), linkharbor.ErrValidation)
		err := run(t, s, journal, Row{Slug: "good"})

		assert.Regexp(t, `bulk\.ID.*bulk\.AllowEdits`, err)
		assert.Len(t, s.pages.Items(), 1)
	})

	for lost, wantDone := range map[string]bool{"POST /v1/example": false, links: true} {
		bubble(t, "Settle says Landed for "+lost, func(t *testing.T) {
			s, journal := newSite(), newJournalled(t).path
			s.Inject(fake.Fault{Path: lost, AfterHandling: true})
			landed := bulk.Settle(func(context.Context, Row) bulk.Finding { return bulk.Landed })

			require.ErrorIs(t, run(t, s, journal, Row{Slug: "a"}), linkharbor.ErrOutcomeUnknown)
			err := run(t, s, journal, Row{Slug: "a"}, landed)

			assert.Equal(t, wantDone, err == nil, "%v", err)
			assert.Equal(t, wantDone, len(s.links.Items()) == 1)
			assert.Len(t, s.pages.Items(), 1)
		})
	}
}

func TestTheManualsLookupMakesEachWriteOnce(t *testing.T) {
	// The rows' ids are ones that the service gives to other things.
	rows := []Row{{ID: "3", Slug: "a"}, {ID: "1", Slug: "b"}, {ID: "2", Slug: "c"}}

	run := func(t *testing.T, faults ...fake.Fault) (site, []Thing, *bulk.Report[Row]) {
		s := newSite()
		s.Inject(faults...)
		client := s.newClient(t)

		things, report, _ := bulk.Map(t.Context(), client, rows, func(ctx context.Context, row Row) (Thing, error) {
			return lookupRecipe(ctx, client, row)
		}, bulk.Workers(1))
		return s, things, report
	}

	synctest.Test(t, func(t *testing.T) {
		landsUnseen, neverLands := fake.Fault{Method: "POST", AfterHandling: true}, fake.Fault{Method: "POST", Status: 504}

		s, things, _ := run(t, landsUnseen, neverLands)
		assert.Equal(t, []Thing{{ID: "1", Slug: "a"}, {ID: "2", Slug: "b"}, {ID: "3", Slug: "c"}}, things)
		assert.Len(t, s.pages.Items(), 3)

		partialList := fake.Fault{Method: "GET", Times: -1, Status: 200, Body: `{"items":[],"has_more":true}`}

		s, _, report := run(t, landsUnseen, partialList)
		assert.Equal(t, rows[:1], itemsOf(report.Unknown))
		assert.Len(t, s.pages.Items(), 3)
	})
}
