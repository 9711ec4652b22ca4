// Package timebox bounds calls into stores that may ignore their context, as
// go-redis does by default.
package timebox

import (
	"context"
	"fmt"
	"time"
)

// Run returns fn's result, or an error once limit has passed.
func Run[T any](ctx context.Context, limit time.Duration, fn func(context.Context) (T, error)) (T, error) {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	type result struct {
		value T
		err   error
	}
	done := make(chan result, 1)
	go func() {
		value, err := fn(ctx)
		done <- result{value, err}
	}()
	select {
	case r := <-done:
		return r.value, r.err
	case <-ctx.Done():
		var none T
		return none, fmt.Errorf("no answer within %v: %w", limit, ctx.Err())
	}
}
