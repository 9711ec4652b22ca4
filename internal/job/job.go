// Package job is the seam between a bulk job and the calls that its items make.
//
// A job runs a function of the user's, and sees only the error that it returns. That is too little
// to wait out an outage without starting the function again, or to know which of its writes have
// landed. So package bulk puts an [Item] into the function's context, and every call that is made
// with that context, on any client, finds it there.
package job

import (
	"context"
	"time"

	"github.com/linkharbor/linkharbor/internal/waitlimit"
)

// SetupWait is how long a job waits for a client's key or settings to work again, since a secret store can be
// down for a moment.
const SetupWait = 2 * time.Minute

// PauseUntil returns how long a job waits after an error that says to come back at retryAt, which may
// be zero.
func PauseUntil(retryAt time.Time) time.Duration {
	const (
		blindPause = 5 * time.Second

		// shortestPause keeps a time that has already passed from making a tight loop.
		shortestPause = 100 * time.Millisecond
	)

	if retryAt.IsZero() {
		return blindPause
	}
	return max(time.Until(retryAt), shortestPause)
}

// Item is what a call can ask and tell the job that it runs in. Its methods are safe for concurrent
// use, since an item's function may make several calls at once.
type Item interface {
	waitlimit.Job

	// GotThrough says that a call which had asked for the WaitLimit has been answered after all.
	GotThrough()

	// NoteFailure says that a request of the item has got a 5xx or no reply.
	NoteFailure()

	// HasFailed reports whether that has happened before, in this run or in an earlier one.
	HasFailed() bool

	// Deadlines is shared by all of the item's calls.
	Deadlines() *Deadlines

	// BeforeWrite is called before the first attempt of each write. If it returns an error, the
	// call fails with that error and sends nothing.
	BeforeWrite(Write) error

	// AfterWrite is called when a write that BeforeWrite allowed has ended.
	AfterWrite(Write, Effect)
}

// Write describes a call that changes something on the server.
type Write struct {
	// Idempotent says that making the call a second time does no harm. It is false for a POST or
	// PATCH that is not marked as such, and for an ingest event without an id of its own.
	Idempotent bool

	// Timeout is the time limit of one attempt. A request that got no answer may still land that
	// long after the call has ended.
	Timeout time.Duration
}

// Effect says what a write has done on the server.
type Effect int

const (
	// MayHaveLanded is a write whose outcome is unknown.
	MayHaveLanded Effect = iota

	// Landed is a write that succeeded, even if its reply could not be decoded.
	Landed

	// NotLanded is a write that was never sent, or that the server refused.
	NotLanded
)

type itemKey struct{}

// WithItem returns a context whose calls belong to item.
func WithItem(ctx context.Context, item Item) context.Context {
	return context.WithValue(ctx, itemKey{}, item)
}

// ItemOf returns the item that a call with this context belongs to, or nil outside a job.
func ItemOf(ctx context.Context) Item {
	item, _ := ctx.Value(itemKey{}).(Item)
	return item
}

type lookupKey struct{}

// WithLookup returns a context for finding out whether a write has landed. Its calls reuse no reply,
// since an old one could hide the write.
func WithLookup(ctx context.Context) context.Context {
	return context.WithValue(ctx, lookupKey{}, true)
}

// IsLookup reports whether ctx comes from WithLookup.
func IsLookup(ctx context.Context) bool {
	return ctx.Value(lookupKey{}) != nil
}
