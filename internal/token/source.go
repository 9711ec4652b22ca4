package token

import (
	"context"
	"fmt"
	"log/slog"
	"net/url"
	"strings"
	"time"

	"github.com/linkharbor/linkharbor/internal/retry"
	"github.com/linkharbor/linkharbor/internal/secret"
	"github.com/linkharbor/linkharbor/internal/timebox"
	"github.com/linkharbor/linkharbor/internal/wire"
)

// Exchange makes one request for a token, and returns either the token or an ExchangeFailure.
//
// number is 1, plus one for each temporary failure in a row before this exchange. background says that no
// call was waiting when the renewal began. If the failure has a Refusal, Exchange leaves its Until and
// Repeats for the [Source] to set.
type Exchange func(ctx context.Context, key Key, number int, background bool) (*Token, *ExchangeFailure)

// Config is what a [Source] needs.
type Config struct {
	// URL is where exchanges go. The Source uses it only to name its entries in the Store.
	URL url.URL

	Credentials Credentials
	Exchange    Exchange

	// Timeout is the longest that an exchange takes. Credentials gets as long.
	Timeout time.Duration

	// Retry gives the pauses after temporary failures.
	Retry retry.Policy

	// Store may be nil. Tokens and refusals then last only as long as the Source.
	Store Store

	// Logger is told when the Store fails.
	Logger *slog.Logger
}

// Source trades the API key for tokens. It remembers failed exchanges, and holds back the next one for a
// while.
//
// [Source.Provide] must run on one goroutine at a time, as it does behind a [Cache].
// [Source.NoteLockOut] may run on any goroutine at any time.
type Source struct {
	config  Config
	entries entries

	// These hold back exchanges, and outlast a change of key.
	lockOut        lockOut
	backoff        backoff
	sharedCoolDown sharedCoolDown

	// keyName is a fingerprint of the key in use, and the name of its entry in the Store.
	keyName string

	// refused is the latest refusal of that key. It is kept after its cool-down, so that
	// the next refusal counts as a repeat. A new token or a new key makes it nil.
	refused *ExchangeFailure
}

// NewSource returns a Source that remembers nothing yet. It does no I/O.
func NewSource(config Config) *Source {
	stored := entries{store: config.Store, logger: config.Logger}
	host := config.URL.Host

	return &Source{
		config:         config,
		entries:        stored,
		lockOut:        lockOut{entries: stored, name: secret.Fingerprint("lock", host)},
		backoff:        backoff{policy: config.Retry},
		sharedCoolDown: sharedCoolDown{entries: stored, name: secret.Fingerprint("refusals", host)},
	}
}

// Provide is a [Provider]. It returns a token from the Store, or from at most one exchange. During a
// lock-out, a backoff or the key's cool-down, it makes no exchange and returns the failure that began it.
func (s *Source) Provide(ctx context.Context, rejected *Token, background bool) (*Token, *ExchangeFailure) {
	if failure := s.lockOut.known(); failure != nil {
		return nil, failure
	}
	if failure := s.backoff.pending(); failure != nil {
		return nil, failure
	}

	// Ask for the key before looking at its refusal, since the user may have replaced it.
	key, err := timebox.Run(ctx, s.config.Timeout, s.config.Credentials.key)
	if err != nil {
		return nil, &ExchangeFailure{Err: fmt.Errorf("getting the credentials: %w", err)}
	}

	s.useKey(key)
	if s.refused.inForce() {
		return nil, s.refused
	}

	return s.loadOrExchange(ctx, key, rejected, background)
}

// NoteLockOut records that the service has locked out this IP address. failure must have a Refusal, and
// NoteLockOut sets its Until. No exchange is made for failure.Attempt.Wait, or for a minute if the service
// named no wait.
//
// It waits for the Store only until ctx ends.
func (s *Source) NoteLockOut(ctx context.Context, failure *ExchangeFailure) {
	s.lockOut.record(ctx, failure)
}

// useKey makes key the one in use. If it is a new key, the old one's refusal is forgotten.
func (s *Source) useKey(key Key) {
	name := secret.Fingerprint(s.config.URL.String(), key.ID, key.Secret)
	if name != s.keyName {
		s.keyName = name
		s.refused = nil
	}
}

// loadOrExchange returns the stored token if that is fresh, and otherwise tries to get a
// new one.
func (s *Source) loadOrExchange(ctx context.Context, key Key, rejected *Token, background bool) (*Token, *ExchangeFailure) {
	keyEntry := s.entries.load(ctx, s.keyName)
	stored := keyEntry.usableToken(rejected)
	if stored.freshAt(time.Now()) {
		return stored, nil
	}

	// Only the process that holds the entry's lock makes an exchange. The others wait for
	// the lock, and then find its result in the entry.
	unlock, locked := s.entries.lock(ctx, s.keyName, s.exchangeLockTimeout())
	defer unlock()

	if locked {
		keyEntry = s.entries.load(ctx, s.keyName)
		stored = keyEntry.usableToken(rejected)
		if stored.freshAt(time.Now()) {
			return stored, nil
		}
	}

	// A stored token that is near its end is renewed here and not in the background,
	// because a short job would exit before the new one was saved. If the renewal fails,
	// the stored token still works.
	t, failure := s.exchangeIfAllowed(ctx, key, keyEntry, background)
	if t == nil && stored != nil {
		return stored, nil
	}
	return t, failure
}

