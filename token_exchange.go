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
	"github.com/linkharbor/linkharbor/internal/timebox"
	"github.com/linkharbor/linkharbor/internal/token"
	"github.com/linkharbor/linkharbor/internal/wire"
)

func refusalOf(e *APIError) *token.Setback {
	return &token.Setback{Err: e, Outcome: retry.Outcome{Wait: e.RetryAfter}, Refusal: &token.Refusal{Status: e.StatusCode, Code: e.Code, RequestID: e.RequestID}}
}

// exchanger asks for tokens through the send stage alone: inside the pacer it would
// wait behind the call that waits for it.
type exchanger struct {
	send    stage
	url     url.URL
	timeout time.Duration
	hooks   hookList
}

func (x *exchanger) exchange(ctx context.Context, key token.Key, number int, background bool) (*token.Token, *token.Setback) {
	body, _ := json.Marshal(key) // two strings always encode
	req := &request{
		http:    roundtrip.Request{Method: http.MethodPost, URL: x.url, ContentType: "application/json", Body: body, Timeout: x.timeout},
		attempt: attempt{number: number},
		secret:  key.Secret,
	}
	start := time.Now()
	t, res := readToken(req, x.send.do(ctx, req))
	var failure *token.Setback
	if t == nil {
		failure = judgeExchange(res)
	}
	x.tellHooks(ctx, Exchange{Start: start, Duration: time.Since(start), Background: background, Err: res.err})
	return t, failure
}

// tellHooks runs on a goroutine of ours, while calls wait for the token.
func (x *exchanger) tellHooks(ctx context.Context, e Exchange) {
	const patience = 100 * time.Millisecond
	for _, h := range x.hooks {
		if h.Exchange == nil {
			continue
		}
		// A hook that is slow goes on by itself, and one that panics has no caller to tell.
		_, _ = timebox.Run(ctx, patience, func(context.Context) (struct{}, error) { h.Exchange(ctx, e); return struct{}{}, nil })
	}
}

func judgeExchange(res result) *token.Setback {
	const gatewayPause = 2 * time.Second // so that a run of calls is not a run of exchanges
	switch e := res.apiErr; {
	case e == nil:
	case e.Is(ErrKeyLocked), e.Is(ErrQuotaExhausted):
		return refusalOf(e)
	case e.StatusCode/100 != 4, res.Class == retry.Throttled, res.Class == retry.Transient:
	case isFromService(e, res.reply):
		return refusalOf(e)
	default:
		e.foreign = true
		return &token.Setback{Err: fmt.Errorf("a gateway answered in the service's place: %w", e), Outcome: retry.Outcome{Wait: gatewayPause}}
	}
	if res.Class == retry.Final {
		res.Wait = 0
	}
	return &token.Setback{Err: res.err, Outcome: retry.Outcome{Class: res.Class, Wait: res.Wait}}
}

// isFromService goes by the code that the service's errors have. The codes of the
// exchange are not documented, so a 401 needs none unless it is not even JSON.
func isFromService(e *APIError, r *roundtrip.Reply) bool {
	return e.Code != "" || e.StatusCode == http.StatusUnauthorized && !r.IsWebPage() && (len(r.Body) == 0 || json.Valid(r.Body))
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
