package token

import (
	"cmp"
	"context"
	"sync/atomic"
	"time"

	"github.com/linkharbor/linkharbor/internal/timebox"
)

// lockOut remembers that the service has locked out this IP address, in memory and in the
// Store. It is safe for concurrent use, because any call's reply can bring the news.
type lockOut struct {
	entries entries

	// name is the name of the lock-out's entry. It depends on the host alone, since a
	// lock-out holds for every key.
	name string

	// latest is the last lock-out that this process has heard of. It may have ended.
	latest atomic.Pointer[ExchangeFailure]
}

// known returns the lock-out in force, or nil. It does not read the Store.
func (l *lockOut) known() *ExchangeFailure {
	if failure := l.latest.Load(); failure.inForce() {
		return failure
	}
	return nil
}

// load returns the Store's lock-out if that is in force, and remembers it. Otherwise it
// returns nil.
func (l *lockOut) load(ctx context.Context) *ExchangeFailure {
	failure := l.entries.load(ctx, l.name).failure()
	if !failure.inForce() {
		return nil
	}

	l.latest.Store(failure)
	return failure
}

// record sets the end of the lock-out in failure.Refusal, remembers it, and saves it.
func (l *lockOut) record(ctx context.Context, failure *ExchangeFailure) {
	refusal := failure.Refusal
	wait := cmp.Or(failure.Attempt.Wait, firstCoolDown)
	refusal.Until = time.Now().Round(0).Add(wait)

	l.latest.Store(failure)

	// The caller stops waiting when ctx ends, but the save goes on, since other processes
	// need the news. The error is dropped because save logs its own.
	_, _ = timebox.Run(ctx, 2*storeTimeout, func(ctx context.Context) (struct{}, error) {
		ttl := time.Until(refusal.Until)
		l.entries.save(context.WithoutCancel(ctx), l.name, entry{Refusal: refusal}, ttl)
		return struct{}{}, nil
	})
}
