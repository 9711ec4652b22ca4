package call

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/linkharbor/linkharbor/internal/outcome"
	"github.com/linkharbor/linkharbor/internal/retry"
	"github.com/linkharbor/linkharbor/internal/roundtrip"
	"github.com/linkharbor/linkharbor/internal/serverclock"
)

// minThrottleWait is the shortest wait after a 429. Without it, "Retry-After: 0" would make a
// tight loop.
const minThrottleWait = time.Second

// sendStage is the last stage. It makes one HTTP round trip, and says what kind of failure that
// was, if any. The retry stage decides what to do about it.
type sendStage struct {
	sender      *roundtrip.Sender
	activity    *activity
	errors      Errors
	defaultWait time.Duration // the wait after a 429 that names none
}

func newSendStage(config *Config) *sendStage {
	sender := &roundtrip.Sender{
		Transport: config.Transport,
		Pool:      roundtrip.Pool{Size: config.RateLimit.MaxInFlight},
		Jar:       config.Jar,
		UserAgent: config.UserAgent,
		MaxReply:  config.MaxReplyBytes,
		Clock:     new(serverclock.Clock),
	}
	return &sendStage{sender: sender, activity: new(activity), errors: config.Errors, defaultWait: config.Retry.DefaultWait}
}

func (s *sendStage) do(ctx context.Context, at *attempt) result {
	if isProxyToken(at.out.Authorization) {
		return s.sendToProxy(ctx, at)
	}
	return s.sendAndJudge(ctx, sentRequest{request: &at.out, number: at.number})
}

// sendAndJudge makes the round trip of an attempt, or of a token exchange.
func (s *sendStage) sendAndJudge(ctx context.Context, sent sentRequest) result {
	req := sent.request
	reply, transportErr := s.send(ctx, req)

	var res result
	switch {
	case transportErr != nil:
		err := fmt.Errorf("linkharbor: %s: %w", nameOf(req), transportErr.Err)
		res.Attempt = transportErr.Attempt()
		res.failure = newFailure(s.classOf(transportErr), err)

	case !reply.Succeeded():
		// Only the rate limiter knows when the minute ends, so the admit stage adds that to the error.
		answer := newAnswer(sent, reply, s.errors)
		res = judgeAnswer(answer, s.defaultWait)
	}

	// Sent says only that the transport was given the request. MayHaveRun says whether the
	// server can have acted on it.
	res.Sent = true
	res.reply = reply
	res.authorization = req.Authorization
	return res
}

// send makes the round trip, and keeps the count of requests in flight true even if the transport panics.
func (s *sendStage) send(ctx context.Context, req *roundtrip.Request) (*roundtrip.Reply, *roundtrip.TransportError) {
	wasAnswered := false
	s.activity.RequestBegan()
	defer func() { s.activity.RequestEnded(wasAnswered) }()

	reply, transportErr := s.sender.Send(ctx, req)
	wasAnswered = reply.Status != 0
	return reply, transportErr
}

// classOf says why a round trip brought no whole reply.
func (s *sendStage) classOf(transportErr *roundtrip.TransportError) outcome.Class {
	if transportErr.WasCutOff {
		return outcome.Interrupted
	}

	// A certificate that is not trusted, or a proxy that refuses, stops every request alike.
	if transportErr.Lasting && transportErr.NeverLeft {
		return outcome.Misconfigured
	}

	// The request did arrive, and its reply is too large to read.
	if transportErr.Lasting {
		return outcome.UnusableReply
	}

	// A name that has never resolved is most likely misspelt. If it has before, this is an outage.
	var dnsErr *net.DNSError
	if errors.As(transportErr.Err, &dnsErr) && !s.activity.HasBeenAnswered() {
		return outcome.Misconfigured
	}
	return outcome.NoAnswer
}

// judgeAnswer returns the result for an answer that is not a 2xx. Its Kind says whether a repeat can help,
// and stays retry.Final if it cannot.
func judgeAnswer(answer *Answer, defaultWait time.Duration) result {
	res := result{
		Attempt: retry.Attempt{Kind: retry.Final, Wait: answer.RetryAfter},
		failure: answerFailure(answer),
	}

	// A lock and a spent daily quota last too long to wait for, whatever their status.
	if res.class == outcome.KeyLocked || res.class == outcome.QuotaExhausted {
		return res
	}

	status := answer.Status
	switch {
	case status == http.StatusTooManyRequests:
		return judgeThrottle(answer, defaultWait)

	case status == http.StatusUnauthorized:
		// A new token may help, and there is no reason to wait for that.
		res.Kind = retry.Unauthorized
		res.Wait = 0

	case status == http.StatusRequestTimeout:
		// The server gave up before it had the whole request, so it has not acted on it.
		res.Kind = retry.Transient

	case status == http.StatusFound, status == http.StatusSeeOther:
		// This is how a web server says that a write is done, and where to see the outcome. It is also
		// how a gateway sends people to its login page. The other redirects ask for the same request again.
		res.MayHaveRun = true

	case status >= 500 && status != http.StatusNotImplemented:
		// The server may have acted before it failed. A 501 says that it never will.
		res.Kind = retry.Transient
		res.MayHaveRun = !answer.wasKeptByProxy
	}
	return res
}

// judgeThrottle returns the result for a 429, with the time to wait before a repeat.
func judgeThrottle(answer *Answer, defaultWait time.Duration) result {
	throttled := retry.Attempt{Kind: retry.Throttled, Wait: answer.RetryAfter}

	if !answer.HasRetryAfter {
		throttled.Wait = defaultWait
	}
	throttled.Wait = max(throttled.Wait, minThrottleWait)

	f := answerFailure(answer)
	f.retryAt = answer.Reading.ObservedAt.Add(throttled.Wait)

	return result{Attempt: throttled, failure: f}
}
