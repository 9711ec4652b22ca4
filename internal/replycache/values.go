package replycache

import (
	"container/list"
	"time"
)

// These bound the values that a [Cache] keeps. When either is exceeded, the values that were
// used longest ago are dropped.
const (
	MaxEntries = 1024
	MaxBytes   = 16 << 20
)

// entry is one kept value.
type entry[V any] struct {
	request string
	value   V

	// bytes is the size of value and request together.
	bytes int

	// keptAt is when the value arrived.
	keptAt time.Time
}

// keptValues holds the latest value of each request, within MaxEntries and MaxBytes. Its zero
// value is empty. It is not safe for concurrent use.
type keptValues[V any] struct {
	// byUse holds an *entry[V] for each value, with the most recently used at the front.
	byUse list.List

	// byRequest finds a request's element of byUse.
	byRequest map[string]*list.Element

	// bytes is the size of all entries together.
	bytes int
}

// use returns the value of request if it is younger than maxAge, and marks it as just used. An
// older value stays, since another call may allow a greater age.
func (k *keptValues[V]) use(request string, maxAge time.Duration) (value V, found bool) {
	var none V

	element := k.byRequest[request]
	if element == nil {
		return none, false
	}
	e := element.Value.(*entry[V])

	// With Abs, a clock that has been set back does not keep a value young.
	age := wallClockNow().Sub(e.keptAt).Abs()
	if age >= maxAge {
		return none, false
	}

	k.byUse.MoveToFront(element)
	return e.value, true
}

// put replaces the value of request, and drops others until the bounds hold. A value that is
// over MaxBytes by itself is not kept, but the outdated one is still removed.
func (k *keptValues[V]) put(request string, value V, valueBytes int) {
	k.remove(request)

	e := &entry[V]{
		request: request,
		value:   value,
		bytes:   valueBytes + len(request),
		keptAt:  wallClockNow(),
	}
	if e.bytes > MaxBytes {
		return
	}

	if k.byRequest == nil {
		k.byRequest = map[string]*list.Element{}
	}
	k.byRequest[request] = k.byUse.PushFront(e)
	k.bytes += e.bytes

	for k.bytes > MaxBytes || len(k.byRequest) > MaxEntries {
		usedLongestAgo := k.byUse.Back().Value.(*entry[V])
		k.remove(usedLongestAgo.request)
	}
}

// remove drops the value of request, if there is one.
func (k *keptValues[V]) remove(request string) {
	element := k.byRequest[request]
	if element == nil {
		return
	}

	k.bytes -= element.Value.(*entry[V]).bytes
	k.byUse.Remove(element)
	delete(k.byRequest, request)
}

// clear drops all values.
func (k *keptValues[V]) clear() {
	k.byUse.Init()
	k.byRequest = nil
	k.bytes = 0
}

// wallClockNow returns the time without the reading of the monotonic clock. That clock can stand
// still while the machine is suspended, and values must go on ageing.
func wallClockNow() time.Time {
	return time.Now().Round(0)
}
