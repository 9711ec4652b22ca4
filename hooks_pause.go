package linkharbor

import (
	"context"
	"time"

	"github.com/linkharbor/linkharbor/internal/activity"
	"github.com/linkharbor/linkharbor/internal/patience"
)

// hookList holds all the Hooks of a client, in the order in which they were given.
type hookList []Hooks

// pause is a wait that the hooks have seen begin, and have yet to see end. The zero pause is no
// wait, and its methods do nothing.
//
// Ending a pause takes two steps, stop and report, because a call that comes out of a wait may hold
// a permit. No hook may run until the call has given that back.
type pause struct {
	hooks hookList // nil once the end has been reported
	wait  Wait

	// tracked is how Health knows of the wait. It is nil for a wait in the pacer, which counts its own.
	tracked *activity.Wait
}

// waitReporter tells both the hooks and Health of a wait.
type waitReporter struct {
	hooks    hookList
	activity *activity.Tracker
}

// begin is like that of hookList, and also has Health count the wait until it is stopped.
func (r waitReporter) begin(ctx context.Context, cause WaitCause, planned time.Duration) pause {
	// The hooks come first, so that one which panics leaves no wait behind.
	p := r.hooks.begin(ctx, cause, planned)
	p.tracked = r.activity.BeginWait(string(cause))
	return p
}

// begin runs the WaitStart hooks, and returns the pause with which to report the end of the wait.
func (hooks hookList) begin(ctx context.Context, cause WaitCause, planned time.Duration) pause {
	wait := Wait{Cause: cause, Start: time.Now(), Planned: planned}

	for _, h := range hooks {
		if h.WaitStart != nil {
			h.WaitStart(ctx, wait)
		}
	}
	return pause{hooks: hooks, wait: wait}
}

// stop records how long the wait lasted and whether the call's time is over. It runs no hook.
func (p *pause) stop(ctx context.Context, limits *patience.Patience) {
	p.tracked.End()
	p.tracked = nil

	if p.hooks == nil {
		return
	}

	p.wait.Waited = time.Since(p.wait.Start)
	p.wait.Err = limits.Err(ctx)
}

// report runs the WaitEnd hooks with what stop recorded. It empties p, so that a second report
// does nothing.
func (p *pause) report(ctx context.Context) {
	hooks := p.hooks
	p.hooks = nil

	for _, h := range hooks {
		if h.WaitEnd != nil {
			h.WaitEnd(ctx, p.wait)
		}
	}
}

// end stops the pause and reports it at once. It is for a call that holds no permit.
func (p *pause) end(ctx context.Context, limits *patience.Patience) {
	p.stop(ctx, limits)
	p.report(ctx)
}
