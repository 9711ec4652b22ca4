package bulk

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/linkharbor/linkharbor"
	"github.com/linkharbor/linkharbor/internal/job"
)

// task is the user's function. It takes items by their index, so that the rest of the
// package need not know their type.
type task struct {
	// do runs an item once. In a job of Map it returns the item's value as JSON, if
	// keepValue asks for that.
	do func(ctx context.Context, item int, keepValue bool) (value []byte, err error)

	// restore takes the value of an item that an earlier run finished. It is nil in a job
	// of Run.
	restore func(item int, value []byte) error
}

func (t task) hasValues() bool {
	return t.restore != nil
}

// runner runs one job, from what its journal says to the end of its last worker.
type runner struct {
	settings
	task    task
	client  *linkharbor.Client
	states  *jobState
	journal *journal // nil for a job without one
}

// stopped is the error of a job that was stopped, and did not simply run out of items.
type stopped struct {
	cause error
}

func (s stopped) Error() string {
	return "bulk: the job stopped: " + s.cause.Error()
}

func (s stopped) Unwrap() error {
	return s.cause
}

// run runs the workers until the items have ended, or the job stops.
func (r *runner) run(ctx context.Context) error {
	stoppable, stop := context.WithCancelCause(ctx)
	graceful, release := linkharbor.Graceful(stoppable, r.grace)

	// If the progress function panics, the workers must end before the journal is closed.
	var workers sync.WaitGroup
	defer workers.Wait()
	defer stop(nil)
	defer release()

	running := &runningJob{
		settings:       r.settings,
		states:         r.states,
		journal:        r.journal,
		stall:          new(stall),
		failures:       newFailureCounts(),
		stop:           stop,
		lookupsWaiting: new(atomic.Int64),
		enclosing:      job.ItemOf(ctx),
	}

	var meter *meter
	if r.progress != nil {
		running.counter = new(progressCounter)
		meter = newMeter(r.client, running)
	}

	w := &worker{runningJob: running, do: r.task.do}
	for range min(r.workers, r.states.size()) {
		workers.Go(func() { w.work(graceful) })
	}

	wait := func() {
		workers.Wait()
		if r.journal == nil && !r.repeatable {
			r.states.loseSteps()
		}
	}
	if r.progress != nil {
		meter.report(wait, r.progress)
	} else {
		wait()
	}

	if graceful.Err() != nil {
		return stopped{cause: causeOfStop(ctx, stoppable, graceful)}
	}
	if cause := cmp.Or(r.states.whyClosed(), running.failures.keyRefusal()); cause != nil {
		return stopped{cause: cause}
	}
	return nil
}

// causeOfStop says why graceful has ended. It derives from stoppable, and that from ctx.
func causeOfStop(ctx, stoppable, graceful context.Context) error {
	cause := context.Cause(stoppable)

	// graceful has its own timer for the deadline of ctx. That timer can fire first, and stoppable then has
	// no cause yet.
	if cause == nil {
		return graceful.Err()
	}

	// A cause of the caller's own, such as a signal, should still match context.Canceled.
	if ctx.Err() != nil && !errors.Is(cause, ctx.Err()) {
		return fmt.Errorf("%w (%w)", cause, ctx.Err())
	}
	return cause
}
