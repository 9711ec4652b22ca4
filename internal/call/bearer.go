package call

import (
	"cmp"
	"context"
	"fmt"

	"github.com/linkharbor/linkharbor/internal/outcome"
	"github.com/linkharbor/linkharbor/internal/retry"
	"github.com/linkharbor/linkharbor/internal/token"
	"github.com/linkharbor/linkharbor/internal/waitlimit"
)

// This file has the two kinds of bearer, from which the admit stage gets a request's Authorization
// header. The interface, in stage_admit.go, says what each method must do.

// fixedBearer sends one key as it is: that of WithBearerToken, or an ingest secret.
type fixedBearer struct {
	token token.Token
}

func newFixedBearer(key string) *fixedBearer {
	return &fixedBearer{token: token.Token{Header: "Bearer " + key}}
}

func (b *fixedBearer) current(context.Context) *token.Token {
	return &b.token
}

// await has nothing to wait for, because current always has the key.
func (*fixedBearer) await(context.Context, *attempt) result {
	return result{}
}

// answered makes a 401 final, because a repeat would carry the same key.
func (*fixedBearer) answered(_ context.Context, _ *token.Token, _ *attempt, res result) result {
	if res.Kind == retry.Unauthorized {
		res.Kind = retry.Final
	}
	return res
}

// keyBearer sends the tokens that an API key is exchanged for.
type keyBearer struct {
	cache  *token.Cache  // keeps one token for all calls, and asks source for the next
	source *token.Source // gets a token from the store or by an exchange, and remembers refusals
	waits  waitReporter
	errors Errors
}

func newKeyBearer(config *Config, api *API, send *sendStage) *keyBearer {
	exchanger := &exchanger{
		send:    send,
		url:     api.TokenURL,
		timeout: config.AttemptTimeout,
		hooks:   config.Hooks,
	}
	source := token.NewSource(token.Config{
		URL:         api.TokenURL,
		Credentials: api.Credentials,
		Exchange:    exchanger.exchange,
		Timeout:     config.AttemptTimeout,
		Retry:       config.Retry,
		Store:       api.TokenStore,
		Logger:      config.Logger,
	})

	return &keyBearer{
		cache:  token.NewCache(source.Provide),
		source: source,
		waits:  waitReporter{hooks: config.Hooks, activity: send.activity},
		errors: config.Errors,
	}
}

// current returns the token, or nil if there is no valid one. Near the token's end, it also starts
// a renewal in the background.
func (b *keyBearer) current(ctx context.Context) *token.Token {
	return b.cache.Current(ctx)
}

// await waits for a new token. If there is none to be had, its result is that of a failed attempt.
func (b *keyBearer) await(ctx context.Context, at *attempt) result {
	exchangeFailure, err := b.awaitRenewal(ctx, at.waitLimit)
	if err != nil {
		return interrupted("waiting for a token", err)
	}
	if exchangeFailure == nil {
		return result{}
	}
	if exchangeFailure.Refusal != nil {
		return result{failure: b.refusalFailure(exchangeFailure), exchangeFailure: exchangeFailure}
	}
	return b.resultOfFailedExchange(exchangeFailure)
}

// awaitRenewal starts or joins a renewal of the token, and tells the hooks of the wait. It returns an
// ExchangeFailure if the renewal failed, and an error if the call's time ran out first.
func (b *keyBearer) awaitRenewal(ctx context.Context, waitLimit *waitlimit.Policy) (*token.ExchangeFailure, error) {
	bounded, cancel := waitLimit.Bound(ctx)
	defer cancel()

	var waiting reportedWait
	exchangeFailure, err := b.cache.Await(bounded, func() {
		waiting = b.waits.begin(ctx, CauseToken, 0)
	})
	waiting.end(ctx, waitLimit)

	if exchangeFailure != nil || err != nil {
		return exchangeFailure, err
	}

	// Slow hooks can outlast a short-lived token. They would outlast the next one too, and the
	// call would never be sent. So the second wait is not reported.
	if b.cache.Current(ctx) == nil {
		return b.cache.Await(bounded, func() {})
	}
	return nil, nil
}

