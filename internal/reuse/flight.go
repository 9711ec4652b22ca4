package reuse

import (
	"context"
	"sync/atomic"
	"time"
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

	// Hurried says that the flight failed, and might not have with a later deadline.
	Hurried bool
}

// Flight is one fetch, and the calls that wait for it.
type Flight[V, P any] struct {
	// Progress belongs to the Fetch, which must make it safe for concurrent use.
	Progress P

	// cancel ends the context of the fetch.
	cancel context.CancelCauseFunc

	// deadline is that of the call that started the flight. It is zero if that had none.
	deadline time.Time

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
	deadline, _ := ctx.Deadline()
	detached, cancel := context.WithCancelCause(context.WithoutCancel(ctx))

	f := &Flight[V, P]{
		cancel:   cancel,
		deadline: deadline,
		done:     make(chan struct{}),
	}
	return f, advisoryDeadline{Context: detached, deadline: deadline}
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

// wasTooHurriedFor reports whether f, which has ended, may have failed only because of a
// deadline that is earlier than ctx's.
func (f *Flight[V, P]) wasTooHurriedFor(ctx context.Context) bool {
	if !f.result.Hurried || f.deadline.IsZero() {
		return false
	}

	deadline, hasDeadline := ctx.Deadline()
	return !hasDeadline || deadline.After(f.deadline)
}

// advisoryDeadline is a context that shows a deadline, but does not end at it.
//
// A fetch sees the deadline of the call that started it, so that a wait beyond that deadline is
// refused at once. It must not be cut off at that deadline, since other calls may be waiting.
type advisoryDeadline struct {
	context.Context

	// deadline is zero if there is none.
	deadline time.Time
}

func (a advisoryDeadline) Deadline() (time.Time, bool) {
	return a.deadline, !a.deadline.IsZero()
}
