package call

// This file is what the retry stage makes of the answers of "linkharbor proxy".

import (
	"fmt"
	"time"

	"github.com/linkharbor/linkharbor/internal/outcome"
	"github.com/linkharbor/linkharbor/internal/ratelimit/rule"
	"github.com/linkharbor/linkharbor/internal/retry"
	"github.com/linkharbor/linkharbor/internal/waitlimit"
	"github.com/linkharbor/linkharbor/internal/wire"
)

// waitedForService reports whether the proxy has kept the request because of an outage, or its own stop.
func (n proxyNote) waitedForService() bool {
	return n.waitedFor == wire.CauseUnavailable || n.waitedFor == wire.CauseStopping
}

// waitCause names the wait before a request that the proxy has kept is sent again.
func (n proxyNote) waitCause() rule.Cause {
	switch n.waitedFor {
	case wire.CauseBudget:
		return rule.Empty
	case wire.CauseInFlight:
		return rule.InFlight
	default:
		return CauseOutage
	}
}

// takeInProxyNote counts the proxy's retries and its wait for an outage against the call's own limits.
// It also makes an outage that the proxy reports the call's failure.
func (a *attempts) takeInProxyNote(res *result) {
	if !res.verdict.IsFree {
		a.retries[retry.Transient] += res.proxy.repeats
	}

	if res.Sent {
		a.next.hasWaitedAtProxy = res.proxy.waitedFor != ""
	}
	if res.Sent && res.proxy.waitedForService() {
		a.call.waitLimit.AddOutageWait(time.Since(res.reply.Sent))
	}

	// The note may be about a health check that went ahead of the call's own request. It is an outage either way.
	if res.proxy.waitedForService() {
		res.class = outcome.Unavailable
		res.err = fmt.Errorf("%w: %w", outcome.ErrUnavailable, res.err)
	}
}

// askAgain returns the wait before a request whose time at the proxy has run out is sent again. That
// uses up no retry. It reports false if the call would not have waited here for the same thing.
func (a *attempts) askAgain(res *result) (wait time.Duration, again bool) {
	wait = max(time.Until(res.proxy.askAgainAt), 0)

	var kind waitlimit.Kind
	switch {
	case res.proxy.waitedFor == wire.CauseInFlight:
		kind = waitlimit.Brief

	case res.proxy.waitedForService():
		kind = waitlimit.Outage
		a.call.waitLimit.BeginOutageWait()

	case wait > time.Minute:
		// It is not the minute that is spent, but the day, or else the service has ordered this wait.
		kind = waitlimit.Hold

	default:
		kind = waitlimit.Budget
	}

	// A client without retries waits out no outage.
	leavesOutageToUser := kind == waitlimit.Outage && a.policy.Limits[retry.Transient] == 0
	if leavesOutageToUser || !a.call.waitLimit.Allows(kind, time.Now().Add(wait)) {
		return 0, false
	}
	return wait, true
}
