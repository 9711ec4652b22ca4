package linkharbor

import (
	"context"
	"errors"
	"time"

	"github.com/linkharbor/linkharbor/internal/pacer/fleet"
)

// SharedBudget admits the requests of many clients to one workspace's budget.
// Package contrib/redisbudget implements it.
type SharedBudget interface {
	// Claim decides atomically, and does not wait for budget. If it fails or takes
	// over 250 ms, the client paces itself until it works again.
	Claim(context.Context, BudgetClaim) (BudgetGrant, error)
	// Validate reports a mistake in the budget's set-up to NewClient. It does no I/O.
	Validate() error
}

// BudgetClaim asks to send one request, and tells what the client has learnt since
// its last claim. Times are on the service's clock, whose whole minutes are the
// windows. Only a [SharedBudget] needs this type.
type BudgetClaim struct {
	Bucket string
	Now    time.Time
	// Limit is 0 if unknown. Reserve is how much of it this request must leave.
	Limit, Reserve int
	ReportOnly     bool      // nothing is to be sent
	SkipQueue      bool      // the request needs only room
	Turn           time.Time // the booked turn that this claim keeps, if any

	SeenAt        time.Time // when the last reading came; zero if there is none
	SeenTicket    int       // the ticket of its request; 0 if it had none in that window
	SeenRemaining int
	HoldUntil     time.Time // the end of a 429's wait, if any
}

// BudgetGrant answers a [BudgetClaim].
type BudgetGrant struct {
	// Ticket numbers the window's requests from 1. With 0, nothing may be sent now.
	// Room is the Remaining that the reply should show, or -1 if unknown.
	Ticket, Room int
	Next         time.Time // no claim that queues is wanted before this
	Booked       bool      // Next is a turn kept for this client
}

// WithSharedBudget paces this client together with all others that use the same
// budget. An outage raises [AlertSharedBudgetDown] and fails no call.
func WithSharedBudget(budget SharedBudget) Option {
	return Option{func(s *settings) error {
		if isNil(budget) {
			return errors.New("linkharbor: WithSharedBudget needs a budget")
		}
		s.pacer.Store = func(ctx context.Context, claim fleet.Claim) (fleet.Grant, error) {
			grant, err := budget.Claim(ctx, BudgetClaim(claim))
			return fleet.Grant(grant), err
		}
		return budget.Validate()
	}}
}
