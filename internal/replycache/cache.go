// Package replycache saves requests, by letting equal calls use the same result.
//
// It does so in two ways. A call that arrives while an equal one is being fetched waits for
// that fetch, which is called a flight. And a flight's result is kept, so that later calls can
// have it for as long as their own maxAge allows.
//
// A flight belongs to no one call. It runs on a goroutine of its own, and goes on when the
// call that started it leaves. It is cancelled only when all its waiters have left.
package replycache

import (
	"context"
	"sync"
	"time"
)

// Key says which calls are equal.
type Key struct {
	// Request is the same for calls that ask the same thing. They can use the same kept value.
	Request string

	// These say how a call waits for budget and in an outage. Calls join the same flight only if
	// these agree too, since a flight waits in the way of the call that started it.
	Urgent bool
	NoWait bool
	InJob  bool

	// AttemptTimeout must agree for the same reason.
	AttemptTimeout time.Duration
}

// Cache holds the flights that are under way, and the values that earlier ones brought. The
// zero Cache is empty. It is safe for concurrent use.
//
// V is the type of the values, and P that of a flight's progress.
type Cache[V, P any] struct {
	// mu guards the fields below, and each flight's count of waiters.
	mu sync.Mutex

	// flights holds the flights that a new call may join.
	flights map[Key]*Flight[V, P]

	values keptValues[V]
}

// Join returns the kept value for key and a nil flight, if that value is younger than maxAge.
// Otherwise it makes the caller a waiter of key's flight, which it starts with fetch if need be.
// A caller that stops waiting before the flight is done must call Leave.
//
// fetch returns no error, so a failure has to be part of its value.
func (c *Cache[V, P]) Join(ctx context.Context, key Key, maxAge time.Duration, fetch Fetch[V, P]) (V, *Flight[V, P]) {
	c.mu.Lock()
	defer c.mu.Unlock()

	if value, found := c.values.use(key.Request, maxAge); found {
		return value, nil
	}

	f := c.flights[key]
	if f == nil {
		f = c.startFlight(ctx, key, fetch)
	} else {
		f.joiners.Add(1)
	}
	f.waiters++

	var none V
	return none, f
}

// startFlight runs fetch on a new goroutine, as key's flight. c.mu must be held.
func (c *Cache[V, P]) startFlight(ctx context.Context, key Key, fetch Fetch[V, P]) *Flight[V, P] {
	f, flightCtx := newFlight[V, P](ctx)

	if c.flights == nil {
		c.flights = map[Key]*Flight[V, P]{}
	}
	c.flights[key] = f

	go func() {
		// This is deferred, so that the waiters wake even if fetch ends the goroutine.
		defer c.finishFlight(key, f)

		f.result = fetch(flightCtx, f)
	}()
	return f
}

// Leave takes one waiter off f. When the last has left, it cancels the flight with that waiter's
// cause, so that a request in flight gets the same grace as the waiter's own would.
func (c *Cache[V, P]) Leave(key Key, f *Flight[V, P], cause error) {
	c.mu.Lock()
	defer c.mu.Unlock()

	f.waiters--
	if f.waiters > 0 {
		return
	}

	f.cancel(cause)

	// After Clear, another flight may have taken its place.
	if c.flights[key] == f {
		delete(c.flights, key)
	}
}

// finishFlight keeps the result of f, if it is one to keep, and then wakes the waiters.
func (c *Cache[V, P]) finishFlight(key Key, f *Flight[V, P]) {
	defer close(f.done)
	f.cancel(nil)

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
func (c *Cache[V, P]) Forget(request string) {
	c.mu.Lock()
	defer c.mu.Unlock()

	c.values.remove(request)
}

// Clear drops all kept values, as is needed after a write. Flights that are under way still
// answer their waiters, but no new call joins them, and their results are not kept.
func (c *Cache[V, P]) Clear() {
	c.mu.Lock()
	defer c.mu.Unlock()

	c.flights = nil
	c.values.clear()
}
