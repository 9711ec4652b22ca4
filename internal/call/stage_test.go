package call

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"github.com/linkharbor/linkharbor/internal/roundtrip"
	"github.com/linkharbor/linkharbor/internal/routes"
	"github.com/linkharbor/linkharbor/internal/waitlimit"
)

// stageFunc stands in for the rest of a chain.
type stageFunc func(context.Context, *attempt) result

func (f stageFunc) do(ctx context.Context, req *attempt) result { return f(ctx, req) }

// script gives each attempt the next result, and the last one from then on.
func script(results ...result) stageFunc {
	return func(context.Context, *attempt) result {
		next := results[0]
		if len(results) > 1 {
			results = results[1:]
		}
		return next
	}
}

// testError stands in for the root package's APIError.
type testError struct {
	answer *Answer
}

func (e *testError) Error() string { return fmt.Sprint("status ", e.answer.Status) }

type testErrors struct{}

func (testErrors) For(answer *Answer) error { return &testError{answer} }

func (testErrors) AnswerIn(err error) *Answer {
	var found *testError
	if !errors.As(err, &found) {
		return nil
	}
	return found.answer
}

func answered(status int, body string) result {
	reply := &roundtrip.Reply{Status: status, Header: http.Header{}, Body: []byte(body)}
	var res result
	if !reply.Succeeded() {
		res = judgeAnswer(newAnswer(sentRequest{request: new(roundtrip.Request)}, reply, testErrors{}), 0)
	}
	res.reply, res.Sent = reply, true
	return res
}

func callTo(method string) *Call {
	return &Call{Request: Request{
		HTTP: roundtrip.Request{
			Method:     method,
			URL:        url.URL{Scheme: "https", Host: "a.test", Path: "/v1/x", RawQuery: "q=private"},
			Repeatable: method != "POST",
			Timeout:    time.Second,
		},
		route:     routes.Of(method, "/v1/x"),
		waitLimit: &waitlimit.Policy{Config: waitlimit.Config{MaxWait: time.Minute}},
	}}
}

func requestTo(method string) *attempt {
	at := firstAttempt(&callTo(method).Request)
	return &at
}
