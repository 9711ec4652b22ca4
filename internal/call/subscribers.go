package call

import (
	"slices"
	"sync"
	"sync/atomic"

	"github.com/linkharbor/linkharbor/internal/alert"
)

// subscribers is everyone whom the observe stage tells about a client's attempts.
type subscribers struct {
	hooks      hookList
	quota      subscriberList[func(Reading)] // from Client.OnQuota
	alerts     subscriberList[*alert.Watch]  // from Client.OnAlert and Hooks.Alert
	thresholds alert.Thresholds
}

func newSubscribers(hooks hookList, thresholds alert.Thresholds) *subscribers {
	s := &subscribers{hooks: hooks, thresholds: thresholds}

	// An Alert hook is a subscriber that never stops.
	for _, h := range hooks {
		if h.Alert != nil {
			s.alerts.add(&alert.Watch{Deliver: h.Alert})
		}
	}
	return s
}

// subscriberList holds subscribers, who may come and go at any time. It is safe for concurrent
// use, and the zero value is empty.
//
// Each change makes a new slice. A reader can therefore go through the slice that it got with no
// lock held, and a subscriber that it calls may itself add or stop subscribers.
type subscriberList[T any] struct {
	mu          sync.Mutex
	subscribers []*subscriber[T]
}

// subscriber is one entry of a subscriberList.
type subscriber[T any] struct {
	value T

	// stopped tells a reader who still has an older slice to leave this subscriber out.
	stopped atomic.Bool
}

// add puts value at the end of the list, and returns the function that removes it.
func (l *subscriberList[T]) add(value T) (stop func()) {
	sub := &subscriber[T]{value: value}

	l.mu.Lock()
	defer l.mu.Unlock()

	// Clip leaves no spare capacity, so that append makes a new slice.
	l.subscribers = append(slices.Clip(l.subscribers), sub)
	return func() { l.remove(sub) }
}

// remove stops sub, and takes it off the list.
func (l *subscriberList[T]) remove(sub *subscriber[T]) {
	sub.stopped.Store(true)

	l.mu.Lock()
	defer l.mu.Unlock()

	isSub := func(other *subscriber[T]) bool { return other == sub }
	l.subscribers = slices.DeleteFunc(slices.Clone(l.subscribers), isSub)
}

// all returns the current subscribers, in a slice that is never changed.
func (l *subscriberList[T]) all() []*subscriber[T] {
	l.mu.Lock()
	defer l.mu.Unlock()

	return l.subscribers
}
