package call

import (
	"errors"
	"net/http"
	"time"

	"github.com/linkharbor/linkharbor/internal/breaker"
	"github.com/linkharbor/linkharbor/internal/outcome"
	"github.com/linkharbor/linkharbor/internal/ratelimit/rule"
	"github.com/linkharbor/linkharbor/internal/retry"
	"github.com/linkharbor/linkharbor/internal/roundtrip"
	"github.com/linkharbor/linkharbor/internal/wire"
)

// This file puts the result of a request into the terms of the circuit breaker and of the rate limiter.

// A GET is cheap enough to be repeated as a health check if its reply was this small and this quick.
const (
	cheapReplyBytes = 256 << 10
	cheapReplyTime  = 5 * time.Second
)

// showsServiceUp reports whether res is a success, or an answer that only a working service gives.
func showsServiceUp(res *result) bool {
	if res.err == nil {
		return res.Sent
	}
	if res.answer == nil {
		return false
	}

	status := res.answer.Status
	return status < 500 || status == http.StatusNotImplemented
}

// showsServiceDown reports whether res is a 5xx or a network failure that could be part of an outage.
func showsServiceDown(res *result) bool {
	isPassingFailure := res.Kind == retry.Transient && res.level == outcome.ServiceLevel
	return (isPassingFailure || hasHung(res)) && !showsServiceUp(res)
}

// hasHung reports whether a request has waited in vain for its reply until the call's own deadline. A
// service that hangs gives no other sign to callers whose deadline is shorter than an attempt's timeout.
func hasHung(res *result) bool {
	// A request that had less time than this may have been cut off by a healthy service's usual delay.
	const shortestHang = time.Second

	return res.Sent && ranOutOfTime(res) && time.Since(res.reply.Sent) >= shortestHang
}

// cheapRead returns the request if it is a GET that has just worked and costs little, and
// otherwise nil.
func cheapRead(at *attempt, res *result) *roundtrip.Request {
	isPlainGet := at.out.Method == http.MethodGet && len(at.out.Body) == 0
	if !isPlainGet || res.err != nil {
		return nil
	}

	reply := res.reply
	isCheap := at.pace.Cost <= 1 && len(reply.Body) <= cheapReplyBytes && reply.Received.Sub(reply.Sent) <= cheapReplyTime

	// A cache can go on answering while the service behind it is down.
	if !isCheap || reply.Cached {
		return nil
	}
	return &at.out
}

// failureForBreaker describes a 5xx or a network failure.
func failureForBreaker(at *attempt, res *result) breaker.Failure {
	f := breaker.Failure{
		// Other calls see only the text of a network error, or a timeout would look like their own.
		Err:     errors.New(res.err.Error()),
		URL:     at.out.URL,
		WasSent: res.Sent,
	}
	if res.exchangeFailure != nil {
		f.Exchange = res.exchangeFailure.Serial
	}
	if res.answer == nil {
		return f
	}

	answer := res.answer
	f.Err = answer.ErrorFor(nil) // Other calls must be told which request it was.
	f.Is500 = answer.Status == http.StatusInternalServerError

	// The proxy's wait may be for this endpoint alone, and it holds the other calls itself.
	holdsAllCalls := answer.Status == http.StatusServiceUnavailable && res.proxy.waitedFor == ""
	if holdsAllCalls && answer.RetryAfter > 0 {
		f.RetryAfter = time.Until(answer.RetryAt())
	}
	return f
}

// replyForLimiter describes what came of a request that had a permit.
func replyForLimiter(res *result) rule.Reply {
	// A stage below gave up before it sent anything, or the proxy did.
	if !res.Sent || res.proxy.waitedFor != "" {
		return rule.Reply{Result: rule.Uncounted}
	}

	reply := res.reply
	told := rule.Reply{
		Result:   resultForLimiter(res),
		Sent:     reply.Sent,
		Received: reply.Received,
		Date:     reply.Date,

		// After a 504, the service may still be working on the request.
		Settled: reply.Status != 0 && reply.Status != http.StatusGatewayTimeout,
	}

	// The quota headers of a reply from a cache are old.
	if !reply.Cached {
		told.QuotaHeaders = reply.QuotaHeaders
	}

	if told.Result == rule.Exhausted || told.Result == rule.Throttled {
		told.Wait = res.Wait
		told.Err = res.answer.withResetAt(reply.Received.Add(res.Wait)).err
	}
	return told
}

// resultForLimiter says how a request that was handed to the transport counts.
func resultForLimiter(res *result) rule.Result {
	neverArrived := res.reply.Status == 0 && !res.MayHaveRun
	isFreeFailure := res.answer != nil && wire.IsFree(res.answer.Status, res.answer.Code)

	switch {
	case res.reply.Succeeded() && !res.reply.Cached:
		return rule.Served
	case res.class == outcome.QuotaExhausted:
		return rule.Exhausted
	case res.Kind == retry.Throttled:
		return rule.Throttled
	case neverArrived, isFreeFailure:
		return rule.Uncounted
	default:
		return rule.Failed
	}
}
