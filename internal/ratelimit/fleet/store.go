// Package fleet is a client's side of a rate limit that many clients share through one store, such as Redis.
//
// Before each request the client sends the store a Claim. The Grant that comes back holds
// a ticket, which lets the request go, or else a time to ask again. Each claim also
// passes on the client's latest reading of the counter. While the store fails, the
// client paces itself, and tries the store again every few seconds.
package fleet

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/linkharbor/linkharbor/internal/timebox"
)

const (
	// storeTimeout is how long the client waits for the answer to a claim.
	storeTimeout = 250 * time.Millisecond

	// claimLife is how long the store may work on a claim, even if nobody waits for it any more.
	// A new connection takes several round trips to set up. If it were cut off at storeTimeout,
	// a store that answers in time once it is connected would never get that far.
	claimLife = 2 * time.Second

	storeRetryAfter = 2 * time.Second

	// A store books turns only in this minute and the next, so a longer wait than this cannot be right.
	storeHorizon = 2*time.Minute + 5*time.Second
)

// Claim mirrors the root package's BudgetClaim, where it is documented.
type Claim struct {
	Bucket         string
	Now            time.Time
	Limit, Reserve int
	ReportOnly     bool
	SkipQueue      bool
	Turn           time.Time
	SeenAt         time.Time
	SeenTicket     int
	SeenRemaining  int
	HoldUntil      time.Time
}

// Grant mirrors the root package's BudgetGrant, where it is documented.
type Grant struct {
	Ticket, Room int
	Next         time.Time
	Booked       bool
}

// Store answers claims.
type Store func(context.Context, Claim) (Grant, error)

// Trip makes one round trip to the store. A slow or absurd answer counts as a failure.
func (store Store) Trip(c Claim) (Grant, error) {
	claim := func(context.Context) (Grant, error) {
		ctx, cancel := context.WithTimeout(context.Background(), claimLife)
		defer cancel()

		return store(ctx, c)
	}

	grant, err := timebox.Run(context.Background(), storeTimeout, claim)
	if err != nil {
		return Grant{}, err
	}

	wait := grant.Next.Sub(c.Now)
	if wait > storeHorizon {
		return Grant{}, fmt.Errorf("the store asks for a wait of %v", wait)
	}
	return grant, nil
}

// Link is the state of the connection to the store.
type Link struct {
	Err     error     // why the last trip failed; nil if it worked
	RetryAt time.Time // when a failed store is due another try

	untold error // a failure that TakeError has not returned yet
}

// Note records how a round trip to the store ended.
func (l *Link) Note(err error, now time.Time) {
	l.Err = err
	l.RetryAt = now.Add(storeRetryAfter)
	if err != nil {
		l.untold = err
	}
}

// TakeRetry reports whether a failed store is due another try. If so, the caller must
// make it, and the next is due a while later.
func (l *Link) TakeRetry(now time.Time) bool {
	if l.Err == nil || now.Before(l.RetryAt) {
		return false
	}

	l.RetryAt = now.Add(storeRetryAfter)
	return true
}

// TakeError returns why the store is not in use. A failure that ended before anyone asked is
// returned once too, so that no failure goes without an alert.
func (l *Link) TakeError() error {
	err := cmp.Or(l.Err, l.untold)
	l.untold = nil
	return err
}
