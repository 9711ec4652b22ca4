package linkharbor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"sync/atomic"
	"time"

	"github.com/linkharbor/linkharbor/internal/address"
	"github.com/linkharbor/linkharbor/internal/secret"
	"github.com/linkharbor/linkharbor/internal/timebox"
	"github.com/linkharbor/linkharbor/internal/wire"
)

// exchanger trades the key for tokens, and remembers why it should not. Only one
// obtain runs at a time.
type exchanger struct {
	*pipeline
	url         url.URL
	credentials credentialsFunc
	store       entryStore

	locked  atomic.Pointer[refusal]
	key     string // fingerprint of the credentials that refused is about
	refused *refusal
	stalled renewal // the last passing failure
	stalls  int     // how many in a row
}

// refusal is a no that stands for a while. It is part of the stored format.
type refusal struct {
	Until     time.Time `json:"until"`
	Repeats   int       `json:"repeats,omitempty"`
	Status    int       `json:"status"`
	Code      string    `json:"code,omitempty"`
	RequestID string    `json:"request_id,omitempty"`

	reply *APIError // nil if it came from a store
}

func newRefusal(e *APIError, lasts time.Duration) *refusal {
	return &refusal{Until: time.Now().Round(0).Add(lasts), Status: e.StatusCode, Code: e.Code, RequestID: e.RequestID, reply: e}
}

func (r *refusal) stands() bool { return r != nil && time.Now().Before(r.Until) }

func (r *refusal) renewal() renewal {
	e := cmp.Or(r.reply, &APIError{StatusCode: r.Status, Code: r.Code, RequestID: r.RequestID})
	err := fmt.Errorf("linkharbor: getting a token: %w", e)
	if !e.Is(ErrKeyLocked) && !e.Is(ErrQuotaExhausted) && e.StatusCode >= 400 {
		err = fmt.Errorf("%w: the credentials were refused; check the key id and secret: %w", ErrUnauthorized, e)
	}
	return renewal{failure: outcome{err: &heldError{err, r.Until}}}
}

func newExchanger(p *pipeline, base *url.URL, s *settings) *exchanger {
	target, _ := address.Resolve(base, "/v1/token") // base has been checked, and the path is fixed
	return &exchanger{pipeline: p, url: target, credentials: s.credentials, store: entryStore{s.tokenStore, s.logger}}
}

// obtain returns a token from the store or from at most one exchange.
func (x *exchanger) obtain(ctx context.Context, rejected *token, background bool) renewal {
	if lock := x.locked.Load(); lock.stands() {
		return lock.renewal()
	}
	if time.Now().Before(x.stalled.failure.retryAt) {
		return x.stalled
	}
	key, err := timebox.Run(ctx, x.defaultTimeout, x.askCredentials)
	if err != nil {
		return renewal{failure: outcome{err: fmt.Errorf("linkharbor: getting the credentials: %w", err)}}
	}
	if name := secret.Fingerprint(x.url.String(), key.ID, key.Secret); name != x.key {
		x.key, x.refused = name, nil
	}
	if x.refused.stands() {
		return x.refused.renewal()
	}
	entry := x.store.load(ctx, x.key)
	stored := entry.token()
	if !stored.validAt(time.Now()) || rejected != nil && stored.header == rejected.header {
		stored = nil
	} else if time.Now().Before(stored.refreshAt) {
		return renewal{token: stored}
	}
	// A stored token near its end is renewed now, since a short job would exit
	// before a background refresh was saved. It still serves if that fails.
	r := x.exchangeUnlessBarred(ctx, key, entry, background)
	if r.token == nil && stored != nil {
		return renewal{token: stored}
	}
	return r
}

type credentialsFunc func(context.Context) (id, secret string, err error)

func fixedKey(idName, id, secretName, keySecret string) (credentialsFunc, error) {
	id, err := secret.Clean(idName, id)
	if err != nil {
		return nil, err
	}
	if keySecret, err = secret.Clean(secretName, keySecret); err != nil {
		return nil, err
	}
	return func(context.Context) (string, string, error) { return id, keySecret, nil }, nil
}

type apiKey struct {
	ID     string `json:"key_id"`
	Secret string `json:"key_secret"`
}

func (x *exchanger) askCredentials(ctx context.Context) (key apiKey, err error) {
	if key.ID, key.Secret, err = x.credentials(ctx); err != nil {
		return apiKey{}, err
	}
	if key.ID, err = secret.Clean("the key id", key.ID); err != nil {
		return apiKey{}, err
	}
	key.Secret, err = secret.Clean("the key secret", key.Secret)
	return key, err
}

