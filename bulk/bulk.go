// Package bulk runs a job of many calls to its end, and says what became of each item.
//
//	report, err := bulk.Run(ctx, client, rows, func(ctx context.Context, row Row) error {
//		return client.Do(ctx, "POST", path, row, nil)
//	}, bulk.Journal("rows.journal"), bulk.ID(func(row Row) string { return row.ID }))
//
// Make an item's calls with the context that its function is given. Through that context
// they wait out an outage for as long as the job would, and the job learns of each write.
// An item is judged by the error that its function returns, so return the client's,
// wrapped with %w if at all.
//
// # No write happens twice
//
// An item's function is started again:
//
//   - in the same run, if a call that could not wait was turned away for now, as by a 429, or was never sent;
//   - in the same run, if its own deadline left no time for a [Lookup];
//   - in a later run on the same [Journal], if the item was Failed or NotStarted;
//   - in a later run, if it is in doubt only about steps. Those steps are not simply repeated; see [Step];
//   - in a later run, if it ended Unknown and all its writes in doubt are safe to repeat, as a PUT is.
//
// A write is in doubt if it may or may not have landed, as after a 5xx or a lost reply.
//
// An item is never started again if that would repeat a POST or PATCH that has landed, or may have. It is
// Unknown instead, unless [Repeatable] or [Settle] says otherwise. For the same reason, a goroutine that
// outlives a failed item can make no such write with the item's context.
//
// An item that makes several writes should make each in a [Step]. A new start skips the
// steps that have succeeded, so the item goes on where it stopped. With [Lookup], the job
// also finds out by itself what became of a write whose reply was lost.
//
// # Bad rows
//
// A row that always gets a 5xx looks like an outage at first. So after three failures in a row, the client's
// circuit breaker sends a health check. If the check fails, the job waits for the outage to end. If it works,
// either the rows are bad or only their endpoint is down, and the job goes on with care:
//
//   - An item that has failed uses up its retries. It ends Failed, or Unknown if the call was a write. The
//     next run repeats an Unknown item if all its writes in doubt are PUTs, DELETEs or
//     [linkharbor.Idempotent].
//   - After three failed writes, new writes to that endpoint go one at a time until one is answered. The gaps
//     between them grow from 2 s to a minute, or to 10 s for writes that are safe to repeat.
//   - Bad rows tend to be neighbours, so the worker of a failed item takes its next item from elsewhere in
//     the list. A job with one worker keeps the order.
//
// A 403 for the key's scope or the plan fails only its item, and so does a 401 with a fresh token. The job
// stops when too many items are refused so, with none done in between. The limit is the number of workers
// plus 16, and at most 80. Items that an earlier run had begun do not count.
//
// The job also stops when 24 items have been left half written, because a later write of theirs was
// refused so. Every four items that are done make up for one of those.
//
// The job waits out a 429, unless the reply shows that budget is left. Such a 429 uses up the call's retries.
//
// # With a job queue
//
// To spread work over several machines, use a queue that you already have, and give each task one write. When
// a task's call fails, take the first of these that applies:
//
//   - After [linkharbor.ErrOutcomeUnknown], look for the write before you retry the task.
//   - After an error about the key, its scope or the plan, pause the queue.
//   - After an error that has a [linkharbor.RetryAt], put the task off until then.
//   - After any other 4xx, cancel the task.
//
// # Jobs inside jobs
//
// A job that runs inside an item of another job inherits no options. Give it its own [Journal] and
// [LongestPause].
package bulk

import (
	"context"
	"errors"
	"fmt"
	"reflect"

	"github.com/linkharbor/linkharbor"
	"github.com/linkharbor/linkharbor/internal/keywatch"
	"github.com/linkharbor/linkharbor/internal/rowstate"
)

// Run calls do for each item, on several goroutines, with a context for its calls to c.
// The report is never nil, and the error is nil only if all items are done.
//
// One item's failure does not stop the job. These do: a key that is refused or locked, a client that is set
// up wrongly, a panic in do, and a key or plan that allows none of the items.
//
// The job waits out an outage, a 429 or a spent quota, for up to [LongestPause]. When it stops, or ctx ends,
// nothing more is sent, and requests that have left get a few seconds to finish; see [Grace].
//
// A job may be run inside an item of another. Its writes then count for that item too.
func Run[T any](ctx context.Context, c *linkharbor.Client, items []T, do func(context.Context, T) error, opts ...Option) (*Report[T], error) {
	if c == nil || do == nil {
		return &Report[T]{NotStarted: append([]T(nil), items...)}, errors.New("bulk: Run needs a client and a function")
	}

	work := task{
		do: func(ctx context.Context, item int, _ bool) ([]byte, error) {
			return nil, do(ctx, items[item])
		},
	}
	return runJob(ctx, c, items, work, opts)
}

