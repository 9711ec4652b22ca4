// Package queue orders the calls that wait for something: by lane, and within a lane by
// arrival. A waiter can leave from any place, and get the same place back later.
//
// It is not safe for concurrent use.
package queue

import (
	"container/heap"
	"iter"
	"maps"
	"slices"
)

// Lane is a priority. Lower lanes go first.
type Lane int

// The lanes.
const (
	Urgent Lane = iota
	Retry
	Plain
)

// Waiter is a place in at most one Queue. Only Value may change while it is queued.
type Waiter[T any] struct {
	Value   T
	Lane    Lane
	Arrival uint64 // a count, which rises with each new waiter

	Impatient bool // see Queue.Impatient
	Weight    int  // see Queue.Weight

	queue *Queue[T]
	index int // in the queue's heap
}

// Queued reports whether w is in a Queue.
func (w *Waiter[T]) Queued() bool { return w.queue != nil }

// Before reports whether w goes before other, which may be in another Queue.
func (w *Waiter[T]) Before(other *Waiter[T]) bool {
	if w.Lane != other.Lane {
		return w.Lane < other.Lane
	}
	return w.Arrival < other.Arrival
}

// Leave takes w out of its Queue.
func (w *Waiter[T]) Leave() {
	q := w.queue
	heap.Remove(&q.waiters, w.index)
	delete(q.impatient, w)
	q.weight -= w.Weight

	w.queue = nil
}

// Queue is empty when zero.
type Queue[T any] struct {
	waiters   waiterHeap[T]
	impatient map[*Waiter[T]]struct{}
	weight    int
}

// Len returns the number of waiters.
func (q *Queue[T]) Len() int { return len(q.waiters) }

// Weight returns the sum of the waiters' weights.
func (q *Queue[T]) Weight() int { return q.weight }

// Head returns the waiter that is next, or nil.
func (q *Queue[T]) Head() *Waiter[T] {
	if len(q.waiters) == 0 {
		return nil
	}
	return q.waiters[0]
}

// Push puts w in the place that its lane and arrival give it.
func (q *Queue[T]) Push(w *Waiter[T]) {
	w.queue = q
	heap.Push(&q.waiters, w)
	q.weight += w.Weight

	if w.Impatient {
		if q.impatient == nil {
			q.impatient = map[*Waiter[T]]struct{}{}
		}
		q.impatient[w] = struct{}{}
	}
}

// All yields the waiters, in no particular order. Each may leave when it is yielded.
func (q *Queue[T]) All() iter.Seq[*Waiter[T]] { return slices.Values(slices.Clone(q.waiters)) }

// Impatient yields the impatient waiters, without a walk past the others.
func (q *Queue[T]) Impatient() iter.Seq[*Waiter[T]] { return maps.Keys(q.impatient) }

// waiterHeap implements heap.Interface, and keeps each waiter's index up to date.
type waiterHeap[T any] []*Waiter[T]

func (h *waiterHeap[T]) Len() int { return len(*h) }

func (h *waiterHeap[T]) Less(i, j int) bool { return (*h)[i].Before((*h)[j]) }

func (h *waiterHeap[T]) Swap(i, j int) {
	waiters := *h
	waiters[i], waiters[j] = waiters[j], waiters[i]
	waiters[i].index = i
	waiters[j].index = j
}

func (h *waiterHeap[T]) Push(value any) {
	w := value.(*Waiter[T])
	w.index = len(*h)
	*h = append(*h, w)
}

func (h *waiterHeap[T]) Pop() any {
	last := len(*h) - 1
	w := (*h)[last]
	*h = slices.Delete(*h, last, last+1)
	return w
}
