package replycache

import (
	"context"
	"sync/atomic"
)

// Fetch gets the value for a flight. It may keep the flight's Progress up to date, for the calls that
// leave early.
type Fetch[V, P any] func(ctx context.Context, f *Flight[V, P]) Result[V]

// Result is what a flight brought.
type Result[V any] struct {
	Value V

	// Bytes is about how much memory Value takes. If it is 0, Value goes to the flight's
	// waiters and is not kept, as is right for a failure.
	Bytes int
}

// Flight is one fetch, and the calls that wait for it.
type Flight[V, P any] struct {
	// Progress belongs to the Fetch, which must make it safe for concurrent use.
	Progress P

	// cancel ends the context of the fetch.
	cancel context.CancelCauseFunc

	// waiters counts the calls that are still waiting, the first among them. The Cache's lock guards it.
	waiters int

	// joiners counts all that have ever joined, besides the one that started the flight.
	joiners atomic.Int64

	// done is closed when the fetch has ended. result may be read only after that.
	done   chan struct{}
	result Result[V]
}

// newFlight returns a flight for the call whose context is ctx, and the context for its fetch.
// That context has ctx's values, but does not end with it.
func newFlight[V, P any](ctx context.Context) (*Flight[V, P], context.Context) {
	detached, cancel := context.WithCancelCause(context.WithoutCancel(ctx))
	return &Flight[V, P]{cancel: cancel, done: make(chan struct{})}, detached
}

// Joiners returns how many calls have joined f, besides the one that started it.
func (f *Flight[V, P]) Joiners() int {
	return int(f.joiners.Load())
}

// Done returns a channel that is closed when the fetch has ended.
func (f *Flight[V, P]) Done() <-chan struct{} {
	return f.done
}

// Result returns what the fetch brought. It may be called only after Done.
func (f *Flight[V, P]) Result() Result[V] {
	return f.result
}
