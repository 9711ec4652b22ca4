package bulk_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	lh "github.com/linkharbor/linkharbor"
	"github.com/linkharbor/linkharbor/bulk"
	fake "github.com/linkharbor/linkharbor/linkharbortest"
)

const (
	rowCount = 300

	// faultsBegin is no moment at which requests arrive, so that all those in flight fare alike.
	faultsBegin = time.Second + time.Millisecond
)

// rowService has routes for rows, and says which rows are bad.
type rowService struct {
	shop
	isBad func(row int) bool
}

// newRowService returns a service whose bad rows always get the given status.
func newRowService(t *testing.T, status int, isBad func(row int) bool) rowService {
	s := rowService{shop: newShop(t), isBad: isBad}

	s.Handle("/v1/rows/{id}", func(w http.ResponseWriter, r *http.Request) {
		row, _ := strconv.Atoi(r.PathValue("id"))
		if !isBad(row) {
			return
		}

		w.WriteHeader(status)
		if status == http.StatusForbidden {
			_, _ = fmt.Fprint(w, `{"error":"feature_not_available"}`) // into a recorder
		}
	})
	return s
}

func (s rowService) by(method string) func(context.Context, int) error {
	return func(ctx context.Context, row int) error {
		return s.client.Do(ctx, method, fmt.Sprint("/v1/rows/", row), nil, nil)
	}
}

// goodRowsLeft counts the good rows that did not end Done.
func (s rowService) goodRowsLeft(report *bulk.Report[int]) int {
	notDone := slices.Concat(itemsOf(report.Failed), itemsOf(report.Unknown), report.NotStarted)
	return len(slices.DeleteFunc(notDone, s.isBad))
}

// breakRoute has the route of the rows answer with status for five minutes, from a second into the job.
func (s rowService) breakRoute(status int) {
	fault := fake.Outage(5*time.Minute, status)
	fault.Path = "/v1/rows/{id}"
	time.AfterFunc(faultsBegin, func() { s.Inject(fault) })
}

func noRow(int) bool { return false }

func everyTenthRow(row int) bool { return row%10 == 5 }

func rowsFrom(first, count int) func(int) bool {
	return func(row int) bool { return row >= first && row < first+count }
}

// timeJob runs a job of rowCount rows.
func timeJob(t *testing.T, s rowService, do func(context.Context, int) error, opts ...bulk.Option) (*bulk.Report[int], time.Duration) {
	began := time.Now()
	report, _ := bulk.Run(t.Context(), s.client, upTo(rowCount), do, opts...) // The report says all.
	return report, time.Since(began)
}

// The patterns in which rows can fail.
const (
	scattered   = "scattered"
	aRun        = "a run"
	brokenRoute = "a broken route"
	anOutage    = "an outage"
)

// newFailingService returns a service whose rows get the status in the given pattern.
func newFailingService(t *testing.T, status int, pattern string) rowService {
	isBad := noRow
	switch pattern {
	case scattered:
		isBad = everyTenthRow
	case aRun:
		isBad = rowsFrom(100, 40)
	}

	s := newRowService(t, status, isBad)
	switch pattern {
	case brokenRoute:
		s.breakRoute(status)
	case anOutage:
		time.AfterFunc(faultsBegin, func() { s.Inject(fake.Outage(5*time.Minute, status)) })
	}
	return s
}

func TestAJobByMethodStatusAndPattern(t *testing.T) {
	// Retries wait for random times, and the job's minute can run out of budget. The bounds leave room for both.
	const quick, paced, outlasted = 30 * time.Second, 4 * time.Minute, 7 * time.Minute

	for _, c := range []struct {
		method  string
		status  int
		pattern string

		endsIn   time.Duration
		goodLeft int // how many good rows the job may leave to the next run
	}{
		{"GET", 500, scattered, paced, 0},
		{"GET", 502, aRun, paced, 0},
		{"GET", 502, brokenRoute, outlasted, 0},
		{"GET", 500, anOutage, outlasted, 0},
		{"GET", 403, aRun, quick, 0},

		{"PUT", 500, scattered, paced, 0},
		{"PUT", 502, aRun, paced, 0},
		{"DELETE", 504, aRun, paced, 0},
		{"PUT", 502, brokenRoute, outlasted, 50},
		{"PUT", 500, anOutage, outlasted, 0},

		{"POST", 502, scattered, quick, 0},
		{"POST", 403, scattered, quick, 0},
		{"POST", 401, scattered, quick, 0},
		{"POST", 500, aRun, paced, 0},
		{"POST", 403, aRun, quick, 0},
		{"POST", 401, aRun, quick, 0},
		{"POST", 429, brokenRoute, outlasted, 0},
		{"POST", 502, brokenRoute, outlasted, 40},
		{"POST", 502, anOutage, outlasted, 25},
	} {
		bubble(t, fmt.Sprint(c.method, " ", c.status, ", ", c.pattern), func(t *testing.T) {
			s := newFailingService(t, c.status, c.pattern)

			report, took := timeJob(t, s, s.by(c.method))
			assert.LessOrEqual(t, s.goodRowsLeft(report), c.goodLeft)
			assert.Empty(t, report.NotStarted)
			assert.Less(t, took, c.endsIn)
		})
	}
}

