package ratelimit

// This file orders the calls that wait: by lane, then by their program's turn, and then by arrival. A
// waiter can leave from any place, and get the same place back later. Nothing here is safe for
// concurrent use.

import (
	"container/heap"
	"iter"
	"maps"
	"slices"
)

// lane is a priority. Lower lanes go first.
type lane int

// The lanes.
const (
	urgentLane lane = iota
	lightLane
	retryLane
	plainLane
)

// place is a waiter's place in at most one queue. Only its call may change while it is queued.
type place[T any] struct {
	call    T
	lane    lane
	program *Program // whose turn it takes; nil outside the proxy
	arrival uint64   // a count, which rises with each new waiter

	hasNoWait bool // the call will not wait for budget
	weight    int  // the call's cost, in units of the daily quota

	queue *queue[T]
	index int // in the queue's heap
}

// Queued reports whether w is in a queue.
func (w *place[T]) Queued() bool { return w.queue != nil }

// Before reports whether w goes before other, which may be in another queue.
func (w *place[T]) Before(other *place[T]) bool {
	if w.lane != other.lane {
		return w.lane < other.lane
	}
	if w.program.lastServed() != other.program.lastServed() {
		return w.program.lastServed() < other.program.lastServed()
	}
	return w.arrival < other.arrival
}

// Leave takes w out of its queue.
func (w *place[T]) Leave() {
	q := w.queue
	heap.Remove(&q.waiters, w.index)
	delete(q.noWaitCalls, w)
	q.weight -= w.weight

	w.queue = nil
}

// queue is a priority queue of waiters. The zero value is an empty queue.
type queue[T any] struct {
	waiters     waiterHeap[T]
	noWaitCalls map[*place[T]]struct{}
	weight      int
}

// Len returns the number of waiters.
func (q *queue[T]) Len() int { return len(q.waiters) }

// Weight returns the sum of the waiters' weights.
func (q *queue[T]) Weight() int { return q.weight }

// Head returns the waiter that is next, or nil.
func (q *queue[T]) Head() *place[T] {
	if len(q.waiters) == 0 {
		return nil
	}
	return q.waiters[0]
}

// Push puts w in the place that its lane, its program's turn and its arrival give it.
func (q *queue[T]) Push(w *place[T]) {
	w.queue = q
	heap.Push(&q.waiters, w)
	q.weight += w.weight

	if w.hasNoWait {
		if q.noWaitCalls == nil {
			q.noWaitCalls = map[*place[T]]struct{}{}
		}
		q.noWaitCalls[w] = struct{}{}
	}
}

// Reorder must be called when a program has been served, since its waiters then go behind the others.
func (q *queue[T]) Reorder() { heap.Init(&q.waiters) }

// All yields the waiters, in no particular order. Each may leave when it is yielded.
func (q *queue[T]) All() iter.Seq[*place[T]] { return slices.Values(slices.Clone(q.waiters)) }

// NoWaitCalls yields the waiters that will not wait for budget. They are kept in a set of their own, so that
// they can be refused without a walk through the whole queue.
func (q *queue[T]) NoWaitCalls() iter.Seq[*place[T]] { return maps.Keys(q.noWaitCalls) }

// waiterHeap implements heap.Interface, and keeps each waiter's index up to date.
type waiterHeap[T any] []*place[T]

func (h *waiterHeap[T]) Len() int { return len(*h) }

func (h *waiterHeap[T]) Less(i, j int) bool { return (*h)[i].Before((*h)[j]) }

func (h *waiterHeap[T]) Swap(i, j int) {
	waiters := *h
	waiters[i], waiters[j] = waiters[j], waiters[i]
	waiters[i].index = i
	waiters[j].index = j
}

func (h *waiterHeap[T]) Push(value any) {
	w := value.(*place[T])
	w.index = len(*h)
	*h = append(*h, w)
}

func (h *waiterHeap[T]) Pop() any {
	last := len(*h) - 1
	w := (*h)[last]
	*h = slices.Delete(*h, last, last+1)
	return w
}
