// Package reuse lets equal requests share one flight, and its result for a while.
package reuse

import (
	"container/list"
	"context"
	"sync"
	"time"
)

// The bounds of a Cache. What was used longest ago goes first.
const (
	MaxEntries = 1024
	MaxBytes   = 16 << 20
)

// Result is what a flight brought.
type Result[V any] struct {
	Value V
	Bytes int // 0 if it is not to be kept
	// Hurried says that it failed, and might not have with a later deadline.
	Hurried bool
}

// Key says which requests are equal. Those that wait in different ways share results,
// but not flights.
type Key struct {
	Request        string
	Urgent, NoWait bool
}

type flight[V any] struct {
	done     chan struct{}
	cancel   context.CancelFunc
	deadline time.Time
	waiters  int
	result   Result[V]
}

type entry[V any] struct {
	request string
	value   V
	bytes   int
	at      time.Time
}

// Cache is safe for concurrent use. The zero Cache is empty.
type Cache[V any] struct {
	mu      sync.Mutex
	flights map[Key]*flight[V]
	entries map[string]*list.Element
	order   list.List // of *entry[V], the latest used first
	bytes   int
}

// Get returns a value younger than maxAge, or else that of a flight, which fetch makes
// on a goroutine of its own and which ends if all its waiters leave. The error is ctx's.
func (c *Cache[V]) Get(ctx context.Context, key Key, maxAge time.Duration, fetch func(context.Context) Result[V]) (value V, kept bool, err error) {
	for ctx.Err() == nil {
		value, f := c.find(ctx, key, maxAge, fetch)
		if f == nil {
			return value, true, nil
		}
		select {
		case <-f.done:
			deadline, limited := ctx.Deadline()
			if outlasts := !f.deadline.IsZero() && (!limited || deadline.After(f.deadline)); !outlasts || !f.result.Hurried {
				return f.result.Value, false, nil
			}
		case <-ctx.Done():
			c.leave(key, f)
		}
	}
	return value, false, ctx.Err()
}

// advisory shows a flight its first caller's deadline, so that a wait beyond it is
// refused at once, but does not end it then: others may be waiting.
type advisory struct {
	context.Context
	deadline time.Time
}

func (a advisory) Deadline() (time.Time, bool) { return a.deadline, !a.deadline.IsZero() }

func (c *Cache[V]) find(ctx context.Context, key Key, maxAge time.Duration, fetch func(context.Context) Result[V]) (value V, f *flight[V]) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if element := c.entries[key.Request]; element != nil {
		// By the wall clock, which runs on through a suspend.
		if e := element.Value.(*entry[V]); time.Now().Round(0).Sub(e.at).Abs() < maxAge {
			c.order.MoveToFront(element)
			return e.value, nil
		}
	}
	if f = c.flights[key]; f == nil {
		flying, cancel := context.WithCancel(context.WithoutCancel(ctx))
		f = &flight[V]{done: make(chan struct{}), cancel: cancel}
		f.deadline, _ = ctx.Deadline()
		if c.flights == nil {
			c.flights, c.entries = map[Key]*flight[V]{}, map[string]*list.Element{}
		}
		c.flights[key] = f
		go func() {
			defer c.land(key, f)
			f.result = fetch(advisory{flying, f.deadline})
		}()
	}
	f.waiters++
	return value, f
}

func (c *Cache[V]) leave(key Key, f *flight[V]) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if f.waiters--; f.waiters > 0 {
		return
	}
	if f.cancel(); c.flights[key] == f {
		delete(c.flights, key)
	}
}

func (c *Cache[V]) land(key Key, f *flight[V]) {
	defer close(f.done)
	f.cancel()
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.flights[key] != f {
		return // Clear has outdated it
	}
	delete(c.flights, key)
	e := &entry[V]{key.Request, f.result.Value, f.result.Bytes + len(key.Request), time.Now().Round(0)}
	if f.result.Bytes == 0 {
		return
	}
	if c.remove(key.Request); e.bytes > MaxBytes {
		return
	}
	c.entries[key.Request], c.bytes = c.order.PushFront(e), c.bytes+e.bytes
	for c.bytes > MaxBytes || len(c.entries) > MaxEntries {
		c.remove(c.order.Back().Value.(*entry[V]).request)
	}
}

func (c *Cache[V]) remove(request string) {
	if element := c.entries[request]; element != nil {
		c.bytes -= c.order.Remove(element).(*entry[V]).bytes
		delete(c.entries, request)
	}
}

// Forget drops the value of one request.
func (c *Cache[V]) Forget(request string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.remove(request)
}

// Clear ends the reuse of all values, and of all flights that are under way.
func (c *Cache[V]) Clear() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.flights, c.entries, c.bytes = nil, nil, 0
	c.order.Init()
}