func (x *exchanger) exchangeUnlessBarred(ctx context.Context, key apiKey, entry storeEntry, background bool) renewal {
	if lock := x.store.load(ctx, x.lockKey()).Refusal; lock.stands() {
		x.locked.Store(lock)
		return lock.renewal()
	}
	if x.refused = cmp.Or(entry.Refusal, x.refused); x.refused.stands() {
		return x.refused.renewal()
	}
	start := time.Now()
	t, failure := x.exchange(ctx, key)
	x.hooks.exchange(ctx, Exchange{Start: start, Duration: time.Since(start), Background: background, Err: failure.err})
	switch e := failure.apiErr; {
	case t != nil:
		x.refused, x.stalls = nil, 0
		x.store.save(ctx, x.key, storeEntry{Token: t.value(), RefreshAt: t.refreshAt, ExpiresAt: t.expiresAt}, time.Until(t.expiresAt))
		return renewal{token: t}
	case e != nil && e.Is(ErrKeyLocked):
		return x.lock(ctx, e).renewal()
	case e != nil && (e.StatusCode/100 == 4 && failure.class != throttled || e.Is(ErrQuotaExhausted)):
		entry.Refusal = x.refuse(e)
		x.store.save(ctx, x.key, entry, time.Until(entry.Refusal.Until)+maxCoolDown) // outlives it, to count repeats
		return x.refused.renewal()
	}
	return x.stall(failure)
}

func (x *exchanger) refuse(e *APIError) *refusal {
	const maxDoublings = 10 // past maxCoolDown, and short of overflow
	repeats := 0
	if x.refused != nil {
		repeats = min(max(x.refused.Repeats+1, 0), maxDoublings)
	}
	x.refused = newRefusal(e, min(firstCoolDown<<repeats, maxCoolDown))
	x.refused.Repeats = repeats
	return x.refused
}

// stall sets one time for all callers to try again, so that they do not each back
// off into an exchange of their own.
func (x *exchanger) stall(failure outcome) renewal {
	failure.err, failure.mayHaveRun = fmt.Errorf("linkharbor: getting a token: %w", failure.err), false
	if failure.class == final {
		return renewal{failure: failure}
	}
	least, extra := x.retry.pause(failure, x.stalls)
	if x.stalls++; x.stalls > x.retry.limits[transient] {
		x.stalls = 0
	}
	now := time.Now()
	failure.retryAt = now.Add(least + extra)
	x.stalled = renewal{failure: failure, at: now}
	return renewal{failure: failure}
}

// lockKey names the host alone, as a lock covers the IP address whatever the key.
func (x *exchanger) lockKey() string { return secret.Fingerprint("lock", x.url.Host) }

func (x *exchanger) lock(ctx context.Context, e *APIError) *refusal {
	lock := newRefusal(e, cmp.Or(e.RetryAfter, firstCoolDown))
	x.locked.Store(lock)
	x.store.save(ctx, x.lockKey(), storeEntry{Refusal: lock}, time.Until(lock.Until))
	return lock
}

// exchange makes one request. Of its headers, only Date reaches the pacer.
func (x *exchanger) exchange(ctx context.Context, key apiKey) (*token, outcome) {
	payload, _ := encode(key) // two strings always encode
	var r reply
	if got, err := x.send(ctx, &request{method: http.MethodPost, url: x.url, payload: payload, timeout: x.defaultTimeout}, "", &r); err != nil {
		return nil, judgeNetwork(err, fate{neverLeft: got.neverLeft})
	}
	x.pacer.ObserveDate(r.date, r.sent, r.received)
	fields := wire.ParseObject(r.body)
	if value, err := secret.Clean("the token", fields.String("token")); r.succeeded() && err == nil {
		life, _ := wire.Seconds(string(fields["expires_in"])) // 0 if unreadable
		return newToken(value, life, r.sent, r.received), outcome{}
	}
	cutShort := wire.EndsEarly(r.body)
	if r.succeeded() && (cutShort || fields != nil && fields["error"] == nil) {
		r.body = nil // it may hold a token under another name
	}
	e := r.apiError(x.pacer.ServerDate(), key.Secret)
	e.Attempts = x.stalls + 1
	if !r.succeeded() {
		return nil, x.retry.judgeStatus(e)
	}
	e.cause = errors.New("it holds no token")
	if cutShort {
		return nil, outcome{err: e, apiErr: e, class: transient}
	}
	return nil, outcome{err: e, apiErr: e}
}

func newToken(value string, life time.Duration, sent, received time.Time) *token {
	const documentedLife, minLife = 15 * time.Minute, 2 * time.Second
	// The life may have begun when the request left, but a token is good for a try.
	life = max(cmp.Or(life, documentedLife)-received.Sub(sent), minLife)
	end := received.Round(0).Add(life)
	return &token{header: "Bearer " + value, refreshAt: end.Add(-min(refreshLead, life/2)), expiresAt: end}
}
