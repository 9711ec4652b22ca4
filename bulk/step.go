package bulk

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/linkharbor/linkharbor"
	"github.com/linkharbor/linkharbor/internal/job"
)

const (
	// maxStepName bounds a name in bytes, and with it a line of the journal.
	maxStepName = 4096

	// maxReruns is how often a step is run again, in one run of the job, after its Lookup
	// has found nothing.
	maxReruns = 3
)

// Step runs one part of an item at most once, and keeps its value. Call it with the item's
// context, and make the step's calls with the context that do is given. Outside a job, Step
// just calls do.
//
// Once do has succeeded, it is not run again for that item, in this run or in a later one on the same
// [Journal]. If do fails and has written nothing, it is run again at the item's next start.
//
// The value is kept as JSON, and Step returns what it reads back from that, even the first time. So only what
// encoding/json can write and read comes through. A number inside an any comes back as a json.Number.
//
// The step is in doubt if a write of do may have landed, if do fails after a POST or PATCH has landed, if its
// value is not JSON or is over 1 MiB, or if it was under way at a crash. The error then names the step and
// matches [linkharbor.ErrOutcomeUnknown], and the item is Unknown.
//
// A step in doubt runs again only if [Lookup], [Settle] or [Repeatable] allows it. The exception is a step
// that failed with only writes that are safe to repeat, such as PUTs. The next run repeats that one by
// itself.
//
// The name identifies the step, so keep it the same from run to run. Steps may run at the
// same time or inside each other. Step returns an error, and does not call do, if the name
// is empty, is over 4,096 bytes or has been used in this item, or if the value that was kept
// does not fit R.
//
// In a job that uses steps, code outside them is run again at each start of an unfinished item. So put
// everything that must not happen twice into a step, even if it is not a call of the client.
func Step[R any](ctx context.Context, name string, do func(context.Context) (R, error), opts ...StepOption[R]) (R, error) {
	var zero R
	if do == nil {
		return zero, errors.New("bulk: Step needs a function")
	}

	outer, inJob := job.ItemOf(ctx).(*scope)
	if !inJob {
		return do(ctx)
	}

	if name == "" || len(name) > maxStepName {
		return zero, fmt.Errorf("bulk: a step needs a name of 1 to %d bytes", maxStepName)
	}

	s := &step[R]{outer: outer, name: name, do: do}
	for _, opt := range opts {
		if opt.find == nil {
			return zero, fmt.Errorf("bulk: step %q was given a zero StepOption, or a Lookup without a function", name)
		}
		s.find = opt.find
	}

	history, err := outer.claim(name)
	if err != nil {
		return zero, err
	}
	defer outer.release(history)

	outer.states.sawStep()
	s.history = history
	return s.carryOut(ctx)
}

// StepOption configures a [Step]. If one is given twice, the later one counts.
type StepOption[R any] struct {
	find func(context.Context) (R, bool, error)
}

// Lookup lets the job find out what became of a step that is in doubt, in the same run or in a later one. By
// default, such a step leaves its item Unknown.
//
// find looks for what the step makes. If it finds that, its value becomes the step's. If it does not, the
// step is run again, at most three times in one run of the job, and then fails. If find returns an error, the
// step stays in doubt.
//
// A write can land after its call has given up. So the job believes "not found" only after a wait, and asks
// find again then. The wait is the timeout of one attempt, counted from the end of the write, or from the
// start of the run if the write was made in an earlier one. It is at least two minutes if the service may
// still be at work on the write, as after a timeout, a lost connection, a 504 or a crash. A write that lands
// later, or that find cannot see by then, is made twice.
//
// The calls that find makes ignore [linkharbor.MaxAge], since an old reply could hide the write.
//
// Give such a step one write. It is not run again if one of its writes is known to have
// landed, whatever find says.
func Lookup[R any](find func(context.Context) (value R, found bool, err error)) StepOption[R] {
	return StepOption[R]{find: find}
}

// step is one call of Step inside a job.
type step[R any] struct {
	outer   *scope
	name    string
	history *stepHistory
	do      func(context.Context) (R, error)
	find    func(context.Context) (R, bool, error) // nil without Lookup

	// lastRun is the scope of the latest call of do, or nil before the first.
	lastRun *scope
}

// carryOut returns the step's value: the one that was kept, or else one from find or do.
func (s *step[R]) carryOut(ctx context.Context) (R, error) {
	var zero R
	if s.history.value != nil {
		return s.keptValue()
	}

	s.history.stuck = false
	s.history.lookupCutShort = false

	for {
		if s.isInDoubt() && s.find != nil {
			value, found, err := s.lookUp(ctx)
			if err != nil {
				return zero, err
			}
			if found {
				return s.keep(value)
			}

			if !s.history.doubt.rulesOutRepeat() {
				err = s.acceptNotFound()
			}
			if err != nil {
				return zero, err
			}
		}

		if s.history.isSettled() && s.leavesNothingOpen() {
			return s.keep(zero)
		}

		// Repeatable allows one run of the step in each start of the item, and the worker limits the starts.
		// It does not overrule a Lookup that has left the step in doubt, or Settle's answer Landed.
		isRuledOut := s.find != nil || s.history.isSettled()
		mayRepeat := s.outer.repeatable && s.lastRun == nil && !isRuledOut
		if s.isInDoubt() && !mayRepeat {
			s.history.stuck = true
			s.history.repeatRuledOut = isRuledOut
			s.history.err = s.history.whyUnknown(s.name)
			return zero, s.history.err
		}

		value, err := s.run(ctx)
		if err == nil {
			return s.keep(value)
		}
		if !s.isInDoubt() {
			return zero, fmt.Errorf("step %q: %w", s.name, err)
		}
		if errors.Is(err, errJournal) {
			return zero, err
		}
	}
}

