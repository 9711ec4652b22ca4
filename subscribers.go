package linkharbor

import (
	"slices"
	"sync"
	"sync/atomic"
)

// subscribers is a copy-on-write list, so that callbacks run with no lock held.
type subscribers[T any] struct {
	mu  sync.Mutex
	all []*subscriber[T]
}

type subscriber[T any] struct {
	value   T
	stopped atomic.Bool
}

func (s *subscribers[T]) add(value T) (stop func()) {
	sub := &subscriber[T]{value: value}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.all = append(slices.Clip(s.all), sub)
	return func() {
		sub.stopped.Store(true)
		s.mu.Lock()
		defer s.mu.Unlock()
		s.all = slices.DeleteFunc(slices.Clone(s.all), func(other *subscriber[T]) bool { return other == sub })
	}
}

func (s *subscribers[T]) list() []*subscriber[T] {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.all
}
