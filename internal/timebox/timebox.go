// Package timebox runs functions of the user's on a goroutine of ours. They may panic,
// or ignore their context as go-redis does by default.
package timebox

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// Run returns fn's result, or an error if it panics or once limit has passed.
func Run[T any](ctx context.Context, limit time.Duration, fn func(context.Context) (T, error)) (T, error) {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	type result struct {
		value T
		err   error
	}
	done := make(chan result, 1)
	go func() {
		r := result{err: errors.New("it ended its goroutine")}
		defer func() { done <- r }()
		defer Recover(func(err error) { r.err = err })
		r.value, r.err = fn(ctx)
	}()
	select {
	case r := <-done:
		return r.value, r.err
	case <-ctx.Done():
		var none T
		return none, fmt.Errorf("no answer within %v: %w", limit, ctx.Err())
	}
}

// Recover hands a panic to fail, when deferred. No caller could catch it on our goroutine.
func Recover(fail func(error)) {
	if p := recover(); p != nil {
		fail(fmt.Errorf("panic: %v", p))
	}
}
