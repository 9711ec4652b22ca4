package linkharbor

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"github.com/linkharbor/linkharbor/internal/retry"
	"github.com/linkharbor/linkharbor/internal/roundtrip"
	"github.com/linkharbor/linkharbor/internal/secret"
	"github.com/linkharbor/linkharbor/internal/token"
	"github.com/linkharbor/linkharbor/internal/wire"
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
	switch {
	case err != nil:
		res.err = fmt.Errorf("linkharbor: waiting for a token: %w", err)
	case f == nil:
	case f.Refusal != nil:
		res.err = refusalError(f)
	default:
		res.err, res.Outcome = fmt.Errorf("linkharbor: getting a token: %w", f.Err), f.Outcome
		res.Free = !f.Remembered.IsZero() && !f.Remembered.After(req.attempt.callBegan)
		errors.As(f.Err, &res.apiErr)
	}
	return res
}

func refusalError(f *token.Failure) error {
	r := f.Refusal
	e := &APIError{StatusCode: r.Status, Code: r.Code, RequestID: r.RequestID}
	errors.As(f.Err, &e) // the whole answer, unless it came from a store
	if e.Is(ErrKeyLocked) || e.Is(ErrQuotaExhausted) {
		return &heldError{fmt.Errorf("linkharbor: getting a token: %w", e), r.Until}
	}
	return &heldError{fmt.Errorf("%w: the credentials were refused; check the key id and secret: %w", ErrUnauthorized, e), r.Until}
}

func (b *keyBearer) answered(ctx context.Context, t *token.Token, req *request, res result) result {
	if e := res.apiErr; e != nil && e.Is(ErrKeyLocked) {
		b.source.Lock(context.WithoutCancel(ctx), refusalOf(e))
	}
	if a := req.attempt; res.Class == retry.Unauthorized && (!b.cache.Reject(t, a.replay && a.lastReplay) || a.lastReplay) {
		res.Class, res.err = retry.Final, fmt.Errorf("%w; a new token does not help, so check the API key", res.err)
	}
	return res
}

func refusalOf(e *APIError) *token.Failure {
	return &token.Failure{Err: e, Outcome: retry.Outcome{Wait: e.RetryAfter}, Refusal: &token.Refusal{Status: e.StatusCode, Code: e.Code, RequestID: e.RequestID}}
}

// exchanger asks for tokens through the send stage alone: inside the pacer it would
// wait behind the call that waits for it.
type exchanger struct {
	send    stage
	url     url.URL
	timeout time.Duration
	hooks   hookList
}

func (x *exchanger) exchange(ctx context.Context, key token.Key, number int, background bool) (*token.Token, *token.Failure) {
	body, _ := json.Marshal(key) // two strings always encode
	req := &request{
		http:    roundtrip.Request{Method: http.MethodPost, URL: x.url, ContentType: "application/json", Body: body, Timeout: x.timeout},
		attempt: attempt{number: number},
		secret:  key.Secret,
	}
	start := time.Now()
	t, res := readToken(req, x.send.do(ctx, req))
	x.hooks.exchange(ctx, Exchange{Start: start, Duration: time.Since(start), Background: background, Err: res.err})
	switch e := res.apiErr; {
	case t != nil:
		return t, nil
	case e != nil && (e.Is(ErrKeyLocked) || e.Is(ErrQuotaExhausted) || e.StatusCode/100 == 4 && res.Class != retry.Throttled):
		return nil, refusalOf(e)
	}
	return nil, &token.Failure{Err: res.err, Outcome: retry.Outcome{Class: res.Class, Wait: res.Wait}}
}

func readToken(req *request, res result) (*token.Token, result) {
	if res.err != nil {
		return nil, res
	}
	r := *res.reply
	fields := wire.ParseObject(r.Body)
	if value, err := secret.Clean("the token", fields.String("token")); err == nil {
		life, _ := wire.Seconds(string(fields["expires_in"])) // 0 if unreadable
		return token.New(value, life, r.Sent, r.Received), res
	}
	if wire.EndsEarly(r.Body) {
		res.Class, r.Body = retry.Transient, nil
	} else if fields != nil && fields["error"] == nil {
		r.Body = nil // it may hold a token under another name
	}
	res.apiErr = req.describe(&r, time.Time{})
	res.apiErr.cause, res.err = errors.New("it holds no token"), res.apiErr
	return nil, res
}
