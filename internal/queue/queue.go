// Package queue orders waiters: first in, first out within each lane. It is not
// safe for concurrent use.
package queue

import (
	"container/list"
	"iter"
	"maps"
)

// Lane is a priority. Lower lanes go first.
type Lane int

// The lanes.
const (
	Urgent Lane = iota
	Retry
	Plain
	laneCount
)

// Waiter is a place in at most one Queue.
type Waiter[T any] struct {
	Value     T
	Lane      Lane
	Arrival   uint64
	Impatient bool
	Weight    int

	queue   *Queue[T]
	element *list.Element
}

// Queued reports whether w is in a Queue.
func (w *Waiter[T]) Queued() bool { return w.queue != nil }

// Before orders waiters of different queues.
func (w *Waiter[T]) Before(other *Waiter[T]) bool {
	return w.Lane < other.Lane || w.Lane == other.Lane && w.Arrival < other.Arrival
}

// Leave takes w out of its Queue.
func (w *Waiter[T]) Leave() {
	w.queue.lanes[w.Lane].Remove(w.element)
	w.queue.weight -= w.Weight
	delete(w.queue.impatient, w)
	w.queue = nil
}

// Queue is empty when zero.
type Queue[T any] struct {
	lanes     [laneCount]list.List
	impatient map[*Waiter[T]]struct{}
	weight    int
}

// Weight sums that of all waiters.
func (q *Queue[T]) Weight() int { return q.weight }

// Head returns the waiter that is next, or nil.
func (q *Queue[T]) Head() *Waiter[T] {
	for i := range q.lanes {
		if front := q.lanes[i].Front(); front != nil {
			return front.Value.(*Waiter[T])
		}
	}
	return nil
}

// Push puts w at the end of its lane.
func (q *Queue[T]) Push(w *Waiter[T]) {
	w.queue, w.element = q, q.lanes[w.Lane].PushBack(w)
	if q.weight += w.Weight; w.Impatient {
		if q.impatient == nil {
			q.impatient = map[*Waiter[T]]struct{}{}
		}
		q.impatient[w] = struct{}{}
	}
}

// All yields the waiters in order. Each may leave when it is yielded.
func (q *Queue[T]) All() iter.Seq[*Waiter[T]] {
	return func(yield func(*Waiter[T]) bool) {
		for i := range q.lanes {
			for e := q.lanes[i].Front(); e != nil; {
				w := e.Value.(*Waiter[T])
				if e = e.Next(); !yield(w) {
					return
				}
			}
		}
	}
}

// Impatient yields the impatient waiters, without a walk past the others.
func (q *Queue[T]) Impatient() iter.Seq[*Waiter[T]] { return maps.Keys(q.impatient) }
