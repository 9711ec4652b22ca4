package bulk

import (
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/linkharbor/linkharbor/internal/job"
)

var errLateWrite = errors.New("bulk: the item or step that was given this context has already failed")

// scopeState says whether a scope's function has returned, and how.
type scopeState uint8

const (
	scopeRunning scopeState = iota
	scopeSucceeded
	scopeFailed
)

// start is one call of an item's function. All its scopes share it.
type start struct {
	*runningJob
	*assignment

	// mu guards the map of steps in the history, claimed, and the scopes' own fields.
	mu sync.Mutex

	// claimed holds the names of the steps that this start has reached.
	claimed map[string]bool
}

// scope counts the writes of one call of a function: either the item's function, or that of a step. It is the
// job.Item that a client call finds in its context. A write counts for the innermost scope alone.
type scope struct {
	*start

	// outer and stepName are zero in the scope of the item's function.
	outer    *scope
	stepName string

	writes writes
	state  scopeState

	// inner counts the calls of Step that are under way directly inside this scope.
	inner sync.WaitGroup

	// innerNames are the names that steps inside this scope have claimed, at any depth.
	innerNames []string

	// innerErrs are the errors of the steps directly inside it that are in doubt.
	innerErrs []error
}

func newItemScope(j *runningJob, a *assignment) *scope {
	return &scope{start: &start{runningJob: j, assignment: a}}
}

// newStepScope returns the scope for one run of a step inside s.
func (s *scope) newStepScope(name string) *scope {
	return &scope{start: s.start, outer: s, stepName: name}
}

// BeforeWrite implements job.Item. It returns once the journal on disk has what is needed to keep the write
// from being repeated after a crash.
func (s *scope) BeforeWrite(w job.Write) error {
	// The write is counted first, so that scope.end sees it even if the function returns during the flush.
	state, landed := s.addWrite(w)

	err := s.recordBeforeWrite(w, state, landed)

	// If this job runs inside an item of another, a new start of that item would run this whole job again. So
	// the write counts for that item too.
	if err == nil && s.enclosing != nil {
		err = s.enclosing.BeforeWrite(w)
	}

	if err != nil {
		s.endWrite(w, job.NotLanded)
	}
	return err
}

// addWrite counts w as under way. It returns the scope's state, and how many of its writes have landed.
func (s *scope) addWrite(w job.Write) (state scopeState, landed int) {
	s.mu.Lock()
	defer s.mu.Unlock()

	if !w.Idempotent {
		s.writes.underWay++
	}
	return s.state, s.writes.landed
}

// recordBeforeWrite flushes to the journal what the next run must know if the program dies during w.
func (s *scope) recordBeforeWrite(w job.Write, state scopeState, landed int) error {
	// A goroutine has outlived the function that started it. If that function has failed, it may
	// be run again, and nothing would keep it from making this write once more.
	if state == scopeFailed && !w.Idempotent {
		return errLateWrite
	}
	if state != scopeRunning {
		return nil
	}

	if s.outer == nil {
		if w.Idempotent {
			return s.noteRepeatableWrite()
		}
		return s.recordAndFlush(s.item, record{mark: markWriting})
	}

	// The start of the step is on disk already. After a crash, its Lookup also needs the write's timeout, to
	// know how long the write may take to land.
	err := s.stopOnError(s.journal.recordTimeout(w.Timeout))
	if err != nil || landed == 0 {
		return err
	}

	// Earlier writes of this step have landed. Record that now, so that after a crash the step is not run
	// again, whatever its Lookup finds.
	afterCrash := doubt{Cause: causeCrash, Landed: landed}
	return s.recordAndFlush(s.item, record{mark: markStepEnded, step: s.stepName, doubt: afterCrash})
}

// noteRepeatableWrite records that a write which is safe to repeat follows a step. That shows a later run
// that the step is not the item's last piece of work. The write itself may be repeated after a crash, so the
// record needs no flush.
func (s *scope) noteRepeatableWrite() error {
	s.mu.Lock()
	followsStep := len(s.claimed) > 0
	s.mu.Unlock()

	if !followsStep {
		return nil
	}
	return s.record(s.item, record{mark: markRepeatable})
}

// AfterWrite implements job.Item.
func (s *scope) AfterWrite(w job.Write, effect job.Effect) {
	if s.enclosing != nil {
		s.enclosing.AfterWrite(w, effect)
	}
	s.endWrite(w, effect)
}

// endWrite counts a write that has ended, according to its effect.
func (s *scope) endWrite(w job.Write, effect job.Effect) {
	s.mu.Lock()
	defer s.mu.Unlock()

	lateUntil := time.Now().Add(w.Timeout)
	if effect != job.NotLanded && lateUntil.After(s.writes.lateUntil) {
		s.writes.lateUntil = lateUntil
	}

	if w.Idempotent {
		s.writes.hasRepeatable = s.writes.hasRepeatable || effect != job.NotLanded
		return
	}

	s.writes.underWay--
	if effect == job.Landed {
		s.writes.landed++
	}
	if effect == job.MayHaveLanded {
		s.writes.mayHaveLanded++
	}
}

// claim begins a call of Step inside s, and returns the step's history. Unless it returns an
// error, release must follow.
func (s *scope) claim(name string) (*stepHistory, error) {
	s.mu.Lock()
	defer s.mu.Unlock()

	if s.state != scopeRunning {
		return nil, fmt.Errorf("bulk: step %q was not run: the function that was given its context has returned", name)
	}
	if s.claimed[name] {
		return nil, fmt.Errorf("bulk: the name %q is used twice in one item; give each step a name of its own", name)
	}

	if s.claimed == nil {
		s.claimed = map[string]bool{}
	}
	s.claimed[name] = true

	for around := s; around.outer != nil; around = around.outer {
		around.innerNames = append(around.innerNames, name)
	}

	s.inner.Add(1)
	return s.history.step(name), nil
}

// release ends the call of Step that claimed step.
func (s *scope) release(step *stepHistory) {
	s.mu.Lock()
	defer s.mu.Unlock()

	if step.err != nil {
		s.innerErrs = append(s.innerErrs, step.err)
	}
	s.inner.Done()
}

// freeInnerNames lets the steps inside a scope that has ended be reached once more, by the
// next run of the same step.
func (s *scope) freeInnerNames() {
	s.mu.Lock()
	defer s.mu.Unlock()

	for _, name := range s.innerNames {
		delete(s.claimed, name)
	}
}

// end is called when the scope's function has returned err. It waits for the steps that the
// function has left running, since a new start must not overtake them.
func (s *scope) end(err error) writes {
	s.mu.Lock()
	s.state = scopeSucceeded
	if err != nil {
		s.state = scopeFailed
	}
	s.mu.Unlock()

	s.inner.Wait()

	s.mu.Lock()
	defer s.mu.Unlock()
	return s.writes
}