func (s *step[R]) isInDoubt() bool {
	return !s.history.doubt.isZero()
}

// leavesNothingOpen reports whether the step is finished once its write is known to have landed. For that,
// its type must have only one value, as struct{} does, and it must have no inner steps, which might not have
// run.
func (s *step[R]) leavesNothingOpen() bool {
	return reflect.TypeFor[R]().Size() == 0 && !s.history.hasInnerSteps
}

func (s *step[R]) keptValue() (R, error) {
	value, err := decodeValue[R](s.history.value)
	if err != nil {
		return value, fmt.Errorf("bulk: step %q has succeeded before, but %w", s.name, err)
	}
	return value, nil
}

// run calls do once. If do fails, run notes what it has left behind.
func (s *step[R]) run(ctx context.Context) (value R, err error) {
	// do may have effects that the job does not see, such as sending mail. So the record must be on disk
	// before do begins, and not only before its first write.
	err = s.outer.recordAndFlush(s.outer.item, record{mark: markStepBegun, step: s.name})
	if err != nil {
		return value, err
	}

	if s.lastRun != nil {
		s.lastRun.freeInnerNames()
	}
	s.lastRun = s.outer.newStepScope(s.name)

	// err keeps this value if do panics or calls runtime.Goexit.
	err = errPanicked

	defer func() {
		written := s.lastRun.end(err)
		if err != nil {
			s.noteFailure(written, err)
		}
	}()

	return s.do(job.WithItem(ctx, s.lastRun))
}

// noteFailure records that do has made these writes and then failed with err.
func (s *step[R]) noteFailure(written writes, err error) {
	fromInnerStep := slices.ContainsFunc(s.lastRun.innerErrs, func(innerErr error) bool {
		return errors.Is(err, innerErr)
	})
	after, isNew := s.history.doubt.after(written, err, fromInnerStep)
	s.setDoubt(after, err)

	if isNew && written.lateUntil.IsZero() {
		written.lateUntil = time.Now().Add(assumedTimeout)
	}
	slowWriteEnd := time.Now().Add(slowWriteTime)
	if isNew && after.mayStillBeRunning() && slowWriteEnd.After(written.lateUntil) {
		written.lateUntil = slowWriteEnd
	}

	if written.lateUntil.After(s.history.lateUntil) {
		s.history.lateUntil = written.lateUntil
	}
}

// setDoubt records what an unfinished step has left behind, and the error behind that.
func (s *step[R]) setDoubt(d doubt, err error) {
	s.history.doubt = d
	s.history.err = nil
	if !d.isZero() {
		s.history.err = &unknownError{text: fmt.Sprintf("step %q: %v", s.name, d), err: err}
	}

	// If this record is lost, the step counts as under way at a crash.
	_ = s.outer.record(s.outer.item, record{mark: markStepEnded, step: s.name, doubt: d})
}

// keep records that the step has succeeded, and returns its value as a later start will see it.
func (s *step[R]) keep(value R) (R, error) {
	kept, readBack, err := encodeValue(value)
	if err != nil {
		s.setDoubt(doubt{Cause: causeNotKept}, err)
		s.history.stuck = true
		return readBack, s.history.err
	}

	*s.history = stepHistory{value: kept}

	// The next flush takes this record along. If it is lost, the step is in doubt, and is
	// still not repeated.
	_ = s.outer.record(s.outer.item, record{mark: markStepDone, step: s.name, value: kept})
	return readBack, nil
}

// lookUp asks find until it has found the thing, or no write of the step can land any more.
func (s *step[R]) lookUp(ctx context.Context) (value R, found bool, err error) {
	for ctx.Err() == nil {
		isLateEnough := !time.Now().Before(s.history.lateUntil)

		value, found, err = s.find(job.WithLookup(ctx))
		if err != nil {
			break
		}
		if found || isLateEnough {
			return value, found, nil
		}

		s.outer.lookupsWaiting.Add(1)
		sleepUntil(ctx, s.history.lateUntil)
		s.outer.lookupsWaiting.Add(-1)
	}

	if err == nil {
		err = ctx.Err()
	}

	// The job judges the item by why the lookup failed, so only that error is wrapped.
	text := fmt.Sprintf("step %q: %v, and its lookup did not finish", s.name, s.history.doubt)
	s.history.err = &unknownError{text: text, err: err}
	s.history.lookupCutShort = ctx.Err() != nil
	return value, false, s.history.err
}

// acceptNotFound ends the doubt after a lookup has found nothing. It returns an error
// if the step has been run often enough.
func (s *step[R]) acceptNotFound() error {
	lastErr := s.history.whyUnknown(s.name)
	s.setDoubt(doubt{}, nil)

	s.history.timesNotFound++
	if s.history.timesNotFound <= maxReruns {
		return nil
	}

	return fmt.Errorf(
		"bulk: step %q %w in %d runs, as its lookup shows; the last: %w",
		s.name, errNeverLanded, s.history.timesNotFound, without(linkharbor.ErrOutcomeUnknown, lastErr),
	)
}
