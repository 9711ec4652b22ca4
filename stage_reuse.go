package linkharbor

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/linkharbor/linkharbor/internal/retry"
	"github.com/linkharbor/linkharbor/internal/reuse"
	"github.com/linkharbor/linkharbor/internal/roundtrip"
	"github.com/linkharbor/linkharbor/internal/timebox"
	"github.com/linkharbor/linkharbor/internal/wire"
)

// reuseStage answers a GET with MaxAge from an equal one, and lets a write end all that.
type reuseStage struct {
	next  stage
	cache reuse.Cache[sharedResult]
}

type sharedResult struct {
	result
	authorization string // to be struck out of any error that quotes the reply
}

func (s *reuseStage) do(ctx context.Context, req *request) result {
	if !roundtrip.IsRead(req.http.Method) {
		defer s.cache.Clear()
	}
	if !req.reuses || req.http.Method != http.MethodGet {
		return s.next.do(ctx, req)
	}
	key, shared := reuse.Key{Request: req.http.Key(), Urgent: req.pace.Urgent, NoWait: req.pace.NoWait}, *req
	shared.decode = wholeness{wantsJSON(req.decode)}
	got, kept, err := s.cache.Get(ctx, key, req.maxAge, func(ctx context.Context) reuse.Result[sharedResult] { return s.fetch(ctx, shared) })
	if err != nil {
		return result{err: fmt.Errorf("linkharbor: waiting for a shared GET: %w", err)}
	}
	res := got.result
	if res.reply != nil && (res.err == nil || req.capture != nil) {
		res.reply = res.reply.Clone()
	}
	if kept {
		res.attempts = 0
	}
	if res.err == nil {
		req.attempt.number, req.http.Authorization = res.attempts, got.authorization
		if res = decodeInto(req, res); res.err != nil {
			s.cache.Forget(key.Request)
		}
	}
	return res
}

func (s *reuseStage) fetch(ctx context.Context, req request) (fetched reuse.Result[sharedResult]) {
	fetched.Value.err = errors.New("linkharbor: a hook ended the goroutine of a shared GET")
	defer timebox.Recover(func(err error) { fetched.Value.err = fmt.Errorf("linkharbor: a shared GET: %w", err) })
	res := s.next.do(ctx, &req)
	if res.err != nil {
		return reuse.Result[sharedResult]{Value: sharedResult{result: res}, Hurried: res.Class != retry.Final || !res.Sent}
	}
	return reuse.Result[sharedResult]{Value: sharedResult{res, req.http.Authorization}, Bytes: res.reply.Size()}
}

// wholeness stands in for the callers' decoders, so that JSON cut short is asked for again.
type wholeness struct{ isJSON bool }

func (w wholeness) decodeReply(r *roundtrip.Reply) error {
	if w.isJSON && wire.EndsEarly(r.Body) {
		return errors.New("its JSON ends early")
	}
	return nil
}