// exchangeLockTimeout is how long to wait for a lock that another process holds during an
// exchange.
func (s *Source) exchangeLockTimeout() time.Duration {
	const timeForStore = 5 * time.Second
	return s.config.Timeout + timeForStore
}

// exchangeIfAllowed makes an exchange, unless the Store tells of a lock-out, a refusal or
// a pause that is in force. keyEntry is the key's entry in the Store.
func (s *Source) exchangeIfAllowed(ctx context.Context, key Key, keyEntry entry, background bool) (*Token, *ExchangeFailure) {
	if failure := s.lockOut.load(ctx); failure != nil {
		return nil, failure
	}

	// Another process may have tried this key since we did, so a stored refusal replaces the one in memory.
	if failure := keyEntry.failure(); failure != nil {
		s.refused = failure
	}
	if s.refused.inForce() {
		return nil, s.refused
	}

	// A key that was refused before will probably be refused again, so it also waits for the pause that all
	// refused keys share. The shared entry stays locked until the exchange has been recorded, so that only
	// one such key is tried when a pause ends.
	wasRefusedBefore := s.refused != nil
	if wasRefusedBefore {
		unlock := s.sharedCoolDown.lock(ctx, s.exchangeLockTimeout())
		defer unlock()

		s.refused = s.refused.extendedTo(s.sharedCoolDown.pauseEnd(ctx))
		if s.refused.inForce() {
			return nil, s.refused
		}
	}

	return s.exchangeAndRecord(ctx, key, keyEntry, background)
}

// exchangeAndRecord makes one exchange, and remembers what came of it.
func (s *Source) exchangeAndRecord(ctx context.Context, key Key, keyEntry entry, background bool) (*Token, *ExchangeFailure) {
	number := s.backoff.failures + 1
	t, failure := s.config.Exchange(ctx, key, number, background)

	switch {
	case t != nil:
		s.recordToken(ctx, t)
	case failure.Refusal == nil:
		s.backoff.start(failure)
	case failure.Refusal.Code == LockCode:
		s.lockOut.record(ctx, failure)
	default:
		failure = s.recordRefusal(ctx, keyEntry, failure)
	}

	return t, failure
}

// recordToken saves a new token, and forgets the failures that came before it.
func (s *Source) recordToken(ctx context.Context, t *Token) {
	s.refused = nil
	s.backoff.reset()

	// A token from the linkharbor proxy is not stored. It costs nothing to get, and the proxy tells programs
	// apart by their tokens, so they must not share one.
	if strings.HasPrefix(t.value(), wire.ProxyTokenPrefix) {
		return
	}

	keyEntry := entry{
		Token:     t.value(),
		RefreshAt: t.refreshAt,
		ExpiresAt: t.expiresAt,
	}
	s.entries.save(ctx, s.keyName, keyEntry, time.Until(t.expiresAt))
}

// recordRefusal starts the key's cool-down, adds the refusal to the pause that all refused keys share, and
// saves it. It returns the failure for the calls, which lasts until both the cool-down and the pause are
// over.
func (s *Source) recordRefusal(ctx context.Context, keyEntry entry, failure *ExchangeFailure) *ExchangeFailure {
	refusal := failure.Refusal

	wasRefusedBefore := s.refused != nil
	if wasRefusedBefore {
		// For such a key, exchangeIfAllowed has locked the shared entry already.
		refusal.Repeats = s.refused.Refusal.Repeats + 1
	} else {
		unlock := s.sharedCoolDown.lock(ctx, sharedLockTimeout)
		defer unlock()
	}

	pause := s.sharedCoolDown.add(ctx, *refusal)

	// Only one refused key is tried after each pause. A key with a short cool-down could take
	// every try, and keep a key that works again waiting for hours. So a key that is refused
	// again doubles its cool-down at least as often as the pause has doubled.
	if wasRefusedBefore {
		refusal.Repeats = max(refusal.Repeats, pause.Repeats)
	}

	refusal.startCoolDown(maxCoolDown)
	s.refused = failure.extendedTo(pause.Until)

	// The entry keeps its token, which may still work. It outlives the cool-down, so that
	// the next refusal counts as a repeat.
	keyEntry.Refusal = s.refused.Refusal
	ttl := time.Until(keyEntry.Refusal.Until) + maxCoolDown
	s.entries.save(ctx, s.keyName, keyEntry, ttl)

	return s.refused
}