func TestBadPUTsWithNoGoodRowLeftToTry(t *testing.T) {
	for name, c := range map[string]struct {
		rows, bad, status int
		opts              []bulk.Option
		endsIn            time.Duration
	}{
		"the last 10 of 200":      {200, 10, 500, nil, 30 * time.Second},
		"the last 90 of 500":      {500, 90, 500, nil, 15 * time.Minute},
		"all 16":                  {16, 16, 502, nil, 2 * time.Minute},
		"all 25, with Repeatable": {25, 25, 500, []bulk.Option{bulk.Repeatable()}, 4 * time.Minute},
	} {
		bubble(t, name, func(t *testing.T) {
			s := newRowService(t, c.status, rowsFrom(c.rows-c.bad, c.bad))

			began := time.Now()
			report, _ := bulk.Run(t.Context(), s.client, upTo(c.rows), s.by("PUT"), c.opts...)
			t.Log(report, ", in ", time.Since(began))

			assert.Equal(t, c.rows-c.bad, report.Done)
			assert.Len(t, report.Unknown, c.bad)
			assert.Less(t, time.Since(began), c.endsIn)
		})
	}
}

func TestNoMoreItemsRunAtOnceThanThereAreWorkers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newRowService(t, 502, rowsFrom(100, 100))

		var mu sync.Mutex
		var running, most int
		count := func(change int) {
			mu.Lock()
			defer mu.Unlock()

			running += change
			most = max(most, running)
		}

		report, _ := timeJob(t, s, func(ctx context.Context, row int) error {
			count(1)
			defer count(-1)
			return s.by("PUT")(ctx, row)
		}, bulk.Workers(4))

		assert.Equal(t, 4, most)
		assert.Zero(t, s.goodRowsLeft(report))
	})
}

func TestASecondRunDoesThePUTsThatABrokenEndpointHasLeft(t *testing.T) {
	for name, opts := range map[string][]bulk.Option{"plain": nil, "with a limit that is never reached": {bulk.StopAfterFailures(1000)}} {
		bubble(t, name, func(t *testing.T) {
			s := newRowService(t, 0, noRow)
			s.breakRoute(500)
			opts = append(opts, bulk.Journal(filepath.Join(t.TempDir(), "job")))

			report, _ := bulk.Run(t.Context(), s.client, upTo(500), s.by("PUT"), opts...)
			t.Log(report)
			assert.GreaterOrEqual(t, report.Done, 450)

			_, err := bulk.Run(t.Context(), s.client, upTo(500), s.by("PUT"), opts...)
			assert.NoError(t, err)
		})
	}
}

func TestAJobThatLacksTheScopeForASecondWrite(t *testing.T) {
	run := func(t *testing.T, isRefused func(row int) bool) (*bulk.Report[int], error) {
		s := newRowService(t, 403, isRefused)

		return bulk.Run(t.Context(), s.client, upTo(500), func(ctx context.Context, row int) error {
			_, err := bulk.Step(ctx, "first", func(ctx context.Context) (bool, error) { return true, s.write(ctx, row) })
			if err != nil {
				return err
			}
			return s.by("POST")(ctx, row)
		}, bulk.Journal(filepath.Join(t.TempDir(), "job")))
	}

	bubble(t, "stops if that leaves many items half written", func(t *testing.T) {
		report, err := run(t, func(row int) bool { return row%3 != 0 })
		require.ErrorIs(t, err, lh.ErrFeatureNotAvailable)
		t.Log(report)
		assert.LessOrEqual(t, len(report.Failed), 50)
	})

	bubble(t, "goes on if they are few", func(t *testing.T) {
		report, _ := run(t, everyTenthRow)
		assert.Equal(t, 450, report.Done)
	})
}

func TestAnItemWhosePUTKeepsFailingRepeatsNoPOST(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newRowService(t, 502, rowsFrom(100, 40))

		report, took := timeJob(t, s, func(ctx context.Context, row int) error {
			return errors.Join(s.write(ctx, row), s.by("PUT")(ctx, row))
		})

		assert.Equal(t, rowCount-40, report.Done)
		assert.Less(t, took, 4*time.Minute)
		assert.Len(t, s.applied(), rowCount)
		assert.Equal(t, 1, slices.Max(slices.Collect(maps.Values(s.applied()))))
	})
}

