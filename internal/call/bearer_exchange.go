package call

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"github.com/linkharbor/linkharbor/internal/outcome"
	"github.com/linkharbor/linkharbor/internal/retry"
	"github.com/linkharbor/linkharbor/internal/roundtrip"
	"github.com/linkharbor/linkharbor/internal/secret"
	"github.com/linkharbor/linkharbor/internal/timebox"
	"github.com/linkharbor/linkharbor/internal/token"
	"github.com/linkharbor/linkharbor/internal/wire"
)

const (
	// exchangeHookTimeout is how long calls are kept waiting for their token by one Exchange hook.
	exchangeHookTimeout = 100 * time.Millisecond

	// gatewayPause is the time between exchanges while a gateway turns them away. Without it,
	// every call would make an exchange of its own.
	gatewayPause = 2 * time.Second
)

// exchanger trades an API key for a token.
//
// It uses the send stage alone, and not the whole chain. At the circuit breaker or in the rate limiter, an
// exchange could wait behind the very call that is waiting for its token.
type exchanger struct {
	send    *sendStage
	url     url.URL
	timeout time.Duration
	hooks   hookList
}

// exchange makes one request for a token, and returns either the token or why there is none.
// It is a token.Exchange, whose documentation explains number.
func (x *exchanger) exchange(
	ctx context.Context, key token.Key, number int, background bool,
) (*token.Token, *token.ExchangeFailure) {
	sent := sentRequest{request: x.newRequest(key), number: number, keySecret: key.Secret}
	start := time.Now()

	res := x.send.sendAndJudge(ctx, sent)

	var newToken *token.Token
	if res.err == nil {
		newToken = readToken(res.reply)
		if newToken == nil {
			res = x.resultWithoutToken(sent, res)
		}
	}

	var exchangeFailure *token.ExchangeFailure
	if res.err != nil {
		exchangeFailure = judgeExchange(&res)
	}

	x.runHooks(ctx, ExchangeEvent{
		Method:     sent.request.Method,
		URL:        sent.request.URL.String(),
		Start:      start,
		Duration:   time.Since(start),
		StatusCode: res.reply.Status,
		Background: background,
		Err:        res.err,
	})
	return newToken, exchangeFailure
}

func (x *exchanger) newRequest(key token.Key) *roundtrip.Request {
	body, _ := json.Marshal(key) // Two strings always encode.

	return &roundtrip.Request{
		Method:      http.MethodPost,
		URL:         x.url,
		ContentType: wire.JSONContentType,
		Body:        body,
		Timeout:     x.timeout,
	}
}

// runHooks tells the Exchange hooks of an exchange. Calls may be waiting for the token meanwhile,
// so each hook runs on a goroutine of its own and is waited for only briefly.
func (x *exchanger) runHooks(ctx context.Context, exchange ExchangeEvent) {
	for _, h := range x.hooks {
		if h.Exchange == nil {
			continue
		}

		// The error is dropped. A slow hook goes on by itself, and there is no caller to tell of a panic.
		_, _ = timebox.Run(ctx, exchangeHookTimeout, func(context.Context) (struct{}, error) {
			h.Exchange(ctx, exchange)
			return struct{}{}, nil
		})
	}
}

// readToken returns the token in a successful reply, or nil if it holds none that can be sent.
func readToken(reply *roundtrip.Reply) *token.Token {
	fields := wire.ParseObject(reply.Body)

	value, err := secret.Clean("the token", fields.String("token"))
	if err != nil {
		return nil
	}

	// A life that cannot be read is 0, for which token.New takes the documented one.
	life, _ := wire.Seconds(string(fields["expires_in"]))
	return token.New(value, life, reply.Sent, reply.Received)
}

// resultWithoutToken turns a success that holds no token into a failure.
func (x *exchanger) resultWithoutToken(sent sentRequest, res result) result {
	// JSON that stops halfway was most likely cut off on its way, so another exchange may work.
	if wire.EndsEarly(res.reply.Body) {
		res.Kind = retry.Transient
	}

	answer := newAnswer(sent, res.reply, x.send.errors).withCause(errors.New("it holds no token"))
	res.failure = newFailure(outcome.NoAnswer, answer.err)
	res.answer = answer
	return res
}

// judgeExchange says what a failed exchange means for the key. The result has a Refusal only if the service
// itself said no, because a refusal keeps the key from being tried for a while.
//
// If a gateway answered, judgeExchange also marks the error of res as a gateway's.
func judgeExchange(res *result) *token.ExchangeFailure {
	answer := res.answer
	if answer == nil {
		return exchangeFailureOf(res)
	}

	// A lock and a spent quota are refusals whatever their status.
	if answer.Class() == outcome.KeyLocked || answer.Class() == outcome.QuotaExhausted {
		return refusalOf(answer)
	}

	// Only a 4xx can be about the key, and a 429 or a 408 is not.
	is4xx := answer.Status >= 400 && answer.Status < 500
	isTemporary := res.Kind == retry.Throttled || res.Kind == retry.Transient
	if !is4xx || isTemporary {
		return exchangeFailureOf(res)
	}

	if isFromService(answer, res.reply) {
		return refusalOf(answer)
	}

	answer = answer.amended(func(a *Answer) { a.fromGateway = true })
	res.err = answer.err

	return &token.ExchangeFailure{
		Err:     fmt.Errorf("a gateway answered in the service's place: %w", answer.err),
		Class:   outcome.Misconfigured,
		Attempt: retry.Attempt{Wait: gatewayPause},
	}
}

// isFromService reports whether a 4xx came from the service, and not from a gateway in front of it.
func isFromService(answer *Answer, reply *roundtrip.Reply) bool {
	// The service's errors have a code.
	if answer.Code != "" {
		return true
	}

	// The errors of the exchange are not documented, though. So a 401 without a code counts too,
	// unless its body is something that the service would not send.
	if answer.Status != http.StatusUnauthorized || reply.IsWebPage() {
		return false
	}
	return len(reply.Body) == 0 || json.Valid(reply.Body)
}

// exchangeFailureOf returns the ExchangeFailure for a result that says nothing about the key.
func exchangeFailureOf(res *result) *token.ExchangeFailure {
	// No retry cures an exchange that is redirected, is not implemented or gives no token. The client
	// is talking to the wrong place.
	if res.Kind == retry.Final {
		return &token.ExchangeFailure{Err: res.err, Class: outcome.Misconfigured}
	}

	return &token.ExchangeFailure{
		Err:     res.err,
		Class:   res.class,
		Attempt: retry.Attempt{Kind: res.Kind, Wait: res.Wait},
	}
}

// refusalOf returns the ExchangeFailure for an answer in which the service refuses the key.
func refusalOf(answer *Answer) *token.ExchangeFailure {
	return &token.ExchangeFailure{
		Err:     answer.err,
		Attempt: retry.Attempt{Wait: answer.RetryAfter},
		Refusal: &token.Refusal{
			Status:    answer.Status,
			Code:      answer.Code,
			RequestID: answer.RequestID,
		},
	}
}
