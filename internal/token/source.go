package token

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net/url"
	"sync/atomic"
	"time"

	"github.com/linkharbor/linkharbor/internal/retry"
	"github.com/linkharbor/linkharbor/internal/secret"
	"github.com/linkharbor/linkharbor/internal/timebox"
)

// Key is the body of an exchange.
type Key struct {
	ID     string `json:"key_id"`
	Secret string `json:"key_secret"`
}

// Credentials gives the key as the user has it.
type Credentials func(context.Context) (id, secret string, err error)

// Fixed returns a key that never changes. The names are for its errors.
func Fixed(idName, id, secretName, keySecret string) (Credentials, error) {
	id, err := secret.Clean(idName, id)
	if err != nil {
		return nil, err
	}
	if keySecret, err = secret.Clean(secretName, keySecret); err != nil {
		return nil, err
	}
	return func(context.Context) (string, string, error) { return id, keySecret, nil }, nil
}

// Exchange makes one request for a token. number counts the passing failures in a
// row, from 1. The Until of a Refusal is the Source's to set.
type Exchange func(ctx context.Context, key Key, number int, background bool) (*Token, *Setback)

// Config is what a Source needs.
type Config struct {
	URL         url.URL // of the exchange; it names the stored entries
	Credentials Credentials
	Exchange    Exchange
	Timeout     time.Duration
	Retry       retry.Policy
	Store       Store // may be nil
	Logger      *slog.Logger
}

// Source trades the key for tokens, and remembers why it should not.
type Source struct {
	config  Config
	entries entries
	tally   tally

	locked  atomic.Pointer[Setback]
	name    string // fingerprint of the credentials that refused is about
	refused *Setback
	stalled Setback // the last passing failure
	stalls  int     // how many in a row
}

// NewSource does no I/O.
func NewSource(config Config) *Source {
	stored := entries{config.Store, config.Logger}
	return &Source{config: config, entries: stored, tally: tally{stored, secret.Fingerprint("refusals", config.URL.Host)}}
}

// Provide is a Provider. It returns a token from the store or from at most one exchange.
func (s *Source) Provide(ctx context.Context, rejected *Token, background bool) (*Token, *Setback) {
	if lock := s.locked.Load(); lock.stands() {
		return nil, lock
	}
	if stalled := s.stalled; time.Now().Before(stalled.Outcome.NotBefore) {
		return nil, &stalled
	}
	key, err := timebox.Run(ctx, s.config.Timeout, s.askCredentials)
	if err != nil {
		return nil, &Setback{Err: fmt.Errorf("getting the credentials: %w", err)}
	}
	if name := secret.Fingerprint(s.config.URL.String(), key.ID, key.Secret); name != s.name {
		s.name, s.refused = name, nil
	}
	if s.refused.stands() {
		return nil, s.refused
	}
	e, stored, fresh := s.load(ctx, rejected)
	if fresh {
		return stored, nil
	}
	// One process exchanges, and the others find its result.
	unlock, locked := s.entries.lock(ctx, s.name, s.patience())
	defer unlock()
	if locked {
		if e, stored, fresh = s.load(ctx, rejected); fresh {
			return stored, nil
		}
	}
	// A stored token near its end is renewed now, since a short job would exit
	// before a background refresh was saved. It still serves if that fails.
	t, failure := s.exchangeUnlessBarred(ctx, key, e, background)
	if t == nil && stored != nil {
		return stored, nil
	}
	return t, failure
}

// patience outlasts another's exchange, and its dealings with the store.
func (s *Source) patience() time.Duration { return s.config.Timeout + 5*time.Second }

// load returns the key's entry, its token if that is of use, and whether it needs no renewal.
func (s *Source) load(ctx context.Context, rejected *Token) (e entry, stored *Token, fresh bool) {
	e = s.entries.load(ctx, s.name)
	if stored = e.token(); !stored.validAt(time.Now()) || rejected != nil && stored.Header == rejected.Header {
		return e, nil, false
	}
	return e, stored, time.Now().Before(stored.refreshAt)
}

