package bulk

// This file handles a step that Settle has declared Landed. Such a step must not run again, and nobody
// knows its value. The item goes on with an empty one, to show whether it has any step or write left.
// Those may depend on the value, so they are held back, and the item stays Unknown.

import (
	"fmt"
	"reflect"
)

// passSettled returns what stands in for the value of a step that has landed.
func (s *step[R]) passSettled() (R, error) {
	var empty R

	// A type such as struct{} has only one value, so nothing is missing.
	if reflect.TypeFor[R]().Size() == 0 {
		return s.keep(empty)
	}

	s.history.stuck = true

	// The step around this one would keep a value that it had made of the empty one.
	if isInnerStep := s.outer.outer != nil; isInnerStep {
		s.history.err = s.history.whyUnknown(s.name)
		return empty, s.history.err
	}

	s.outer.noteMissingValue(s.name)

	// Where R is a pointer or a map, the caller counts on one that is not nil.
	if object, err := decodeValue[R]([]byte("{}")); err == nil {
		return object, nil
	}
	return empty, nil
}

// noteMissingValue says that the item's function goes on without the value of the named step.
func (s *start) noteMissingValue(name string) {
	s.mu.Lock()
	defer s.mu.Unlock()

	s.missingValueErr = fmt.Errorf("held back, because it may need the value of step %q", name)
}

// checkNoValueIsMissing returns an error if the item must make no further write, and run no further step.
func (s *start) checkNoValueIsMissing() error {
	s.mu.Lock()
	defer s.mu.Unlock()

	return s.missingValueErr
}
