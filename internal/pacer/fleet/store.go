// Package fleet is a client's side of a budget that many share through a store.
package fleet

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/linkharbor/linkharbor/internal/timebox"
)

const (
	storeTimeout    = 250 * time.Millisecond
	storeRetryAfter = 2 * time.Second
	// A store books turns in this window and the next; anything later is garbage.
	storeHorizon = 2*time.Minute + 5*time.Second
)

// Claim and Grant mirror the root package's BudgetClaim and BudgetGrant, where
// they are documented.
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

// Grant answers a Claim.
type Grant struct {
	Ticket, Room int
	Next         time.Time
	Booked       bool
}

// Store answers claims.
type Store func(context.Context, Claim) (Grant, error)

// Trip makes one round trip, and takes a slow or absurd answer for a failure.
func (store Store) Trip(c Claim) (Grant, error) {
	g, err := timebox.Run(context.Background(), storeTimeout, func(ctx context.Context) (Grant, error) { return store(ctx, c) })
	if wait := g.Next.Sub(c.Now); err == nil && wait > storeHorizon {
		err = fmt.Errorf("the store asks for a wait of %v", wait)
	}
	return g, err
}

// Health is how the last trip went.
type Health struct {
	Err     error
	RetryAt time.Time
	untold  error
}

// Note records the end of a trip.
func (h *Health) Note(err error, now time.Time) {
	*h = Health{err, now.Add(storeRetryAfter), cmp.Or(err, h.untold)}
}

// TakeRetry reports whether a failed store is due another try, which the caller then makes.
func (h *Health) TakeRetry(now time.Time) bool {
	due := h.Err != nil && !now.Before(h.RetryAt)
	if due {
		h.RetryAt = now.Add(storeRetryAfter)
	}
	return due
}

// Tell returns Err, or else once a failure that ended before anyone asked.
func (h *Health) Tell() (err error) {
	err, h.untold = cmp.Or(h.Err, h.untold), nil
	return err
}