func (s *Source) askCredentials(ctx context.Context) (key Key, err error) {
	if key.ID, key.Secret, err = s.config.Credentials(ctx); err != nil {
		return Key{}, err
	}
	if key.ID, err = secret.Clean("the key id", key.ID); err != nil {
		return Key{}, err
	}
	key.Secret, err = secret.Clean("the key secret", key.Secret)
	return key, err
}

func (s *Source) exchangeUnlessBarred(ctx context.Context, key Key, e entry, background bool) (*Token, *Setback) {
	if lock := s.entries.load(ctx, s.lockName()).failure(); lock.stands() {
		s.locked.Store(lock)
		return nil, lock
	}
	if s.refused = cmp.Or(e.failure(), s.refused); s.refused.stands() {
		return nil, s.refused
	}
	if s.refused != nil {
		defer s.tally.hold(ctx, s.patience())()
		if s.refused = s.refused.until(s.tally.pause(ctx)); s.refused.stands() {
			return nil, s.refused
		}
	}
	t, failure := s.config.Exchange(ctx, key, s.stalls+1, background)
	switch {
	case t != nil:
		s.refused, s.stalls = nil, 0
		s.entries.save(ctx, s.name, entry{Token: t.value(), RefreshAt: t.refreshAt, ExpiresAt: t.expiresAt}, time.Until(t.expiresAt))
	case failure.Refusal == nil:
		s.stall(failure)
	case failure.Refusal.Code == LockCode:
		s.Lock(ctx, failure)
	default:
		failure = s.refuse(ctx, e, failure)
	}
	return t, failure
}

func (s *Source) refuse(ctx context.Context, e entry, failure *Setback) *Setback {
	if s.refused == nil {
		defer s.tally.hold(ctx, tallyPatience)() // for a key refused before, it is held already
	} else {
		failure.Refusal.Repeats = s.refused.Refusal.Repeats + 1
	}
	failure.Refusal.lastFor(maxCoolDown)
	s.refused = failure.until(s.tally.add(ctx, *failure.Refusal))
	e.Refusal = s.refused.Refusal
	s.entries.save(ctx, s.name, e, time.Until(e.Refusal.Until)+maxCoolDown) // outlives it, to count repeats
	return s.refused
}

// stall sets one time for all callers to try again, so that they do not each back
// off into an exchange of their own.
func (s *Source) stall(failure *Setback) {
	least, extra := s.config.Retry.Pause(failure.Outcome, s.stalls, rand.Float64())
	if failure.Outcome.Class == retry.Final {
		if least = failure.Outcome.Wait; least == 0 {
			return
		}
	}
	if s.stalls++; s.stalls > s.config.Retry.Limits[retry.Transient] {
		s.stalls = 0
	}
	now := time.Now()
	failure.Outcome.NotBefore = now.Add(least + extra)
	s.stalled = *failure
	s.stalled.Remembered = now
}

// lockName names the host alone, as a lock covers the IP address whatever the key.
func (s *Source) lockName() string { return secret.Fingerprint("lock", s.config.URL.Host) }

// Lock stops exchanges for as long as the server said. It may be called at any time,
// and waits for the store only until ctx ends.
func (s *Source) Lock(ctx context.Context, failure *Setback) {
	r := failure.Refusal
	r.Until = time.Now().Round(0).Add(cmp.Or(failure.Outcome.Wait, firstCoolDown))
	s.locked.Store(failure)
	_, _ = timebox.Run(ctx, 2*storeTimeout, func(ctx context.Context) (struct{}, error) { // save logs its own failure
		s.entries.save(context.WithoutCancel(ctx), s.lockName(), entry{Refusal: r}, time.Until(r.Until))
		return struct{}{}, nil
	})
}
