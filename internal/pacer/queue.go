package pacer

// This file orders the calls that wait: by lane, and within a lane by arrival. A waiter can leave
// from any place, and get the same place back later. Nothing here is safe for concurrent use.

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
	retryLane
	plainLane
)

// waiter is a place in at most one queue. Only its call may change while it is queued.
type waiter struct {
	call    call
	lane    lane
	arrival uint64 // a count, which rises with each new waiter

	isImpatient bool // see queue.Impatient
	weight      int  // see queue.Weight

	queue *queue
	index int // in the queue's heap
}

// Queued reports whether w is in a queue.
func (w *waiter) Queued() bool { return w.queue != nil }

// Before reports whether w goes before other, which may be in another queue.
func (w *waiter) Before(other *waiter) bool {
	if w.lane != other.lane {
		return w.lane < other.lane
	}
	return w.arrival < other.arrival
}

// Leave takes w out of its queue.
func (w *waiter) Leave() {
	q := w.queue
	heap.Remove(&q.waiters, w.index)
	delete(q.impatient, w)
	q.weight -= w.weight

	w.queue = nil
}

// queue is empty when zero.
type queue struct {
	waiters   waiterHeap
	impatient map[*waiter]struct{}
	weight    int
}

// Len returns the number of waiters.
func (q *queue) Len() int { return len(q.waiters) }

// Weight returns the sum of the waiters' weights.
func (q *queue) Weight() int { return q.weight }

// Head returns the waiter that is next, or nil.
func (q *queue) Head() *waiter {
	if len(q.waiters) == 0 {
		return nil
	}
	return q.waiters[0]
}

// Push puts w in the place that its lane and arrival give it.
func (q *queue) Push(w *waiter) {
	w.queue = q
	heap.Push(&q.waiters, w)
	q.weight += w.weight

	if w.isImpatient {
		if q.impatient == nil {
			q.impatient = map[*waiter]struct{}{}
		}
		q.impatient[w] = struct{}{}
	}
}

// All yields the waiters, in no particular order. Each may leave when it is yielded.
func (q *queue) All() iter.Seq[*waiter] { return slices.Values(slices.Clone(q.waiters)) }

// Impatient yields the impatient waiters, without a walk past the others.
func (q *queue) Impatient() iter.Seq[*waiter] { return maps.Keys(q.impatient) }

// waiterHeap implements heap.Interface, and keeps each waiter's index up to date.
type waiterHeap []*waiter

func (h *waiterHeap) Len() int { return len(*h) }

func (h *waiterHeap) Less(i, j int) bool { return (*h)[i].Before((*h)[j]) }

func (h *waiterHeap) Swap(i, j int) {
	waiters := *h
	waiters[i], waiters[j] = waiters[j], waiters[i]
	waiters[i].index = i
	waiters[j].index = j
}

func (h *waiterHeap) Push(value any) {
	w := value.(*waiter)
	w.index = len(*h)
	*h = append(*h, w)
}

func (h *waiterHeap) Pop() any {
	last := len(*h) - 1
	w := (*h)[last]
	*h = slices.Delete(*h, last, last+1)
	return w
}
