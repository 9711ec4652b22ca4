package linkharbor

import (
	"context"
	"errors"
	"fmt"
	"net/url"

	"github.com/linkharbor/linkharbor/internal/errs"
	"github.com/linkharbor/linkharbor/internal/retry"
	"github.com/linkharbor/linkharbor/internal/token"
)

// fixedBearer is a key that is sent as it is, so its 401 is final.
type fixedBearer struct{ token token.Token }

func newFixedBearer(key string) *fixedBearer {
	return &fixedBearer{token.Token{Header: "Bearer " + key}}
}

func (b *fixedBearer) current(context.Context) *token.Token { return &b.token }

func (*fixedBearer) await(context.Context, *request) result { return result{} }

func (*fixedBearer) answered(_ context.Context, _ *token.Token, _ *request, res result) result {
	if res.Class == retry.Unauthorized {
		res.Class = retry.Final
	}
	return res
}

// keyBearer sends the tokens that an API key is exchanged for.
type keyBearer struct {
	cache  *token.Cache
	source *token.Source
	hooks  hookList
}

func newKeyBearer(s *settings, target url.URL, send stage) *keyBearer {
	x := &exchanger{send: send, url: target, timeout: s.timeout(), hooks: s.hooks}
	source := token.NewSource(token.Config{
		URL: target, Credentials: s.credentials, Exchange: x.exchange, Timeout: s.timeout(), Retry: s.retry, Store: s.tokenStore, Logger: s.logger,
	})
	return &keyBearer{cache: token.NewCache(source.Provide), source: source, hooks: s.hooks}
}

func (b *keyBearer) current(ctx context.Context) *token.Token { return b.cache.Current(ctx) }

func (b *keyBearer) await(ctx context.Context, req *request) (res result) {
	var waiting pause
	f, err := b.cache.Await(ctx, func() { waiting = b.hooks.begin(ctx, WaitToken, 0) })
	waiting.end(ctx)
	if f == nil && err == nil && b.cache.Current(ctx) == nil {
		f, err = b.cache.Await(ctx, func() {}) // the hooks outlasted the token, and would the next one too
	}
	switch {
	case err != nil:
		res.err = fmt.Errorf("linkharbor: waiting for a token: %w", err)
	case f == nil:
	case f.Refusal != nil:
		res.err = refusalError(f)
	default:
		res.err, res.Outcome = fmt.Errorf("linkharbor: getting a token: %w", f.Err), f.Outcome
		res.Free = !f.Remembered.IsZero() && !f.Remembered.After(req.attempt.callBegan)
		if errors.As(f.Err, &res.apiErr); !res.NotBefore.IsZero() && res.Class == retry.Final {
			res.err = errs.Lasting(res.err, res.NotBefore)
		}
	}
	return res
}

func refusalError(f *token.Setback) error {
	r := f.Refusal
	e := &APIError{StatusCode: r.Status, Code: r.Code, RequestID: r.RequestID}
	errors.As(f.Err, &e) // the whole answer, unless it came from a store
	if e.Is(ErrKeyLocked) || e.Is(ErrQuotaExhausted) {
		return errs.Lasting(fmt.Errorf("linkharbor: getting a token: %w", e), r.Until)
	}
	return errs.Lasting(fmt.Errorf("%w: the credentials were refused; check the key id and secret: %w", ErrUnauthorized, e), r.Until)
}

func (b *keyBearer) answered(ctx context.Context, t *token.Token, req *request, res result) result {
	if e := res.apiErr; e != nil && e.Is(ErrKeyLocked) {
		b.source.Lock(ctx, refusalOf(e))
	}
	if isAnswer(&res) && res.Class != retry.Unauthorized {
		t.Served()
	}
	if a := req.attempt; res.Class == retry.Unauthorized && (!b.cache.Reject(t, a.replay, a.lastReplay) || a.lastReplay) {
		res.Class, res.err = retry.Final, fmt.Errorf("%w; a new token does not help, so check the API key", res.err)
	}
	return res
}
