package linkharbor

import (
	"context"
	"errors"
	"time"

	"github.com/linkharbor/linkharbor/internal/ratelimit/fleet"
)

// SharedBudget divides one workspace's limit for the minute among many clients. You need one only
// for dozens of busy processes. Package contrib/redisbudget implements it on Redis.
// Give it to [WithSharedBudget].
//
// Before each request, a client makes a claim. The budget answers with a ticket, which lets the
// client send that request, or else with a time to claim again.
type SharedBudget interface {
	// Claim answers one claim. It must decide atomically, and must not wait for budget. It may be
	// called concurrently. If it fails or takes over 250 ms, the client paces itself until Claim
	// works again. Its context ends only after 2 s, so that a connection which it is setting up
	// is ready for a later claim.
	Claim(context.Context, BudgetClaim) (BudgetGrant, error)

	// Validate returns an error if the budget is set up wrongly, and [NewClient] then returns that
	// error. It must do no I/O.
	Validate() error
}

// BudgetClaim asks a [SharedBudget] for leave to send one request. It also tells what the client has
// learnt since its last claim. You need this type only to implement a SharedBudget.
//
// Its times are on the service's clock, as the client estimates it. The service counts requests
// in whole minutes of that clock.
type BudgetClaim struct {
	// Bucket names the service's counter that the request falls under, such as "user".
	Bucket string

	// Now is the time of the claim.
	Now time.Time

	// Limit is the bucket's limit for a minute. It is 0 if the client does not know it yet.
	Limit int

	// Reserve is how many requests of Limit this one must leave unspent. See [WithReserve].
	Reserve int

	// ReportOnly says that the claim only tells what the client has learnt. It needs no ticket.
	ReportOnly bool

	// SkipQueue says that the request needs only room in the minute, and no turn. It is set for
	// an [Urgent] call, and for the first call after a rest.
	SkipQueue bool

	// Turn is the time of the booked turn that this claim takes up. It is zero if there is none.
	Turn time.Time

	// SeenAt is when the client last read X-RateLimit-Remaining from a reply. It is zero if there
	// has been no reading since the last claim.
	SeenAt time.Time

	// SeenTicket is the ticket of the request that got that reply. It is 0 if the request had no
	// ticket for the minute of SeenAt.
	SeenTicket int

	// SeenRemaining is the value that was read.
	SeenRemaining int

	// HoldUntil is when the wait ends that a 429 ordered, but at most a minute after Now. It is zero
	// if there is no such wait.
	HoldUntil time.Time
}

// BudgetGrant is the answer of a [SharedBudget] to a [BudgetClaim].
type BudgetGrant struct {
	// Ticket is the request's number among all that the budget has let go in this minute. The first
	// is 1. If it is 0, the request may not be sent yet.
	Ticket int

	// Room is the X-RateLimit-Remaining that the request's reply should show, or -1 if that is not
	// known. If the reply shows far less, the client tells the budget at once.
	Room int

	// Next is the earliest time for the client's next claim. Claims with SkipQueue and claims without
	// it each keep to the Next of their own kind.
	Next time.Time

	// Booked says that Next is a turn which is kept for this client. The claim that takes it up
	// has that time as its Turn.
	Booked bool
}

// WithSharedBudget paces this client together with all others that use the same budget. By default
// a client paces itself, by the headers of its own replies.
//
// If the budget fails, no call does: the client raises [AlertSharedBudgetDown], and paces itself
// meanwhile. It is an error if budget is nil, or if its Validate method returns one.
func WithSharedBudget(budget SharedBudget) Option {
	return Option{apply: func(s *settings) error {
		if isNil(budget) {
			return errors.New("linkharbor: WithSharedBudget needs a budget")
		}
		if err := budget.Validate(); err != nil {
			return err
		}

		// The rate limiter cannot import this package, so it has types of its own with the same fields.
		s.chain.RateLimit.Store = func(ctx context.Context, claim fleet.Claim) (fleet.Grant, error) {
			grant, err := budget.Claim(ctx, BudgetClaim(claim))
			return fleet.Grant(grant), err
		}
		return nil
	}}
}