func TestOneWorker(t *testing.T) {
	bubble(t, "keeps the order through a run of the service's own 500s", func(t *testing.T) {
		s := newRowService(t, 500, rowsFrom(100, 20))

		var order []int
		report, took := timeJob(t, s, func(ctx context.Context, row int) error {
			order = append(order, row)
			return s.by("PUT")(ctx, row)
		}, bulk.Workers(1))

		assert.Equal(t, upTo(rowCount), order)
		assert.Zero(t, s.goodRowsLeft(report))
		assert.Less(t, took, 5*time.Minute)
	})

	bubble(t, "gets through a run of a gateway's 502s", func(t *testing.T) {
		s := newRowService(t, 502, rowsFrom(100, 40))

		report, took := timeJob(t, s, s.by("PUT"), bulk.Workers(1))
		assert.Zero(t, s.goodRowsLeft(report))
		assert.Less(t, took, 12*time.Minute)
	})

	bubble(t, "gets further on a resume, although that runs the bad rows again", func(t *testing.T) {
		s := newRowService(t, 502, rowsFrom(100, 30))
		opts := []bulk.Option{bulk.Workers(1), bulk.LongestPause(4 * time.Minute), bulk.Journal(filepath.Join(t.TempDir(), "job"))}

		report, _ := timeJob(t, s, s.by("PUT"), opts...)
		require.NotEmpty(t, report.NotStarted)

		report, _ = timeJob(t, s, s.by("PUT"), opts...)
		assert.Equal(t, rowCount-30, report.Done)
	})

	bubble(t, "fails no row while its route gives 429", func(t *testing.T) {
		s := newRowService(t, 0, noRow)
		s.breakRoute(429)

		report, took := timeJob(t, s, s.by("POST"), bulk.Workers(1))
		assert.Equal(t, rowCount, report.Done)
		assert.Less(t, took, 6*time.Minute)
	})

	bubble(t, "gets past an ingest event that always gets the service's own 500", func(t *testing.T) {
		server := fake.New()
		server.Inject(fake.Fault{Status: 500, After: 2, Times: 6})
		ingest, err := server.IngestClient()
		require.NoError(t, err)

		report, _ := bulk.Run(t.Context(), newShop(t).client, upTo(5), func(ctx context.Context, row int) error {
			_, err := ingest.Send(ctx, lh.Event{Name: "e", ID: fmt.Sprint("row ", row)})
			return err
		}, bulk.Workers(1))
		assert.Equal(t, []int{2}, itemsOf(report.Unknown), "it has used up its own retries")
	})
}

func TestAResumeWithOnlyBadRowsLeftIsQuick(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newRowService(t, 502, everyTenthRow)
		opts := []bulk.Option{bulk.Repeatable(), bulk.Journal(filepath.Join(t.TempDir(), "job"))}
		timeJob(t, s, s.by("PUT"), opts...)
		time.Sleep(time.Hour)

		report, took := timeJob(t, s, s.by("PUT"), opts...)
		assert.Len(t, report.Unknown, rowCount/10)
		assert.Less(t, took, 2*time.Minute)
	})
}

func TestRowsThatWereRefusedAndMendedAreNotTakenForBad(t *testing.T) {
	for method, mostLeft := range map[string]int{"POST": 40, "PUT": 50} {
		bubble(t, method, func(t *testing.T) {
			journal := bulk.Journal(filepath.Join(t.TempDir(), "job"))
			refusing := newRowService(t, 422, rowsFrom(0, rowCount-1))
			timeJob(t, refusing, refusing.by(method), journal)

			s := newRowService(t, 0, noRow)
			s.breakRoute(503)

			report, _ := timeJob(t, s, s.by(method), journal)
			assert.LessOrEqual(t, s.goodRowsLeft(report), mostLeft)
		})
	}
}

func TestRowsThatAreNotAllowed(t *testing.T) {
	for _, workers := range []int{1, 16, 500} {
		bubble(t, fmt.Sprint("stop the job if all are, workers: ", workers), func(t *testing.T) {
			s := newRowService(t, 403, rowsFrom(0, rowCount))

			report, err := bulk.Run(t.Context(), s.client, upTo(rowCount), s.by("POST"), bulk.Workers(workers))
			require.ErrorIs(t, err, lh.ErrFeatureNotAvailable)
			assert.LessOrEqual(t, len(report.Failed), min(2*workers+16, 100))
		})
	}

	bubble(t, "do not stop a resume where they stopped the last run", func(t *testing.T) {
		s := newRowService(t, 403, rowsFrom(100, 20))
		opts := []bulk.Option{bulk.Workers(1), bulk.Journal(filepath.Join(t.TempDir(), "job"))}

		report, _ := timeJob(t, s, s.by("POST"), opts...)
		require.NotEmpty(t, report.NotStarted)

		report, _ = timeJob(t, s, s.by("POST"), opts...)
		assert.Equal(t, []int{rowCount - 20, 20}, []int{report.Done, len(report.Failed)})
	})
}

