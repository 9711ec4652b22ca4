// Package reuse saves requests, by letting equal calls use the same result.
//
// It does so in two ways. A call that arrives while an equal one is being fetched waits for
// that fetch, which is called a flight. And a flight's result is kept, so that later calls can
// have it for as long as their own maxAge allows.
//
// A flight belongs to no one call. It runs on a goroutine of its own, and goes on when the
// call that started it leaves. It is cancelled only when all its waiters have left.
package reuse

import (
	"context"
	"sync"
	"time"
)

// Key says which calls are equal.
type Key struct {
	// Request is the same for calls that ask the same thing. They can use the same kept value.
	Request string

	// Urgent and NoWait say how a call waits for budget. Calls join the same flight only if
	// these agree too, since a flight waits in the way of the call that started it.
	Urgent bool
	NoWait bool
}

// Cache holds the flights that are under way, and the values that earlier ones brought. The
// zero Cache is empty. It is safe for concurrent use.
type Cache[V any] struct {
	// mu guards the fields below, and each flight's count of waiters.
	mu sync.Mutex

	// flights holds the flights that a new call may join.
	flights map[Key]*flight[V]

	values keptValues[V]
}

// Get returns the kept value for key if that is younger than maxAge, and then reports kept.
// Otherwise it returns the value of a flight. It joins the one that is under way, or starts one
// that runs fetch.
//
// The only error is that of ctx. A failure of fetch has to be told in its value.
func (c *Cache[V]) Get(
	ctx context.Context,
	key Key,
	maxAge time.Duration,
	fetch func(context.Context) Result[V],
) (value V, kept bool, err error) {
	for ctx.Err() == nil {
		keptValue, f := c.findOrJoin(ctx, key, maxAge, fetch)
		if f == nil {
			return keptValue, true, nil
		}

		select {
		case <-f.done:
			// If the flight failed for want of time and this call has more, it goes round again.
			if !f.wasTooHurriedFor(ctx) {
				return f.result.Value, false, nil
			}
		case <-ctx.Done():
			c.leave(key, f)
		}
	}

	var none V
	return none, false, ctx.Err()
}

// findOrJoin returns a kept value that is young enough, and a nil flight. If there is none, it
// makes the caller a waiter of key's flight, which it starts if need be, and returns that.
func (c *Cache[V]) findOrJoin(
	ctx context.Context,
	key Key,
	maxAge time.Duration,
	fetch func(context.Context) Result[V],
) (V, *flight[V]) {
	c.mu.Lock()
	defer c.mu.Unlock()

	if value, found := c.values.use(key.Request, maxAge); found {
		return value, nil
	}

	f := c.flights[key]
	if f == nil {
		f = c.startFlight(ctx, key, fetch)
	}
	f.waiters++

	var none V
	return none, f
}

// startFlight runs fetch on a new goroutine, as key's flight. c.mu must be held.
func (c *Cache[V]) startFlight(ctx context.Context, key Key, fetch func(context.Context) Result[V]) *flight[V] {
	f, flightCtx := newFlight[V](ctx)

	if c.flights == nil {
		c.flights = map[Key]*flight[V]{}
	}
	c.flights[key] = f

	go func() {
		// This is deferred, so that the waiters wake even if fetch ends the goroutine.
		defer c.finishFlight(key, f)

		f.result = fetch(flightCtx)
	}()
	return f
}

// leave takes one waiter off f. When the last has left, it cancels the flight.
func (c *Cache[V]) leave(key Key, f *flight[V]) {
	c.mu.Lock()
	defer c.mu.Unlock()

	f.waiters--
	if f.waiters > 0 {
		return
	}

	f.cancel()

	// After Clear, another flight may have taken its place.
	if c.flights[key] == f {
		delete(c.flights, key)
	}
}

// finishFlight keeps the result of f, if it is one to keep, and then wakes the waiters.
func (c *Cache[V]) finishFlight(key Key, f *flight[V]) {
	defer close(f.done)
	f.cancel()

	c.mu.Lock()
	defer c.mu.Unlock()

	// Clear has outdated the flight, or all its waiters have left. Its result is not kept.
	if c.flights[key] != f {
		return
	}
	delete(c.flights, key)

	if f.result.Bytes != 0 {
		c.values.put(key.Request, f.result.Value, f.result.Bytes)
	}
}

// Forget drops the kept value of one request.
func (c *Cache[V]) Forget(request string) {
	c.mu.Lock()
	defer c.mu.Unlock()

	c.values.remove(request)
}

// Clear drops all kept values, as is needed after a write. Flights that are under way still
// answer their waiters, but no new call joins them, and their results are not kept.
func (c *Cache[V]) Clear() {
	c.mu.Lock()
	defer c.mu.Unlock()

	c.flights = nil
	c.values.clear()
}
