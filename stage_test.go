package linkharbor

import (
	"context"
	"net/http"
	"net/url"
	"time"

	"github.com/linkharbor/linkharbor/internal/patience"
	"github.com/linkharbor/linkharbor/internal/roundtrip"
)

// stageFunc stands in for the rest of a chain.
type stageFunc func(context.Context, *request) result

func (f stageFunc) do(ctx context.Context, req *request) result { return f(ctx, req) }

// script gives each attempt the next result, and the last one from then on.
func script(results ...result) stageFunc {
	return func(context.Context, *request) result {
		next := results[0]
		if len(results) > 1 {
			results = results[1:]
		}
		return next
	}
}

func answered(status int, body string) result {
	reply := &roundtrip.Reply{Status: status, Header: http.Header{}, Body: []byte(body)}
	var res result
	if !reply.Succeeded() {
		res = judgeAnswer(newAPIError(reply, nil), 0)
	}
	res.reply, res.Sent = reply, true
	return res
}

func requestTo(method string) *request {
	req := &request{http: roundtrip.Request{
		Method:     method,
		URL:        url.URL{Scheme: "https", Host: "a.test", Path: "/v1/x", RawQuery: "q=private"},
		Repeatable: method != "POST",
		Timeout:    time.Second,
	}}
	req.locate()
	req.patience = &patience.Patience{Limits: patience.Limits{MaxWait: time.Minute}}
	return req
}
