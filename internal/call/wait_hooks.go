package call

import (
	"context"
	"time"

	"github.com/linkharbor/linkharbor/internal/ratelimit/rule"
	"github.com/linkharbor/linkharbor/internal/waitlimit"
)

// reportedWait is a wait that the hooks have seen begin, and have yet to see end. The zero value is no wait,
// and its methods do nothing.
//
// Ending a wait takes two steps, stop and report, because a call that comes out of a wait may hold the rate
// limiter's permit. No hook may run until the call has given that back.
type reportedWait struct {
	hooks hookList // nil once the end has been reported
	wait  WaitEvent

	// tracked is how Health knows of the wait. It is nil for a wait in the rate limiter, which counts its
	// own.
	tracked *trackedWait
}

// waitReporter tells both the hooks and Health of a wait.
type waitReporter struct {
	hooks    hookList
	activity *activity
}

// begin is like hookList.begin, and also has Health count the wait until it is stopped.
func (r waitReporter) begin(ctx context.Context, cause rule.Cause, planned time.Duration) reportedWait {
	// The hooks come first, so that one which panics leaves no wait behind.
	w := r.hooks.begin(ctx, cause, planned)
	w.tracked = r.activity.BeginWait(cause)
	return w
}

// begin runs the WaitStart hooks, and returns the value with which to report the end of the wait.
func (hooks hookList) begin(ctx context.Context, cause rule.Cause, planned time.Duration) reportedWait {
	wait := WaitEvent{Cause: cause, Start: time.Now(), Planned: planned}

	for _, h := range hooks {
		if h.WaitStart != nil {
			h.WaitStart(ctx, wait)
		}
	}
	return reportedWait{hooks: hooks, wait: wait}
}

// stop records how long the wait lasted and whether the call's time is over. It runs no hook.
func (w *reportedWait) stop(ctx context.Context, waitLimit *waitlimit.Policy) {
	w.tracked.End()
	w.tracked = nil

	if w.hooks == nil {
		return
	}

	w.wait.Waited = time.Since(w.wait.Start)
	w.wait.Err = waitLimit.Err(ctx)
}

// report runs the WaitEnd hooks with what stop recorded. It empties w, so that a second report does nothing.
func (w *reportedWait) report(ctx context.Context) {
	hooks := w.hooks
	w.hooks = nil

	for _, h := range hooks {
		if h.WaitEnd != nil {
			h.WaitEnd(ctx, w.wait)
		}
	}
}

// end stops the wait and reports it at once. It is for a call that holds no permit.
func (w *reportedWait) end(ctx context.Context, waitLimit *waitlimit.Policy) {
	w.stop(ctx, waitLimit)
	w.report(ctx)
}