// resultOfFailedExchange returns the result of an attempt that got no token for a reason other than a
// refusal, such as a 5xx from the exchange. The retry stage treats it like the call's own failure.
func (b *keyBearer) resultOfFailedExchange(exchangeFailure *token.ExchangeFailure) result {
	err := fmt.Errorf("linkharbor: getting a token: %w", exchangeFailure.Err)
	class := cmp.Or(exchangeFailure.Class, outcome.Misconfigured)

	res := result{Attempt: exchangeFailure.Attempt, failure: newFailure(class, err), exchangeFailure: exchangeFailure}

	// An error of the user's own credentials function is no answer to this client, whatever it holds.
	answer := b.errors.AnswerIn(exchangeFailure.Err)
	if exchangeFailure.Class != 0 && answer != nil {
		res.answer = answer
		res.retryAt = answer.RetryAt()
	}

	// If the call ends here, RetryAt tells the caller when the next exchange may be made.
	if res.Kind == retry.Final {
		res.retryAt = exchangeFailure.NextExchange
	}
	return res
}

// refusalFailure returns the failure of a call that got no token because the service refuses the key
// for now. It is to come back when the key will be tried again.
func (b *keyBearer) refusalFailure(exchangeFailure *token.ExchangeFailure) failure {
	refusal := exchangeFailure.Refusal

	// A refusal that was loaded from a token store has only these few fields of the answer.
	answer := b.errors.AnswerIn(exchangeFailure.Err)
	if answer == nil {
		answer = &Answer{Status: refusal.Status, isOfExchange: true, errors: b.errors}
		answer.Code = refusal.Code
		answer.RequestID = refusal.RequestID
		answer.err = b.errors.For(answer)
	}

	var f failure
	switch class := answer.Class(); class {
	case outcome.KeyLocked, outcome.QuotaExhausted:
		// Neither means that the credentials are wrong.
		f = newFailure(class, fmt.Errorf("linkharbor: getting a token: %w", answer.err))
	default:
		err := fmt.Errorf("%w: the credentials were refused; check the key id and secret: %w", outcome.ErrUnauthorized, answer.err)
		f = newFailure(outcome.Unauthorized, err)
	}

	f.retryAt = refusal.Until
	return f
}

// answered records what the result of a request shows about the key, and about the token t that
// the request carried. It makes a 401 final if a new token cannot help.
func (b *keyBearer) answered(ctx context.Context, t *token.Token, at *attempt, res result) result {
	// Any endpoint may report a lock. No exchange is made until the lock ends.
	if res.class == outcome.KeyLocked {
		b.source.NoteLockOut(ctx, refusalOf(res.answer))
	}

	if res.Kind == retry.Unauthorized {
		return b.rejectToken(t, at, res)
	}

	// Any other answer of the service itself shows that it accepted the token.
	if showsServiceUp(&res) {
		t.Served()
	}
	return res
}

// rejectToken tells the cache that t got a 401. It returns res unchanged if the call is to be
// repeated with another token, and else as a final failure.
func (b *keyBearer) rejectToken(t *token.Token, at *attempt, res result) result {
	replay := at.replay

	getsOtherToken := b.cache.Reject(t, at.route, replay.isReplay, replay.isLast)
	if getsOtherToken && !replay.isLast {
		return res
	}

	res.Kind = retry.Final

	// The key has got a token, so a job blames this one request and not the key, as it does for a 403.
	if at.item != nil {
		res.level = outcome.RequestLevel
	}

	// With WithAuthRetries(0), no other token has been tried.
	if replay.isReplay || !getsOtherToken {
		res.err = fmt.Errorf("%w; a new token does not help, so check the API key", res.err)
	}
	return res
}
