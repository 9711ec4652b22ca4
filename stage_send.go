package linkharbor

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/linkharbor/linkharbor/internal/errs"
	"github.com/linkharbor/linkharbor/internal/retry"
	"github.com/linkharbor/linkharbor/internal/roundtrip"
)

// sendStage makes one HTTP exchange, and says what kind of failure it was, if any.
type sendStage struct {
	sender      *roundtrip.Sender
	defaultWait time.Duration // after a 429 that names none
}

func newSendStage(s *settings) *sendStage {
	sender := &roundtrip.Sender{Transport: s.httpClient.Transport, Jar: s.httpClient.Jar, UserAgent: s.userAgent, MaxReply: s.maxReply, Clock: s.clock}
	sender.Pool.Size = s.pacer.MaxInFlight
	return &sendStage{sender: sender, defaultWait: s.retry.DefaultWait}
}

func (s *sendStage) do(ctx context.Context, req *request) (res result) {
	reply, failure := s.sender.Send(ctx, &req.http)
	switch {
	case failure != nil:
		res.Outcome = failure.Outcome()
		res.err = fmt.Errorf("linkharbor: %s %s: %w", req.http.Method, req.http.URL.EscapedPath(), failure.Err)
	case !reply.Succeeded():
		res = judgeAnswer(req.describe(reply, time.Time{}), s.defaultWait)
	}
	res.reply, res.Sent = reply, true
	return res
}

func judgeAnswer(e *APIError, defaultWait time.Duration) result {
	const minThrottleWait = time.Second // "Retry-After: 0" must not make a tight loop
	res := result{err: e, apiErr: e, Outcome: retry.Outcome{Wait: e.RetryAfter}}
	switch {
	case e.Is(ErrKeyLocked), e.Is(ErrQuotaExhausted):
	case e.StatusCode == http.StatusTooManyRequests:
		if !e.namesWait {
			res.Wait, res.Guessed = defaultWait, e.Quota.Rate != nil && e.Quota.Rate.Remaining == 0
		}
		if res.Class, res.Wait = retry.Throttled, max(res.Wait, minThrottleWait); res.Wait != e.RetryAfter {
			res.err = errs.Lasting(e, e.receivedAt.Add(res.Wait))
		}
	case e.StatusCode == http.StatusUnauthorized:
		res.Class, res.Wait = retry.Unauthorized, 0
	case e.StatusCode == http.StatusRequestTimeout: // it was not processed
		res.Class = retry.Transient
	case e.StatusCode >= 500 && e.StatusCode != http.StatusNotImplemented:
		res.Class, res.MayHaveRun = retry.Transient, true
	}
	return res
}
