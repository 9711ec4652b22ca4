package proxy

// This file chooses the answer to a call that has failed. Callers repeat by status alone: curl --retry
// does so for 408, 429, 500, 502, 503 and 504, whatever the method. So those are given only where a
// repeat does no harm.

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/linkharbor/linkharbor"
	"github.com/linkharbor/linkharbor/internal/ending"
)

const (
	statusOutcomeUnknown = 520

	// maxURIBytes is the service's limit on a path and its query, which the client enforces.
	maxURIBytes = 16 << 10
)

// endings answers the calls that have failed, and keeps a record of them.
type endings struct {
	client  *linkharbor.Client
	logger  *slog.Logger
	minutes *minuteLog

	// running ends when the proxy stops.
	running context.Context
}

func (e *endings) isStopping() bool {
	return e.running.Err() != nil
}

// wouldMislead reports whether an answer of the service must not be passed on. err is the error that
// the call ended with, and is nil for a success.
func wouldMislead(c *call, status int, err error) bool {
	// Browsers and some libraries repeat any request after a 408, as if it had never been read.
	if status == http.StatusRequestTimeout {
		return true
	}

	mayHaveLanded := errors.Is(err, linkharbor.ErrOutcomeUnknown)
	return status >= http.StatusInternalServerError && mayHaveLanded && !c.isSafeToRepeat()
}

// answerFor returns the proxy's own answer to a call to target that failed with err.
func (e *endings) answerFor(c *call, target *url.URL, err error) *answer {
	if errors.Is(err, errFull) {
		return e.turnAway()
	}

	end, isOfCall := ending.Of(err)
	cause := causeOf(err)

	// A write that the service turned away unread, as with a 408, is as good as not sent.
	wasTurnedAway := isOfCall && !end.MayHaveRun && !c.isSafeToRepeat()
	hadNoEffect := wasTurnedAway || errors.Is(err, linkharbor.ErrNotSent)
	mayHaveRun := !hadNoEffect
	lackedBudget := end.Fault == ending.Budget || ranOutInQueue(c, end, err)

	switch {
	case mayHaveRun && !c.isSafeToRepeat():
		e.logger.Warn("outcome unknown",
			slog.String("method", c.method), slog.String("path", target.EscapedPath()), slog.String("error", cause))
		return outcomeUnknown(err)

	case end.Reason == ending.Invalid && errors.Is(err, linkharbor.ErrTooLarge):
		return tooLarge(http.StatusRequestURITooLong, "path and query", maxURIBytes)

	case end.Reason == ending.Invalid:
		return notForwarded(http.StatusBadRequest, "The request cannot be sent: "+cause)

	case end.Reason == ending.Unauthorized:
		return unauthorized("The service refuses the proxy's key: " + cause)

	case end.Reason == ending.KeyLocked:
		return keyLocked(cause, end.RetryAt)

	case mayHaveRun:
		return newAnswer(http.StatusBadGateway, "no_answer", "The service gave no usable answer: "+cause)

	case e.isStopping():
		return stopping()

	case lackedBudget:
		return e.rateLimited("Not sent, for lack of budget: "+cause, end.RetryAt)

	default:
		return notSent("Not sent: "+cause, end.RetryAt)
	}
}

// rateLimited shows that nothing is left, as the service's own 429 does. A caller's client could
// otherwise take the refusal to be meant for that one request. It always names a wait, which is a
// second if retryAt is zero.
func (e *endings) rateLimited(message string, retryAt time.Time) *answer {
	a := newAnswer(http.StatusTooManyRequests, "rate_limited", message)
	a.RetryAfterSec = secondsUntil(retryAt)

	if quota, _ := e.client.Quota(); quota.Rate != nil {
		a.header.Set("X-RateLimit-Limit", strconv.Itoa(quota.Rate.Limit))
		a.header.Set("X-RateLimit-Remaining", "0")
		a.header.Set("X-RateLimit-Bucket", quota.Rate.Bucket)
	}
	return a
}

// ranOutInQueue reports whether a call's patience ended behind other calls, with nothing else wrong.
func ranOutInQueue(c *call, end ending.Ending, err error) bool {
	ranOut := end.Fault == ending.Request && errors.Is(err, context.DeadlineExceeded)

	_, lastWait := c.waits()
	waitedForService := lastWait == linkharbor.WaitToken || lastWait == linkharbor.WaitBackoff || lastWait == linkharbor.WaitOutage

	return ranOut && !waitedForService
}

// turnAway counts a call that the proxy cannot take, and returns its answer. That is a 503 in an
// outage, and otherwise a 429.
func (e *endings) turnAway() *answer {
	if e.isStopping() {
		return stopping()
	}

	e.minutes.noteCall(0, true)

	message := "Not sent: " + errFull.Error()
	if e.client.Waiting() == linkharbor.WaitOutage {
		return notSent(message, time.Time{})
	}

	var nextMinute time.Time
	if quota, _ := e.client.Quota(); quota.Rate != nil {
		nextMinute = quota.Rate.ResetAt
	}
	return e.rateLimited(message, nextMinute)
}

// outcomeUnknown returns the answer to a write that may have landed. It names no time to come back.
func outcomeUnknown(err error) *answer {
	a := newAnswer(statusOutcomeUnknown, "outcome_unknown",
		"The write may have landed. Find out whether it did before you send it again.")
	a.Details.Cause = causeOf(err)

	var reply *linkharbor.APIError
	if !errors.As(err, &reply) {
		return a
	}

	a.RequestID = reply.RequestID
	a.Details.Status = reply.StatusCode
	a.Details.Code = reply.Code

	for name, values := range reply.Header {
		if isQuotaHeader(name) {
			a.header[name] = values
		}
	}
	return a
}

func isQuotaHeader(canonicalName string) bool {
	for _, family := range []string{"X-Ratelimit-", "X-Quota-", "X-Credits-", "X-Key-Ips-"} {
		if strings.HasPrefix(canonicalName, family) {
			return true
		}
	}
	return false
}

// causeOf returns the text of a call's error, which holds no secret and no query.
func causeOf(err error) string {
	return strings.ReplaceAll(err.Error(), "linkharbor: ", "")
}