func TestStopAfterFailuresOnTheServicesOwn500(t *testing.T) {
	bubble(t, "stops if the route gives it for good", func(t *testing.T) {
		s := newRowService(t, 500, rowsFrom(50, rowCount))

		report, took := timeJob(t, s, s.by("POST"), bulk.StopAfterFailures(20))
		assert.InDelta(t, 26, len(report.Unknown), 8, "those in flight count too")
		assert.Less(t, took, time.Minute)
	})

	bubble(t, "stops as soon for PUTs, once they have used up their retries", func(t *testing.T) {
		s := newRowService(t, 500, rowsFrom(0, rowCount))

		report, took := timeJob(t, s, s.by("PUT"), bulk.StopAfterFailures(20))
		assert.InDelta(t, 20, len(report.Unknown), 3)
		assert.Less(t, took, 3*time.Minute)
	})

	bubble(t, "stops as soon for GETs", func(t *testing.T) {
		s := newRowService(t, 500, rowsFrom(0, rowCount))

		report, _ := timeJob(t, s, s.by("GET"), bulk.StopAfterFailures(20))
		assert.InDelta(t, 20+16, len(report.Failed), 16, "those that overtake, and those under way, count too")
	})

	bubble(t, "goes on past scattered rows", func(t *testing.T) {
		s := newRowService(t, 500, everyTenthRow)

		report, _ := timeJob(t, s, s.by("PUT"), bulk.StopAfterFailures(10))
		assert.Zero(t, s.goodRowsLeft(report))
	})

	bubble(t, "goes on if that is an outage", func(t *testing.T) {
		s := newRowService(t, 0, noRow)
		time.AfterFunc(faultsBegin, func() { s.Inject(fake.Outage(10*time.Minute, 500)) })

		report, _ := timeJob(t, s, s.by("POST"), bulk.StopAfterFailures(5))
		assert.Empty(t, report.NotStarted)
	})
}

func TestQuickRefusalsAmongSlowSuccessesAreNotInARow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newRowService(t, 403, func(row int) bool { return row == 50 || row == 55 || row == 60 })

		report, _ := timeJob(t, s, func(ctx context.Context, row int) error {
			if err := s.by("POST")(ctx, row); err != nil {
				return err
			}
			return s.read(ctx, row)
		}, bulk.StopAfterFailures(3))
		assert.Equal(t, rowCount-3, report.Done)
	})
}

func TestItemsWithATimeoutAroundTwoCallsAllGetDone(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes a second or more")
	}

	for second := 0; second < 60; second += 7 {
		bubble(t, fmt.Sprint("from second ", second), func(t *testing.T) {
			time.Sleep(time.Duration(second) * time.Second)
			s := newRowService(t, 0, noRow)
			s.SetLimit(120)

			report, _ := timeJob(t, s, func(ctx context.Context, row int) error {
				ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
				defer cancel()

				if err := s.by("GET")(ctx, row); err != nil {
					return err
				}
				return s.by("PUT")(ctx, row)
			})
			assert.Equal(t, rowCount, report.Done)
		})
	}
}

func TestALookupReusesNoReply(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newShop(t)
		rows := s.AddCollection("/v1/rows")

		// The gateway gives up on the first POST, which lands two seconds later all the same.
		create := func(ctx context.Context) (bool, error) {
			return true, s.client.Do(ctx, "POST", "/v1/rows", nil, nil)
		}
		other, err := s.Client()
		require.NoError(t, err)
		s.Inject(fake.GatewayPage(504))
		time.AfterFunc(2*time.Second, func() { assert.NoError(t, other.Do(t.Context(), "POST", "/v1/rows", nil, nil)) })

		find := func(ctx context.Context) (bool, bool, error) {
			var list struct{ Items []struct{} }
			err := s.client.Do(ctx, "GET", "/v1/rows", nil, &list, lh.MaxAge(time.Minute))
			return true, len(list.Items) > 0, err
		}

		_, err = bulk.Run(t.Context(), s.client, upTo(1), func(ctx context.Context, _ int) error {
			_, err := bulk.Step(ctx, "row", create, bulk.Lookup(find))
			return err
		})
		require.NoError(t, err)
		assert.Len(t, rows.Items(), 1)
	})
}
