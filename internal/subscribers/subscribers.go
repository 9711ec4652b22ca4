// Package subscribers is a copy-on-write list, so that callbacks run with no lock held.
package subscribers

import (
	"slices"
	"sync"
	"sync/atomic"
)

// List is safe for concurrent use. The zero List is empty.
type List[T any] struct {
	mu  sync.Mutex
	all []*Subscriber[T]
}

// Subscriber may be stopped while an earlier All is still being walked.
type Subscriber[T any] struct {
	Value   T
	Stopped atomic.Bool
}

// Add appends value, and returns what removes it.
func (l *List[T]) Add(value T) (stop func()) {
	sub := &Subscriber[T]{Value: value}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.all = append(slices.Clip(l.all), sub)
	return func() {
		sub.Stopped.Store(true)
		l.mu.Lock()
		defer l.mu.Unlock()
		l.all = slices.DeleteFunc(slices.Clone(l.all), func(other *Subscriber[T]) bool { return other == sub })
	}
}

// All returns a slice that is never changed.
func (l *List[T]) All() []*Subscriber[T] {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.all
}
