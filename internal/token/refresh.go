package token

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/linkharbor/linkharbor/internal/routes"
	"github.com/linkharbor/linkharbor/internal/timebox"
)

// refreshPause is the least time between two renewals in the background. Without it,
// every call would start another while renewals fail.
const refreshPause = 10 * time.Second

// Provider gets a token, or says why there is none. rejected is the last token that got
// a 401, or nil; the Provider must not hand back a stored copy of it. background says that
// no call was waiting when the renewal began.
//
// A [Cache] runs its Provider on one goroutine at a time.
type Provider func(ctx context.Context, rejected *Token, background bool) (*Token, *ExchangeFailure)

// Cache keeps one token for all of a client's calls. It is safe for concurrent use.
//
// A call asks [Cache.Current] for the token, and waits in [Cache.Await] if there is none.
// If the service answers 401, the call tells [Cache.Reject]. A Cache has no timer: a
// renewal starts only when a call asks for the token.
type Cache struct {
	provide Provider

	// renewal lets only one renewal run at a time. Calls that want another join it.
	renewal singleflight.Group

	// mu guards the fields below.
	mu sync.Mutex

	// current is the token in use, which may have expired. It is nil at first, and after a 401.
	current *Token

	// nextRefresh is the earliest time for the next renewal in the background.
	nextRefresh time.Time

	// rejected is the last token that was dropped for a 401. A Store may still hold it.
	rejected *Token

	// rejecting has the routes whose 401s do not drop the current token for now.
	rejecting rejectingRoutes

	// isReplacement says that current was fetched to replace a rejected token. Only its first 401 shows that
	// a new token did not help, so that 401 clears the flag.
	isReplacement bool
}

// NewCache returns an empty Cache that gets its tokens from provide.
func NewCache(provide Provider) *Cache {
	return &Cache{provide: provide}
}

// Current returns a valid token, or nil if there is none. It never waits. If the token is
// near its end, Current also starts a renewal in the background.
func (c *Cache) Current(ctx context.Context) *Token {
	now := time.Now()

	c.mu.Lock()
	defer c.mu.Unlock()

	if !c.current.validAt(now) {
		return nil
	}

	nearItsEnd := !now.Before(c.current.refreshAt)
	refreshedLately := now.Before(c.nextRefresh)
	if nearItsEnd && !refreshedLately {
		const background = true
		c.nextRefresh = now.Add(refreshPause)
		c.startOrJoinRenewal(ctx, background)
	}

	return c.current
}

// Await starts a renewal, or joins the one that is under way, and waits for it. It runs
// waiting once the renewal is under way, so that a slow hook does not delay the exchange.
//
// If the renewal fails, Await returns its ExchangeFailure. If ctx ends first, it returns ctx's error. If both
// results are nil, the caller asks [Cache.Current] for the token.
func (c *Cache) Await(ctx context.Context, waiting func()) (*ExchangeFailure, error) {
	const background = false
	done := c.startOrJoinRenewal(ctx, background)

	waiting()

	select {
	case result := <-done:
		return result.Val.(*ExchangeFailure), nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// startOrJoinRenewal returns a channel that gives the renewal's *ExchangeFailure, which is nil if it worked.
// The renewal does not end with ctx, because other calls may be waiting for it.
func (c *Cache) startOrJoinRenewal(ctx context.Context, background bool) <-chan singleflight.Result {
	const onlyKey = ""

	return c.renewal.DoChan(onlyKey, func() (any, error) {
		failure := c.renew(context.WithoutCancel(ctx), background)
		return failure, nil
	})
}

// renew gets a token from the Provider and makes it the current one. It runs on a
// goroutine of its own.
func (c *Cache) renew(ctx context.Context, background bool) (failure *ExchangeFailure) {
	// The Provider runs the user's transport and logger, and either may panic.
	defer timebox.Recover(func(err error) {
		failure = &ExchangeFailure{Err: err}
	})

	c.mu.Lock()
	current := c.current
	rejected := c.rejected
	c.mu.Unlock()

	// Another renewal may have finished since the caller looked at the token.
	if current.freshAt(time.Now()) {
		return nil
	}

	next, failure := c.provide(ctx, rejected, background)
	if next == nil {
		return failure
	}

	// The Provider may hand back a stored copy of the token in use. Reject compares
	// pointers, so the Token that requests already carry must stay the current one.
	isCopyOfCurrent := current != nil && next.expiresAt.Equal(current.expiresAt)
	if !isCopyOfCurrent {
		c.adopt(next)
	}

	return failure
}

// adopt makes next the current token.
func (c *Cache) adopt(next *Token) {
	c.mu.Lock()
	defer c.mu.Unlock()

	c.isReplacement = c.current == nil && c.rejected != nil
	c.current = next
}

// Reject takes in a 401 to a request on route that carried t. It drops t if that is still
// the current token, unless new tokens are known not to help on that route. It reports whether
// a retry would carry a different token.
//
// replay says that the call has had a 401 before. isLastTry says that the call has no retry
// left for a 401.
func (c *Cache) Reject(t *Token, route routes.Route, replay, isLastTry bool) bool {
	c.mu.Lock()
	defer c.mu.Unlock()

	now := time.Now()
	isCurrent := t == c.current

	// If a new token has got a 401 too, more exchanges will not help this route for a while.
	// A retry shows that by its second 401. A client that makes no retries sees it only from
	// one call to the next, when a replacement fails at its first use.
	replacementFailedAtOnce := isCurrent && c.isReplacement && !t.served.Load()
	newTokenFailedToo := replay || replacementFailedAtOnce
	if isLastTry && newTokenFailedToo {
		c.rejecting.add(route, now)
	}

	// A late 401 for an earlier token says nothing about the current one.
	if !isCurrent {
		return true
	}

	c.isReplacement = false

	if c.rejecting.covers(route, now) {
		return false
	}

	c.current = nil
	c.rejected = t
	return true
}
