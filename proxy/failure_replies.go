package proxy

// This file chooses the answer to a call that has failed. Callers repeat by status alone: curl --retry
// does so for 408, 429, 500, 502, 503 and 504, whatever the method. So those are given only where a
// repeat does no harm.

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/linkharbor/linkharbor"
	"github.com/linkharbor/linkharbor/internal/outcome"
	"github.com/linkharbor/linkharbor/internal/roundtrip"
	"github.com/linkharbor/linkharbor/internal/wire"
)

const (
	statusOutcomeUnknown = 520

	// maxURIBytes is the service's limit on a path and its query, which the client enforces.
	maxURIBytes = 16 << 10
)

// failureReplies answers the calls that have failed, and keeps a record of them.
type failureReplies struct {
	logger  *slog.Logger
	minutes *minuteLog

	// running ends when the proxy stops.
	running context.Context
}

func (e *failureReplies) isStopping() bool {
	return e.running.Err() != nil
}

// wouldMislead reports whether an answer of the service must not be passed on. err is the error that
// the call ended with, and is nil for a success.
func wouldMislead(c *call, status int, err error) bool {
	// Browsers and some libraries repeat any request after a 408, as if it had never been read.
	if status == http.StatusRequestTimeout {
		return true
	}

	// Callers would take this for the proxy's own word.
	var reply *linkharbor.APIError
	if errors.As(err, &reply) && reply.Code == wire.CodeNotSent {
		return true
	}

	if !errors.Is(err, linkharbor.ErrOutcomeUnknown) {
		return false
	}

	// A write may have landed. A 4xx would say that it has not, though that is true only of the last
	// attempt. After a 5xx or a redirect callers send again, which is fine if that does no harm.
	isRefusal := status >= http.StatusBadRequest && status < http.StatusInternalServerError
	return isRefusal || !c.isSafeToRepeat()
}

// answerFor returns the proxy's own answer to a call that failed with err.
func (e *failureReplies) answerFor(c *call, err error) *answer {
	end, isOfCall := outcome.Of(err)
	cause := causeOf(err)

	// A write that the service turned away unread, as with a 408, is as good as not sent.
	wasTurnedAway := isOfCall && !end.MayHaveRun && !c.isSafeToRepeat()
	hadNoEffect := wasTurnedAway || errors.Is(err, linkharbor.ErrNotSent)
	mayHaveRun := !hadNoEffect

	switch {
	case mayHaveRun && !c.isSafeToRepeat():
		return e.unknown(c, err)

	case errors.Is(err, linkharbor.ErrOutcomeUnknown):
		return repeatedInVain(c, err)

	case end.Class == outcome.Invalid && errors.Is(err, linkharbor.ErrTooLarge):
		return tooLarge(http.StatusRequestURITooLong, "path and query", maxURIBytes)

	case end.Class == outcome.Invalid:
		return notForwarded(http.StatusBadRequest, "The request cannot be sent: "+cause)

	case end.Class == outcome.Unauthorized:
		return unauthorized("The service refuses the proxy's key: " + cause)

	case end.Class == outcome.KeyLocked:
		return keyLocked(cause, end.RetryAt)

	case mayHaveRun:
		return repeatedInVain(c, err)

	case e.isStopping():
		return stopping()

	case end.Level == outcome.BudgetLevel:
		return rateLimited(c, cause, end.RetryAt)

	case ranOutBehindOthers(c, end, err):
		return notSent(wire.CauseInFlight, "the proxy's places in flight are taken by requests that await their replies", end.RetryAt)

	default:
		return notSent(wire.CauseUnavailable, cause, end.RetryAt)
	}
}

// repeatedInVain returns the answer to a call that may have reached the service, and is safe to repeat.
func repeatedInVain(c *call, err error) *answer {
	a := noAnswer(causeOf(err))
	c.tellRepeats(a.header, err)
	return a
}

// rateLimited shows that nothing is left, as the service's own 429 does. A caller's client could
// otherwise take the refusal to be meant for that one request. It always names a wait, which is a
// second if retryAt is zero.
func rateLimited(c *call, reason string, retryAt time.Time) *answer {
	a := newAnswer(http.StatusTooManyRequests, "rate_limited", "Not sent, for lack of budget: "+reason)
	a.Details.Cause = wire.CauseBudget
	a.RetryAfterSec = secondsUntil(retryAt)

	if quota, _ := c.upstream.client.Quota(); quota.Rate != nil {
		a.header.Set("X-RateLimit-Limit", strconv.Itoa(quota.Rate.Limit))
		a.header.Set("X-RateLimit-Remaining", "0")
		a.header.Set("X-RateLimit-Bucket", quota.Rate.Bucket)
	}
	return a
}

// ranOutBehindOthers reports whether a call's patience ended behind other calls, with nothing else wrong.
func ranOutBehindOthers(c *call, end outcome.Outcome, err error) bool {
	ranOut := end.Level == outcome.RequestLevel && errors.Is(err, context.DeadlineExceeded)

	_, lastWait := c.waits()
	waitedForService := lastWait == linkharbor.WaitToken || lastWait == linkharbor.WaitBackoff || lastWait == linkharbor.WaitOutage

	return ranOut && !waitedForService
}

// turnAway counts a call that the proxy has no room for, and returns its answer. full says what is full.
func (e *failureReplies) turnAway(full error) *answer {
	if e.isStopping() {
		return stopping()
	}

	e.minutes.noteCall(0, true)
	return noRoom(full)
}

// noRoom names a short wait, since room comes free whenever a call ends.
func noRoom(full error) *answer {
	return notSent(wire.CauseFull, full.Error(), time.Now().Add(time.Second))
}

// dropReply returns the answer to a call whose reply, with this status, the proxy has no room to hold.
func (e *failureReplies) dropReply(c *call, status int, full error) *answer {
	// A read has changed nothing, so it is as good as not sent.
	if roundtrip.IsRead(c.method) {
		return noRoom(full)
	}

	dropped := fmt.Errorf("its %d was dropped, as %w", status, full)
	if c.isSafeToRepeat() {
		return noAnswer(dropped.Error())
	}

	a := e.unknown(c, dropped)
	a.Details.Status = status
	return a
}

// unknown records a write that may have landed, and returns its answer.
func (e *failureReplies) unknown(c *call, err error) *answer {
	e.minutes.noteUnknown()
	e.logger.Warn("outcome unknown",
		slog.String("method", c.method), slog.String("path", c.target.EscapedPath()), slog.String("error", causeOf(err)))

	return outcomeUnknown(err)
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
