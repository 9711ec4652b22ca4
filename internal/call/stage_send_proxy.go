package call

// This file tells "linkharbor proxy" how a call is to wait there, and reads what the proxy says back.
//
// The proxy keeps to the rate limit and retries, so a client behind it does neither a second time. A write
// that is cut off while it waits at the proxy ends unknown. So a request waits there only for a short
// time, and the client then asks again (stage_retry_proxy.go).

import (
	"context"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/linkharbor/linkharbor/internal/outcome"
	"github.com/linkharbor/linkharbor/internal/roundtrip"
	"github.com/linkharbor/linkharbor/internal/wire"
)

// gracefulWait is the longest wait at the proxy of a call that may be stopped gracefully, as a job's may.
// It has room for only some of the proxy's retries, so a job can still find out if there is an outage.
const gracefulWait = 2 * time.Second

// proxyNote is what the proxy has said of a request. It is zero for the answers of any other server.
type proxyNote struct {
	// repeats is how often the proxy has repeated the request, after a 5xx or a network failure.
	repeats int

	// waitedFor is empty, unless the request's wait at the proxy has run out. It is then one of the
	// causes in package wire, and askAgainAt is when to send the request again.
	waitedFor  string
	askAgainAt time.Time
}

func isProxyToken(authorization string) bool {
	return strings.HasPrefix(authorization, "Bearer "+wire.ProxyTokenPrefix)
}

// sendToProxy makes the round trip of an attempt that has a token of the proxy.
func (s *sendStage) sendToProxy(ctx context.Context, at *attempt) result {
	wait := waitAtProxy(ctx, at)

	res := s.sendAndJudge(ctx, sentRequest{request: withPreferences(at, wait), number: at.number})
	if res.answer == nil {
		return res
	}

	res.proxy = readProxyNote(&res, wait)
	if res.proxy.waitedFor == "" {
		return res
	}

	// The proxy's 429 shows no budget left, but that means only that none was left for this request.
	res.reply.QuotaHeaders = wire.QuotaHeaders{}

	// A 503 usually counts against the service, and enough of them open the circuit breaker. This one says
	// only that the proxy is busy. That holds up all calls and passes by itself, as a lack of budget does,
	// so it gets that level.
	if res.proxy.waitedFor == wire.CauseInFlight {
		res.level = outcome.BudgetLevel
	}
	return res
}

// waitAtProxy returns how long the request may wait there. That is at most half of the time
// before it could be cut off, which leaves the other half for the service to answer.
func waitAtProxy(ctx context.Context, at *attempt) time.Duration {
	wait := at.out.Timeout / 2
	if deadline := at.waitLimit.Deadline; !deadline.IsZero() {
		wait = min(wait, time.Until(deadline)/2)
	}
	if grace, isGraceful := roundtrip.PromisedGrace(ctx); isGraceful {
		wait = min(wait, grace/2, gracefulWait)
	}

	// The proxy may hold a request for a second even after a wait of 0, but keeps to a fraction of one.
	// Neither waits for budget.
	switch {
	case wait < time.Second:
		return max(wait.Truncate(time.Millisecond), time.Millisecond)
	case at.waitLimit.NoWait:
		return 0
	default:
		return wait.Truncate(time.Second)
	}
}

// withPreferences returns the attempt's request, with what the proxy must know added to the caller's headers.
func withPreferences(at *attempt, wait time.Duration) *roundtrip.Request {
	req := at.out
	req.Header = at.out.Header.Clone()

	addToList(&req, "Prefer", fmt.Sprint("wait=", wait.Seconds()))
	if at.hasWaitedAtProxy {
		addToList(&req, "Prefer", wire.PreferAgain)
	}
	if at.Urgent {
		req.SetHeader("Priority", "u=0")
	}
	return &req
}

// addToList adds a member to a header that is a list with commas.
func addToList(req *roundtrip.Request, name, member string) {
	members := append(req.Header.Values(name), member)
	req.SetHeader(name, strings.Join(members, ", "))
}

// readProxyNote reads a failure that the proxy has answered with. wait is what the request asked for.
func readProxyNote(res *result, wait time.Duration) proxyNote {
	answer := res.answer

	// A header that is missing reads as 0.
	repeats, _ := strconv.Atoi(answer.Header.Get(wire.HeaderRepeats))
	note := proxyNote{repeats: min(max(repeats, 0), wire.MaxRepeats)}

	cause := wire.ParseObject(answer.Details).String("cause")
	waitHasRunOut := answer.wasKeptByProxy && cause != "" && cause != wire.CauseFull
	if !waitHasRunOut {
		return note
	}

	// The proxy refuses at once if it knows that the wait is too short. The request then comes back in
	// time to be waiting there when its turn comes, but not in a tight loop.
	note.waitedFor = cause
	note.askAgainAt = res.reply.Sent.Add(time.Second)
	if inTime := answer.RetryAt().Add(-wait / 2); inTime.After(note.askAgainAt) {
		note.askAgainAt = inTime
	}
	return note
}

// isKeptByProxy reports whether an answer of the proxy says that it has not passed the request on.
func isKeptByProxy(status int, body wire.ErrorBody) bool {
	if status == http.StatusTooManyRequests {
		return wire.ParseObject(body.Details).String("cause") == wire.CauseBudget
	}
	return status == http.StatusServiceUnavailable && body.Code == wire.CodeNotSent
}
