// Package bulk runs a job of many calls to its end, and says what became of each item.
//
//	report, err := bulk.Run(ctx, client, rows, func(ctx context.Context, row Row) error {
//		return client.Do(ctx, "POST", path, row, nil)
//	}, bulk.Journal("rows.journal"))
//
// # When do runs twice
//
// An item is judged by the error that do returns, so return the client's, wrapped with
// %w if at all. do is run again, from its start:
//
//   - in the same job, if that error says that a call was refused for now or never
//     sent: an outage, a 429 or a spent quota;
//   - in a later job on the same [Journal], if the item was Failed or NotStarted;
//   - after a write that may have landed, only with [Repeatable] or [Settle].
//
// Calls that do made before the one that failed are then made again. So put an item's
// one write last, or make its earlier writes safe to repeat.
package bulk

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"sync"

	"github.com/linkharbor/linkharbor"
)

var errFromJournal = fmt.Errorf("%w: an earlier run began this item, and did not see it end well", linkharbor.ErrOutcomeUnknown)

// Run calls do for each item, on several goroutines, with a context for its calls to c.
// The report is never nil, and the error is nil only if all items are done.
//
// One item's failure does not stop the job. A refused or locked key, a missing scope, an
// unavailable feature or a panic in do does. An outage, a 429 or a spent quota pauses it.
// When it stops, or ctx ends, nothing more is sent, and requests that have left get a
// few seconds to finish.
func Run[T any](ctx context.Context, c *linkharbor.Client, items []T, do func(context.Context, T) error, opts ...Option) (*Report[T], error) {
	s, err := newSettings(opts)
	j := &job{settings: s, ledger: newLedger(len(items), s.repeatable), do: func(ctx context.Context, i int) error { return do(ctx, items[i]) }}
	if c == nil || do == nil {
		err = errors.New("bulk: Run needs a client and a function")
	}
	if err != nil {
		return report(j.ledger, items), err
	}
	err = withJournal(ctx, j, items, func() error { return j.run(ctx, c) })
	r := report(j.ledger, items)
	if r.Done == len(items) && errors.As(err, new(stopped)) {
		err = nil
	}
	for _, failures := range [][]Failure[T]{r.Unknown, r.Failed} {
		if len(failures) > 0 {
			err = cmp.Or(err, fmt.Errorf("bulk: %v; the first: %w", r, failures[0].Err))
		}
	}
	return r, err
}

// stopped is why a job ended before its items did.
type stopped struct{ cause error }

func (s stopped) Error() string { return "bulk: the job stopped: " + s.cause.Error() }

func (s stopped) Unwrap() error { return s.cause }

func (j *job) run(ctx context.Context, c *linkharbor.Client) error {
	stoppable, stop := context.WithCancelCause(ctx)
	graceful, release := linkharbor.Graceful(stoppable, j.grace)
	j.stop = stop
	var workers sync.WaitGroup
	defer workers.Wait() // also if the progress function panics
	defer stop(nil)
	defer release()
	meter := newMeter(c, j.ledger)
	for range min(j.workers, len(j.ledger.endings)) {
		workers.Go(func() { j.work(graceful) })
	}
	if j.progress != nil {
		meter.report(workers.Wait, j.progress)
	}
	workers.Wait()
	switch cause := context.Cause(stoppable); {
	case graceful.Err() == nil:
		return nil
	case cause == nil: // the deadline that they share
		return stopped{graceful.Err()}
	case ctx.Err() != nil && !errors.Is(cause, ctx.Err()):
		return stopped{fmt.Errorf("%w (%w)", cause, ctx.Err())}
	default:
		return stopped{cause}
	}
}

// withJournal calls run with the job's journal, if it has one, open and read.
func withJournal[T any](ctx context.Context, j *job, items []T, run func() error) (err error) {
	id, idFits := j.identify.(func(T) string)
	check, checkFits := j.settle.(func(context.Context, T) Finding)
	switch {
	case j.identify != nil && !idFits, j.settle != nil && !checkFits:
		return fmt.Errorf("bulk: the functions given to ID and Settle must take the items' type, %v", reflect.TypeFor[T]())
	case j.journalPath == "" && checkFits:
		return errors.New("bulk: Settle needs a Journal")
	case j.journalPath == "":
		return run()
	}
	keys, err := keysOf(items, id)
	if err != nil {
		return err
	}
	var marks []mark
	if j.journal, marks, err = openJournal(j.journalPath, keys); err != nil {
		return err
	}
	defer func() {
		if closeErr := j.journal.close(); closeErr != nil {
			err = fmt.Errorf("bulk: the journal may be incomplete: %w", closeErr)
		}
	}()
	for i, m := range marks {
		if m == markStarted && checkFits && ctx.Err() == nil {
			if found := check(ctx, items[i]); found == Landed || found == NotLanded {
				m = map[Finding]mark{Landed: markDone, NotLanded: markAgain}[found]
				_ = j.journal.record(i, m) // the journal keeps its error, which stops the job
			}
		}
		switch m {
		case markStarted:
			j.ledger.note(i, unknown, errFromJournal)
		case markDone:
			j.ledger.note(i, done, nil)
		default:
		}
	}
	return run()
}
