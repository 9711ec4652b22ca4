// Package timebox runs the user's functions, such as a token store's, so that they can neither
// hang the client nor end the process.
//
// Such a function may ignore its context, as go-redis does by default. So [Run] gives it a
// goroutine of its own, and stops waiting when its time is up. It may also panic, and on a
// goroutine of the SDK's no caller could recover from that. So the panic becomes an error.
package timebox

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// errGoroutineEnded is the error of a function that called runtime.Goexit, as t.Fatal does.
var errGoroutineEnded = errors.New("it ended its goroutine")

// result is what a function returned.
type result[T any] struct {
	value T
	err   error
}

// Run runs fn on a new goroutine, and returns what it returns. It returns an error instead if fn
// panics or ends its goroutine, if limit goes by, or if ctx ends.
//
// In the last two cases fn's context has ended, but fn may still be running.
func Run[T any](ctx context.Context, limit time.Duration, fn func(context.Context) (T, error)) (T, error) {
	limited, cancel := context.WithTimeout(ctx, limit)
	defer cancel()

	// The buffer lets the goroutine end even if Run has stopped waiting.
	done := make(chan result[T], 1)
	go runAndReport(limited, fn, done)

	select {
	case r := <-done:
		return r.value, r.err
	case <-limited.Done():
		var none T
		if ctx.Err() != nil {
			return none, fmt.Errorf("stopped waiting for an answer: %w", ctx.Err())
		}
		return none, fmt.Errorf("no answer within %v: %w", limit, limited.Err())
	}
}

// runAndReport runs fn, and sends one result to done however fn ends.
func runAndReport[T any](ctx context.Context, fn func(context.Context) (T, error), done chan<- result[T]) {
	// This error stands if fn neither returns nor panics.
	r := result[T]{err: errGoroutineEnded}

	defer func() { done <- r }()
	defer Recover(func(err error) { r.err = err })

	r.value, r.err = fn(ctx)
}

// Recover stops a panic, and hands it to fail as an error. It does nothing if there is no panic.
// It works only when it is deferred directly:
//
//	defer timebox.Recover(func(err error) { ... })
func Recover(fail func(error)) {
	value := recover()
	if value != nil {
		fail(fmt.Errorf("panic: %v", value))
	}
}
