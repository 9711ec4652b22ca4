package linkharbor

import (
	"context"
	"fmt"
	"net/url"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"
)

const (
	refreshLead  = time.Minute
	refreshPause = 10 * time.Second
	// Each failed exchange brings a lock-out nearer, so refusals are remembered.
	firstCoolDown = time.Minute
	maxCoolDown   = time.Hour
)

// token never changes once made. Its times are wall-clock times, which run on
// through a suspend.
type token struct {
	header               string
	refreshAt, expiresAt time.Time
}

func (t *token) value() string { return strings.TrimPrefix(t.header, "Bearer ") }

func (t *token) validAt(now time.Time) bool { return t != nil && now.Before(t.expiresAt) }

// tokenSource keeps one token for all callers. exchange.go gets new ones.
type tokenSource struct {
	exchanger *exchanger
	flight    singleflight.Group

	mu          sync.Mutex
	current     *token
	nextRefresh time.Time
	rejected    *token    // the last that got a 401, which a store may still hold
	keepUntil   time.Time // new tokens get 401 too, so another would not help
}

func newTokenSource(p *pipeline, base *url.URL, s *settings) *tokenSource {
	return &tokenSource{exchanger: newExchanger(p, base, s)}
}

type renewal struct {
	token   *token
	failure outcome
	at      time.Time // when the failure happened
}

// get returns a token, and waits for an exchange only if there is no valid one.
func (s *tokenSource) get(ctx context.Context, callStart time.Time) (*token, outcome) {
	now := time.Now()
	s.mu.Lock()
	current := s.current
	refresh := current.validAt(now) && !now.Before(current.refreshAt) && !now.Before(s.nextRefresh)
	if refresh {
		s.nextRefresh = now.Add(refreshPause)
	}
	s.mu.Unlock()
	if refresh {
		s.renew(ctx, true)
	}
	if current.validAt(now) {
		return current, outcome{}
	}
	done := s.renew(ctx, false)
	defer s.exchanger.hooks.wait(ctx, WaitToken, 0)()
	select {
	case result := <-done:
		r := result.Val.(renewal)
		r.failure.inherited = !r.at.IsZero() && !r.at.After(callStart)
		return r.token, r.failure
	case <-ctx.Done():
		return nil, outcome{err: fmt.Errorf("linkharbor: waiting for a token: %w", ctx.Err())}
	}
}

// renew joins or starts the one exchange, which outlives any caller that leaves.
func (s *tokenSource) renew(ctx context.Context, background bool) <-chan singleflight.Result {
	return s.flight.DoChan("", func() (any, error) {
		s.mu.Lock()
		current, rejected := s.current, s.rejected
		s.mu.Unlock()
		if now := time.Now(); current.validAt(now) && now.Before(current.refreshAt) {
			return renewal{token: current}, nil // renewed since the caller looked
		}
		r := s.exchanger.obtain(context.WithoutCancel(ctx), rejected, background)
		// A store may hand back the token in use, whose identity reject relies on.
		if r.token != nil && (current == nil || !r.token.expiresAt.Equal(current.expiresAt)) {
			s.mu.Lock()
			s.current = r.token
			s.mu.Unlock()
		}
		return r, nil
	})
}

// reject drops t after a 401, and no other token. It reports whether a retry
// would carry a different one. isReplay says that t already replaced such a token.
func (s *tokenSource) reject(t *token, isReplay bool) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := time.Now()
	if isReplay {
		s.keepUntil = now.Add(firstCoolDown)
	}
	if t != s.current {
		return true
	}
	if now.Before(s.keepUntil) {
		return false
	}
	s.current, s.rejected = nil, t
	return true
}

// noteLock stops exchanges if any reply says that the key is locked.
func (s *tokenSource) noteLock(ctx context.Context, e *APIError) {
	if e.Is(ErrKeyLocked) {
		s.exchanger.lock(context.WithoutCancel(ctx), e)
	}
}
