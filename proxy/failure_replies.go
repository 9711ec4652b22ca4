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

func (f *failureReplies) isStopping() bool {
	return f.running.Err() != nil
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

	// A write may have landed, perhaps at an earlier attempt. After a 5xx or a redirect callers send again,
	// so even an answer that shows the doubt is passed on only if a repeat does no harm.
	return !c.isSafeToRepeat() || !showsDoubt(status, err)
}

// showsDoubt reports whether an answer with this status tells a caller, all by itself, that its write may
// have landed. err is the error that the call ended with.
func showsDoubt(status int, err error) bool {
	result, _ := outcome.Of(err)
	isServerError := result.Class == outcome.ServerError || result.Class == outcome.Unavailable

	// With these two redirects, a server may be saying that the write is done.
	return isServerError || status == http.StatusFound || status == http.StatusSeeOther
}

// answerFor returns the proxy's own answer to a call that failed with err.
func (f *failureReplies) answerFor(c *call, err error) *answer {
	// Doubt about a write comes first, since any other answer would hide it.
	if !c.isSafeToRepeat() && mayHaveRun(err) {
		return f.unknown(c, err)
	}
	if errors.Is(err, linkharbor.ErrOutcomeUnknown) {
		return noAnswerWithRepeats(c, err)
	}

	if refusal := lastingRefusal(err); refusal != nil {
		return refusal
	}

	wasSent := !errors.Is(err, linkharbor.ErrNotSent)
	if wasSent && c.isSafeToRepeat() {
		return noAnswerWithRepeats(c, err)
	}
	return f.tryLater(c, err)
}

// mayHaveRun reports whether the service may have acted on a call that failed with err. It has not if
// it turned the request away unread, as with a 408.
func mayHaveRun(err error) bool {
	if errors.Is(err, linkharbor.ErrNotSent) {
		return false
	}

	result, isKnown := outcome.Of(err)
	return !isKnown || result.MayHaveRun
}

// lastingRefusal returns the answer if the fault is in the request or in the key, and otherwise nil.
func lastingRefusal(err error) *answer {
	result, _ := outcome.Of(err)

	switch {
	case result.Class == outcome.Invalid && errors.Is(err, linkharbor.ErrTooLarge):
		return tooLarge(http.StatusRequestURITooLong, "path and query", maxURIBytes)
	case result.Class == outcome.Invalid:
		return notForwarded(http.StatusBadRequest, "The request cannot be sent: "+causeOf(err))
	case result.Class == outcome.Unauthorized:
		return unauthorized("The service refuses the proxy's key: " + causeOf(err))
	case result.Class == outcome.KeyLocked:
		return keyLocked(causeOf(err), result.RetryAt)
	default:
		return nil
	}
}

// tryLater returns the answer to a call that has had no effect, and may get through another time.
func (f *failureReplies) tryLater(c *call, err error) *answer {
	result, _ := outcome.Of(err)

	switch {
	case f.isStopping():
		return stopping()
	case result.Level == outcome.BudgetLevel:
		return rateLimited(c, causeOf(err), result.RetryAt)
	case ranOutBehindOthers(c, result, err):
		return notSent(wire.CauseInFlight, "the proxy's places in flight are taken by requests that await their replies", result.RetryAt)
	default:
		return notSent(wire.CauseUnavailable, reasonOf(err), result.RetryAt)
	}
}

// noAnswerWithRepeats returns the answer to a call that may have reached the service, and is safe to repeat.
func noAnswerWithRepeats(c *call, err error) *answer {
	a := noAnswer(reasonOf(err))
	c.setRepeatsHeader(a.header, err)
	return a
}

// rateLimited returns a 429 whose headers show an empty budget, as the service's own do. A caller's client
// could otherwise take the refusal to be meant for that one request. It always has a Retry-After, which
// is a second if retryAt is zero.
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

// ranOutBehindOthers reports whether a call's time to wait ran out behind other calls, with nothing else wrong.
func ranOutBehindOthers(c *call, result outcome.Outcome, err error) bool {
	ranOut := result.Level == outcome.RequestLevel && errors.Is(err, context.DeadlineExceeded)

	_, lastWait := c.waits()
	return ranOut && !isWaitForService(lastWait)
}

// refuseAsFull counts a call that the proxy has no room for, and returns its answer. full says what is full.
func (f *failureReplies) refuseAsFull(full error) *answer {
	if f.isStopping() {
		return stopping()
	}

	f.minutes.noteCall(0, true)
	return noRoom(full)
}

// noRoom names a short wait, since room comes free whenever a call ends.
func noRoom(full error) *answer {
	return notSent(wire.CauseFull, full.Error(), time.Now().Add(time.Second))
}

// dropReply returns the answer to a call whose reply, with this status, the proxy has no room to hold.
func (f *failureReplies) dropReply(c *call, status int, full error) *answer {
	// A read has changed nothing, so it is as good as not sent.
	if roundtrip.IsRead(c.method) {
		return noRoom(full)
	}

	dropped := fmt.Errorf("its %d was dropped, as %w", status, full)
	if c.isSafeToRepeat() {
		return noAnswer(dropped.Error())
	}

	a := f.unknown(c, dropped)
	a.Details.Status = status
	return a
}

// unknown records a write that may have landed, and returns its answer.
func (f *failureReplies) unknown(c *call, err error) *answer {
	f.minutes.noteUnknown()
	f.logger.Warn("outcome unknown",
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
