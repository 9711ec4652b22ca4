package pacer

import (
	"container/list"
	"time"
)

type waiter struct {
	Request
	deadline time.Time
	arrival  uint64
	queue    *queue // nil once it has an answer
	element  *list.Element

	done   chan struct{}
	ticket Ticket
	err    error
}

// lane puts urgent calls first, then retries, then the rest.
func (w *waiter) lane() int {
	switch {
	case w.Urgent:
		return 0
	case w.Retry:
		return 1
	}
	return 2
}

func (w *waiter) before(other *waiter) bool {
	return w.lane() < other.lane() || w.lane() == other.lane() && w.arrival < other.arrival
}

func (w *waiter) answer(ticket Ticket, err error) {
	w.queue.remove(w)
	w.ticket, w.err = ticket, err
	close(w.done)
}

// queue is first in, first out within each lane.
type queue struct {
	lanes     [3]list.List
	impatient map[*waiter]struct{} // the NoWait calls, to find them without a walk
	sweptFor  time.Time
}

func (q *queue) head() *waiter {
	for i := range q.lanes {
		if front := q.lanes[i].Front(); front != nil {
			return front.Value.(*waiter)
		}
	}
	return nil
}

func (q *queue) push(w *waiter) {
	w.queue, w.element = q, q.lanes[w.lane()].PushBack(w)
	if w.NoWait {
		if q.impatient == nil {
			q.impatient = map[*waiter]struct{}{}
		}
		q.impatient[w] = struct{}{}
	}
}

func (q *queue) remove(w *waiter) {
	q.lanes[w.lane()].Remove(w.element)
	delete(q.impatient, w)
	w.queue = nil
}

// each allows visit to remove the waiter it is given.
func (q *queue) each(visit func(*waiter)) {
	for i := range q.lanes {
		for e := q.lanes[i].Front(); e != nil; {
			w := e.Value.(*waiter)
			e = e.Next()
			visit(w)
		}
	}
}
