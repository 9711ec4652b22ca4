package call

import (
	"context"
	"time"

	"github.com/linkharbor/linkharbor/internal/breaker"
	"github.com/linkharbor/linkharbor/internal/ratelimit/rule"
	"github.com/linkharbor/linkharbor/internal/roundtrip"
)

// callStage is a link of the chain that sees a whole call. It does its own part of the work, and
// leaves the rest to the next stage. It knows nothing of the stages above it.
type callStage interface {
	do(context.Context, *Call) result
}

// stage is a link below the retry stage, which sees one attempt.
type stage interface {
	do(context.Context, *attempt) result
}

// attempt is one try of a request, as the retry stage describes it. It belongs to the call's
// goroutine, so it needs no lock.
type attempt struct {
	*Request

	// out is what is sent. The stages add the token, the signature and the newest state to it.
	out roundtrip.Request

	// number is the number that the request will have if it is sent. The first is 1.
	number int

	// These are what the circuit breaker, the rate limiter and the bearer need to know of the call so far.
	breakerCall breaker.Call
	pace        rule.Request
	replay      replay

	// hasWaitedAtProxy says that the call's last request has run out of time at "linkharbor proxy".
	hasWaitedAtProxy bool

	// check is nil, unless this is a GET of the client's own, such as a health check.
	check *check

	// onLeave is called when the request is about to be sent. It may be nil.
	onLeave func()
}

// replay says how far a call has got with its retries after a 401.
type replay struct {
	// isReplay says that the attempt repeats one that got a 401.
	isReplay bool

	// isLast says that another 401 would not be repeated.
	isLast bool

	// freshUntil is when the replay's token has been in use for so long that it may have been revoked
	// too. It is zero if that would make no difference.
	freshUntil time.Time
}

// at returns where the call stands if its request leaves at the given time. Only a 401 with a fresh
// token shows that a new one does not help.
func (r replay) at(now time.Time) replay {
	if !r.freshUntil.IsZero() && now.After(r.freshUntil) {
		return replay{}
	}
	return r
}

// firstAttempt describes the first attempt of req.
func firstAttempt(req *Request) attempt {
	isInJob := req.item != nil

	return attempt{
		Request: req,
		out:     req.HTTP,
		number:  1,
		pace:    rule.Request{Cost: req.Cost, Urgent: req.Urgent},
		breakerCall: breaker.Call{
			Endpoint:     req.route.Endpoint(),
			IsWrite:      !roundtrip.IsRead(req.HTTP.Method),
			IsRepeatable: req.HTTP.Repeatable,
			IsUrgent:     req.Urgent,
			IsRetry:      isInJob && req.item.HasFailed(),

			// A job may have a single worker, whose item must not run out of retries in an outage.
			CountsEachAttempt: isInJob,
		},
	}
}

// unsentFate says, for an error's text, what became of the call if this attempt does not leave.
func (at *attempt) unsentFate() string {
	if at.number > 1 {
		return "not repeated"
	}
	return "not sent"
}
