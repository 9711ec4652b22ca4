package bulk

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"time"

	"github.com/linkharbor/linkharbor"
)

const (
	maxRepeats = 2
	minPause   = 100 * time.Millisecond // a RetryAt in the past must not make a tight loop
)

// job runs items by their index.
type job struct {
	settings
	do      func(ctx context.Context, item int) error
	ledger  *ledger
	journal *journal
	stop    context.CancelCauseFunc
}

func (j *job) work(ctx context.Context) {
	for ctx.Err() == nil {
		item, found := j.ledger.next()
		if !found {
			return
		}
		j.finish(ctx, item)
	}
}

// finish runs an item until it has ended or been put off, or the job stops.
func (j *job) finish(ctx context.Context, item int) {
	for repeats := 0; j.sitOutPause(ctx); {
		if err := j.journal.record(item, markStarted); err != nil {
			j.stop(err)
			return
		}
		v, err := j.runOnce(ctx, item)
		switch {
		case v.stop:
			return
		case v.pause != "":
			j.pause(ctx, v.pause, err)
			if v.ending == unknown && !j.repeatable {
				return
			}
			// If it is this item that makes the service fail, it must not keep a worker.
			if j.workers > 1 && errors.Is(err, linkharbor.ErrUnavailable) && !errors.Is(err, linkharbor.ErrNotSent) {
				j.ledger.putOff(item)
				return
			}
		case v.ending == unknown && j.repeatable && repeats < maxRepeats && !errors.Is(err, linkharbor.ErrDecode):
			repeats++
		default:
			return
		}
	}
}

func (j *job) runOnce(ctx context.Context, item int) (v verdict, err error) {
	err = errPanicked // runtime.Goexit leaves it so
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("%w: panic: %v\n%s", errPanicked, p, debug.Stack())
		}
		if v = judge(err, ctx.Err() != nil); v.stop {
			j.stop(err)
		}
		if v.ending == done || v.ending == failed {
			j.ledger.gotThrough()
		}
		m := markAgain
		switch j.ledger.note(item, v.ending, err) {
		case unknown:
			return
		case done:
			m = markDone
		default:
		}
		if err := j.journal.record(item, m); err != nil {
			j.stop(err)
		}
	}()
	return v, j.do(ctx, item)
}

// pause holds all workers until err says to come back, or stops the job if that is too far off.
func (j *job) pause(ctx context.Context, cause linkharbor.WaitCause, err error) {
	now := time.Now()
	until, known := linkharbor.RetryAt(err)
	if !known {
		until = now.Add(blindPause)
	}
	until = now.Add(max(until.Sub(now), minPause))
	since := j.ledger.extendPause(until, cause)
	if deadline, ok := ctx.Deadline(); ok && !until.Before(deadline) {
		j.stop(fmt.Errorf("the pause would outlast the deadline: %w", err))
	} else if until.Sub(since) > j.longestPause {
		j.stop(fmt.Errorf("the pause would be longer than %v: %w", j.longestPause, err))
	}
}

// sitOutPause reports false if the job has stopped.
func (j *job) sitOutPause(ctx context.Context) bool {
	for ctx.Err() == nil {
		left, _ := j.ledger.pause()
		if left == 0 {
			return true
		}
		select {
		case <-time.After(left):
		case <-ctx.Done():
		}
	}
	return false
}
