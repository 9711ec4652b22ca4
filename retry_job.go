package linkharbor

import (
	"context"
	"time"

	"github.com/linkharbor/linkharbor/internal/ending"
	"github.com/linkharbor/linkharbor/internal/job"
)

const (
	// blindWait is how long a call in a job waits for budget if nothing says when there will be some.
	blindWait = 5 * time.Second

	// shortestJobWait keeps a time that has already passed from making a tight loop.
	shortestJobWait = 100 * time.Millisecond

	// firstSetupWait is the first wait for a fault in the client's set-up to go away. Each later one
	// doubles the time that has been waited.
	firstSetupWait = time.Second
)

// jobPatience lets a call of a bulk job wait in place where a call by itself would give up. If the
// call ended, the job would have to start its item again, and repeat the writes that it had made.
type jobPatience struct {
	// heldSince is when the call was first held up for longer than it would wait by itself.
	heldSince time.Time

	// setupFailedAt is when the client's set-up was first found at fault.
	setupFailedAt time.Time
}

// decide says whether req, whose attempt began at the given time and ended with res, makes another,
// and how long it waits first.
func (p *jobPatience) decide(ctx context.Context, req *request, res *result, began time.Time) (time.Duration, bool) {
	now := time.Now()

	comeBack, isWorthWaiting := p.comeBackAt(req, res, now)
	deadline, hasDeadline := ctx.Deadline()
	passesDeadline := hasDeadline && !comeBack.Before(deadline)
	if !isWorthWaiting || passesDeadline {
		return 0, false
	}

	if p.heldSince.IsZero() {
		p.heldSince = began
	}
	limit := req.item.WaitLimit(p.heldSince)
	if comeBack.After(limit) {
		return 0, false
	}

	// In an outage the call waits at the gate, where it takes its turns to check.
	if res.reason == ending.Unavailable {
		req.atGate.WaitUntil = limit
		return 0, true
	}
	return comeBack.Sub(now), true
}

// comeBackAt returns when another attempt might work. It reports false if waiting would not help,
// or if the call has asked not to wait.
func (p *jobPatience) comeBackAt(req *request, res *result, now time.Time) (time.Time, bool) {
	// NoWait is about budget and outages, so it does not bear on this wait.
	if res.reason == ending.Misconfigured {
		return p.nextSetupTry(now)
	}

	waitingHelps := res.reason == ending.Unavailable || res.fault == ending.Budget
	if !waitingHelps || req.pace.NoWait {
		return time.Time{}, false
	}

	if res.retryAt.IsZero() {
		return now.Add(blindWait), true
	}
	return now.Add(max(res.retryAt.Sub(now), shortestJobWait)), true
}

// nextSetupTry returns when to try a faulty set-up again. The waits have no random part, so that
// the calls of a job come back together and share one token exchange.
func (p *jobPatience) nextSetupTry(now time.Time) (time.Time, bool) {
	if p.setupFailedAt.IsZero() {
		p.setupFailedAt = now
	}

	waited := now.Sub(p.setupFailedAt)
	if waited >= job.SetupPatience {
		return time.Time{}, false
	}

	wait := min(max(waited, firstSetupWait), job.SetupPatience-waited)
	return now.Add(wait), true
}

// finish tells the job if a call that it let wait has got through after all. last is its last attempt.
func (p *jobPatience) finish(req *request, last *result) {
	failedByOwnFault := last.apiErr != nil && last.fault == ending.Request
	gotThrough := last.err == nil || failedByOwnFault
	if gotThrough && !p.heldSince.IsZero() {
		req.item.GotThrough()
	}
}
