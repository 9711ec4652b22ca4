package bench

import (
	"context"
	"errors"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/linkharbor/linkharbor"
	"github.com/linkharbor/linkharbor/bulk"
)

const (
	rowsPrefix = "/v1/rows/"
	rowsRoute  = rowsPrefix + "{id}"

	// longestJob ends a run whose job would never stop by itself.
	longestJob = 3 * time.Hour
)

// rowJob is a job whose items each make one call to a row of their own. The workload
// gives the number of items, the workers and any outage.
type rowJob struct {
	method string
	id     func(item int) string

	// bad picks the items whose call always gets badReply. It may be nil.
	bad      func(item int) bool
	badReply badReply

	// mayRunTwice gives the job the option bulk.Repeatable.
	mayRunTwice bool
	// inSteps makes each call in a bulk.Step, whose Lookup reads the row.
	inSteps bool

	// polled is a route that the same client calls beside the job. It may be nil.
	polled *brokenRoute
}

// brokenRoute always fails, and is polled all the same.
type brokenRoute struct {
	path   string
	status int
	pause  time.Duration // between the end of one call and the next
}

// itemOutcome is what became of an item, or of a single write.
type itemOutcome int

const (
	done itemOutcome = iota
	failed
	unknown
	notStarted
	putOff // not sent, with a time at which to try again
)

// jobRunner calls do for the items from 0 to count-1, and returns the ending of each.
type jobRunner func(ctx context.Context, count, workers int, do func(context.Context, int) error) []itemOutcome

func numberID(item int) string { return strconv.Itoa(item) }

// wordID gives ids that cannot be told from the fixed words of a path, such as "kababa".
func wordID(item int) string {
	const consonants = "bdfgklmnprstvz"

	var word strings.Builder
	for range 4 {
		word.WriteByte(consonants[item%len(consonants)])
		word.WriteByte('a')
		item /= len(consonants)
	}
	return word.String()
}

func everyNth(n int) func(int) bool {
	return func(item int) bool { return item%n == n-1 }
}

func inARow(first, count int) func(int) bool {
	return func(item int) bool { return item >= first && item < first+count }
}

func (j *rowJob) isBad(item int) bool { return j.bad != nil && j.bad(item) }

// isRepeatable reports whether a call may be sent again after it may have landed.
func (j *rowJob) isRepeatable() bool {
	return j.method != http.MethodPost && j.method != http.MethodPatch
}

// runRows runs the workload's rowJob on one client.
func (w *world) runRows() result {
	w.serveRows()
	do, runJob := w.newJobClient()

	ctx, cancel := context.WithTimeout(context.Background(), longestJob)
	defer cancel()

	var poller sync.WaitGroup
	if w.rows.polled != nil {
		poller.Go(func() { w.rows.polled.poll(ctx, do) })
	}

	outcomes := runJob(ctx, w.calls, w.workers, func(ctx context.Context, item int) error {
		if err := w.rows.runItem(ctx, do, item); err != nil {
			return err
		}

		w.mu.Lock()
		defer w.mu.Unlock()
		w.lastGoodRow = time.Since(w.began)
		return nil
	})
	elapsed := time.Since(w.began)

	cancel()
	poller.Wait()
	time.Sleep(time.Minute) // lets a token refresh end

	w.mu.Lock()
	defer w.mu.Unlock()
	w.elapsed = elapsed
	w.outcomes = outcomes
	w.repeatedWrites = w.countRepeatedWrites()
	w.rowsSent = w.countRowsSent()
	w.exchanges = w.fake.Stats().Exchanges
	return w.result
}

func (j *rowJob) path(item int) string { return rowsPrefix + j.id(item) }

// runItem makes the item's call, in a step if the job has those.
func (j *rowJob) runItem(ctx context.Context, do call, item int) error {
	send := func(ctx context.Context, method string) error {
		return do(ctx, manner{to: endpoint{method, j.path(item)}})
	}
	if !j.inSteps {
		return send(ctx, j.method)
	}

	write := func(ctx context.Context) (int, error) { return item, send(ctx, j.method) }
	find := func(ctx context.Context) (int, bool, error) {
		err := send(ctx, http.MethodGet)
		if errors.Is(err, linkharbor.ErrNotFound) {
			return 0, false, nil
		}
		return item, err == nil, err
	}

	_, err := bulk.Step(ctx, "write", write, bulk.Lookup(find))
	return err
}

func (w *world) newJobClient() (call, jobRunner) {
	if w.contender.jobClient != nil {
		return w.contender.jobClient(w)
	}

	// A pool knows only that a call failed. If that was a write, it may have landed.
	ofFailure := failed
	if !w.rows.isRepeatable() {
		ofFailure = unknown
	}
	return w.newClient(), poolRunner(ofFailure)
}

func (b *brokenRoute) poll(ctx context.Context, do call) {
	for sleep(ctx, b.pause) {
		_ = do(ctx, manner{to: endpoint{http.MethodGet, b.path}}) // it is known to fail
	}
}

// bulkRunner runs a job with bulk.Run.
func bulkRunner(client *linkharbor.Client, j *rowJob) jobRunner {
	return func(ctx context.Context, count, workers int, do func(context.Context, int) error) []itemOutcome {
		items := make([]int, count)
		for i := range items {
			items[i] = i
		}

		opts := []bulk.Option{bulk.Workers(workers)}
		if j.mayRunTwice {
			opts = append(opts, bulk.Repeatable())
		}
		report, _ := bulk.Run(ctx, client, items, do, opts...) // the report says all

		outcomes := make([]itemOutcome, count)
		for _, f := range report.Failed {
			outcomes[f.Item] = failed
		}
		for _, f := range report.Unknown {
			outcomes[f.Item] = unknown
		}
		for _, item := range report.NotStarted {
			outcomes[item] = notStarted
		}
		return outcomes
	}
}

// poolRunner runs a job with a plain pool of workers, which try each item once. An item
// whose call fails ends as ofFailure, unless a breaker kept it from being sent.
func poolRunner(ofFailure itemOutcome) jobRunner {
	return func(ctx context.Context, count, workers int, do func(context.Context, int) error) []itemOutcome {
		outcomes := make([]itemOutcome, count)

		var taken atomic.Int64
		work := func() {
			for {
				item := int(taken.Add(1)) - 1
				if item >= count {
					return
				}

				err := do(ctx, item)
				if isBreakerRefusal(err) {
					outcomes[item] = failed
				} else if err != nil {
					outcomes[item] = ofFailure
				}
			}
		}

		var pool sync.WaitGroup
		for range workers {
			pool.Go(work)
		}
		pool.Wait()
		return outcomes
	}
}
