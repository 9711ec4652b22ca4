package token

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/linkharbor/linkharbor/internal/timebox"
)

const refreshPause = 10 * time.Second

// Provider gets a token other than rejected, which may be nil. background says that
// no call is waiting for it. Calls to it never overlap.
type Provider func(ctx context.Context, rejected *Token, background bool) (*Token, *Setback)

// Cache keeps one token for all callers. It is safe for concurrent use.
type Cache struct {
	provide Provider
	flight  singleflight.Group

	mu          sync.Mutex
	current     *Token
	nextRefresh time.Time
	rejected    *Token    // the last that got a 401, which a store may still hold
	keepUntil   time.Time // new tokens get 401 too, so another would not help
}

// NewCache returns an empty Cache.
func NewCache(provide Provider) *Cache { return &Cache{provide: provide} }

// Current returns a valid token or nil, without waiting. Near the token's end it
// starts a refresh.
func (c *Cache) Current(ctx context.Context) *Token {
	now := time.Now()
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.current.validAt(now) {
		return nil
	}
	if !now.Before(c.current.refreshAt) && !now.Before(c.nextRefresh) {
		c.nextRefresh = now.Add(refreshPause)
		c.renew(ctx, true)
	}
	return c.current
}

// Await waits for a renewal, and calls waiting once that is under way. Unless it
// fails, Current then has the token. The error is the context's.
func (c *Cache) Await(ctx context.Context, waiting func()) (*Setback, error) {
	done := c.renew(ctx, false)
	waiting()
	select {
	case result := <-done:
		return result.Val.(*Setback), nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// renew joins or starts the one renewal, which outlives any caller that leaves.
func (c *Cache) renew(ctx context.Context, background bool) <-chan singleflight.Result {
	return c.flight.DoChan("", func() (any, error) {
		return c.replace(context.WithoutCancel(ctx), background), nil
	})
}

func (c *Cache) replace(ctx context.Context, background bool) (failure *Setback) {
	defer timebox.Recover(func(err error) { failure = &Setback{Err: err} }) // a transport or a logger of the user's
	c.mu.Lock()
	current, rejected := c.current, c.rejected
	c.mu.Unlock()
	if now := time.Now(); current.validAt(now) && now.Before(current.refreshAt) {
		return nil // renewed since the caller looked
	}
	t, failure := c.provide(ctx, rejected, background)
	// A store may hand back the token in use, whose identity Reject relies on.
	if t != nil && (current == nil || !t.expiresAt.Equal(current.expiresAt)) {
		c.mu.Lock()
		c.current = t
		c.mu.Unlock()
	}
	return failure
}

// Reject drops t after a 401, and no other token. It reports whether a retry would
// carry a different one. replay says that the call has had a 401 before, and last that
// it will not try again.
func (c *Cache) Reject(t *Token, replay, last bool) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	now := time.Now()
	if neverWorked := t == c.current && c.rejected != nil && !t.served.Load(); last && (replay || neverWorked) {
		c.keepUntil = now.Add(firstCoolDown)
	}
	if t != c.current {
		return true
	}
	if now.Before(c.keepUntil) {
		return false
	}
	c.current, c.rejected = nil, t
	return true
}
