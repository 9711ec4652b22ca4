package bulk

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/linkharbor/linkharbor/internal/job"
)

// shared is what all items of a running job have in common.
type shared struct {
	settings
	ledger  *ledger
	journal *journal // nil for a job without one
	stall   *stall
	stop    context.CancelCauseFunc

	// enclosing is the item of another job that this job runs in, or nil.
	enclosing job.Item
}

// record adds a record to the journal. If that fails, it stops the job.
func (s *shared) record(item int, r record) error {
	return s.stopOnError(s.journal.add(item, r))
}

// announce is like record, but returns only when the record is on disk.
func (s *shared) announce(item int, r record) error {
	err := s.record(item, r)
	if err != nil {
		return err
	}
	return s.stopOnError(s.journal.flush())
}

func (s *shared) stopOnError(err error) error {
	if err != nil {
		s.stop(err)
	}
	return err
}

// start is one call of an item's function. All its scopes share it.
type start struct {
	*shared
	item int

	// mu guards the map of steps in history, claimed, and the scopes' own fields.
	mu      sync.Mutex
	history *history

	// claimed holds the names of the steps that this start has reached.
	claimed map[string]bool
}

// scope is the job.Item that a call finds in its context. The item's function has one, and
// so has each run of a step. A write counts for the innermost scope alone.
type scope struct {
	*start

	// outer and stepName are zero in the scope of the item's function.
	outer    *scope
	stepName string

	writes writes
	ended  bool

	// inner counts the calls of Step that are under way directly inside this scope.
	inner sync.WaitGroup

	// innerNames are the names that steps inside this scope have claimed, at any depth.
	innerNames []string

	// innerErrs are the errors of the steps directly inside it that are in doubt.
	innerErrs []error
}

func newItemScope(s *shared, item int, h *history) *scope {
	return &scope{start: &start{shared: s, item: item, history: h}}
}

// newStepScope returns the scope for one run of a step inside s.
func (s *scope) newStepScope(name string) *scope {
	return &scope{start: s.start, outer: s, stepName: name}
}

// WaitLimit implements job.Item.
func (s *scope) WaitLimit(heldSince time.Time) time.Time {
	return s.stall.limit(heldSince)
}

// GotThrough implements job.Item.
func (s *scope) GotThrough() {
	s.stall.clear()

	if s.enclosing != nil {
		s.enclosing.GotThrough()
	}
}

// BeforeWrite implements job.Item. It returns once the journal on disk tells of the write.
func (s *scope) BeforeWrite(w job.Write) error {
	err := s.announceWrite(w)
	if err != nil {
		return err
	}

	// A new start of the enclosing item would run this whole job again.
	if s.enclosing != nil {
		err = s.enclosing.BeforeWrite(w)
		if err != nil {
			return err
		}
	}

	s.mu.Lock()
	defer s.mu.Unlock()

	if !w.Idempotent {
		s.writes.underWay++
	}
	return nil
}

func (s *scope) announceWrite(w job.Write) error {
	s.mu.Lock()
	ended := s.ended
	landed := s.writes.landed
	s.mu.Unlock()

	// A goroutine has outlived the function that started it. The job no longer answers for it.
	if ended {
		return nil
	}

	if s.outer == nil {
		if w.Idempotent {
			return nil
		}
		return s.announce(s.item, record{mark: markWriting})
	}

	// The step itself has been announced. After a crash, its Lookup must know how long to
	// wait, and that "not found" does not undo a write that is known to have landed.
	err := s.stopOnError(s.journal.announceTimeout(w.Timeout))
	if err != nil || landed == 0 {
		return err
	}
	return s.announce(s.item, record{mark: markStepEnded, step: s.stepName, doubt: doubt{Cause: causeCrash, Landed: landed}})
}

// AfterWrite implements job.Item.
func (s *scope) AfterWrite(w job.Write, effect job.Effect) {
	if s.enclosing != nil {
		s.enclosing.AfterWrite(w, effect)
	}

	s.mu.Lock()
	defer s.mu.Unlock()

	lateUntil := time.Now().Add(w.Timeout)
	if effect != job.NotLanded && lateUntil.After(s.writes.lateUntil) {
		s.writes.lateUntil = lateUntil
	}

	if w.Idempotent {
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

	if s.ended {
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

// end is called when the scope's function has returned. It waits for the steps that the
// function has left running, since a new start must not overtake them.
func (s *scope) end() writes {
	s.mu.Lock()
	s.ended = true
	s.mu.Unlock()

	s.inner.Wait()

	s.mu.Lock()
	defer s.mu.Unlock()
	return s.writes
}