// Map is [Run] for a function that returns a value. Each item's value is at the item's
// index, also if the error is not nil. An item that is not done has the zero value, and so
// has one that counts as done because [Settle] declared it [Landed].
//
// With a [Journal], the values are kept in it as JSON, so they include those of the items
// that an earlier run finished. An item whose value is not JSON, or is over 1 MiB, fails.
// Map returns an error, and runs no item, if the journal has a done item without a value,
// as Run leaves them, or with one that does not fit R.
//
// After a crash, Map starts an item again unless it had begun a POST or PATCH outside a
// step. Put anything else that must not happen twice into a [Step].
func Map[T, R any](ctx context.Context, c *linkharbor.Client, items []T, do func(context.Context, T) (R, error), opts ...Option) ([]R, *Report[T], error) {
	values := make([]R, len(items))
	if c == nil || do == nil {
		return values, &Report[T]{NotStarted: append([]T(nil), items...)}, errors.New("bulk: Map needs a client and a function")
	}

	work := task{
		do: func(ctx context.Context, item int, keepValue bool) ([]byte, error) {
			value, err := do(ctx, items[item])
			if err != nil {
				return nil, err
			}

			var kept []byte
			if keepValue {
				kept, _, err = encodeValue(value)
				if err != nil {
					return nil, fmt.Errorf("bulk: the item's function succeeded, but its value cannot be kept: %w", err)
				}
			}

			values[item] = value
			return kept, nil
		},

		restore: restoreInto(values),
	}

	report, err := runJob(ctx, c, items, work, opts)
	if report.Done == 0 {
		// If the journal was refused part of the way through, some of its values have been restored already.
		clear(values)
	}
	return values, report, err
}

// restoreInto returns a function that puts the value which a journal has kept for an item into values.
func restoreInto[R any](values []R) func(item int, kept []byte) error {
	return func(item int, kept []byte) (err error) {
		values[item], err = decodeItemValue[R](kept)
		return err
	}
}

// idFuncOf returns the function that was given to ID, or nil if there is none.
func idFuncOf[T any](s *settings) (func(T) string, error) {
	id, fits := s.identify.(func(T) string)
	if s.identify != nil && !fits {
		return nil, fmt.Errorf("bulk: the function given to ID must take the items' type, %v", reflect.TypeFor[T]())
	}
	return id, nil
}

// runJob is what Run and Map have in common.
func runJob[T any](ctx context.Context, c *linkharbor.Client, items []T, work task, opts []Option) (*Report[T], error) {
	states := newJobState(len(items))

	s, err := newSettings(opts)
	if err == nil {
		r := &runner{settings: s, task: work, client: c, states: states}
		err = resumeAndRun(ctx, r, items)
	}

	report := reportOf(states, items)
	return report, errorOfJob(report, err)
}

// resumeAndRun reads the job's journal, if it has one, and then runs the items that are left.
func resumeAndRun[T any](ctx context.Context, r *runner, items []T) (err error) {
	id, err := idFuncOf[T](&r.settings)
	if err != nil {
		return err
	}

	find, findFits := r.settle.(func(context.Context, T) Finding)
	if r.settle != nil && !findFits {
		return fmt.Errorf("bulk: the function given to Settle must take the items' type, %v", reflect.TypeFor[T]())
	}

	if r.journalPath == "" {
		if find != nil {
			return errors.New("bulk: Settle needs a Journal")
		}
		return r.run(ctx)
	}

	keys, err := keysOf(items, id)
	if err != nil {
		return err
	}

	watch := keywatch.Of(r.client)
	owner, err := awaitKey(ctx, watch, r.longestPause)
	if err != nil {
		return err
	}

	prior := newPriorRuns(keys, r.task.restore)
	r.journal, err = openJournal(r.journalPath, prior, newClaim(&r.settings, items, owner), watch, r.wrapDisk)
	if err != nil {
		return err
	}
	defer func() {
		catchUpWithKey(ctx, watch, r.grace)

		closeErr := r.journal.close()
		if closeErr != nil {
			err = fmt.Errorf("bulk: the journal may be incomplete: %w", closeErr)
		}
	}()

	r.resume(prior, newSettler(ctx, items, find, r.task.hasValues()))
	return r.run(ctx)
}

// errorOfJob returns the error of Run or Map. runErr is why the job did not begin, or
// ended early.
func errorOfJob[T any](report *Report[T], runErr error) error {
	allDone := len(report.Failed)+len(report.Unknown)+len(report.NotStarted) == 0
	stoppedAtTheEnd := allDone && errors.As(runErr, new(stopped))

	switch {
	case stoppedAtTheEnd:
		return nil
	case runErr != nil:
		return runErr
	case len(report.Unknown) > 0:
		return rowstate.SummaryError{Err: fmt.Errorf("bulk: %v; the first unknown item: %w", report, report.Unknown[0].Err)}
	case len(report.Failed) > 0:
		return rowstate.SummaryError{Err: fmt.Errorf("bulk: %v; the first failure: %w", report, report.Failed[0].Err)}
	default:
		return nil
	}
}
