// Package outage holds a client's calls, unsent, while the service is down, and lets
// one through now and then to see whether it is back.
package outage

import (
	"context"
	"sync"
	"time"

	"github.com/linkharbor/linkharbor/internal/queue"
)

// Pass is leave to go on towards the wire. A probe's Pass blocks nobody: the next
// probe is due by the clock, and replaces one that has not left yet.
type Pass struct {
	outage uint64 // the streak that it was given or checked in, if that was closed
	probe  int    // its number in that outage; 0 for a trial, or if it is none
	since  time.Time
	// Yield asks a retry not to go before other calls. Only they can tell its bad luck from an outage.
	Yield  bool
	before time.Time // when the probe before it went
}

// InOutage reports whether the gate was closed for others.
func (p Pass) InOutage() bool { return p.outage != 0 }

// Unavailable is the gate's no.
type Unavailable struct {
	Until time.Time // when to come back
	Last  error     // the latest failure
}

func (*Unavailable) Error() string { return "the service is unavailable" }

type waiting struct {
	call  *Call
	limit time.Time // it can wait for nothing later
	done  chan struct{}
	pass  Pass
	err   error
}

// Gate is safe for concurrent use, and has no timer unless calls wait.
type Gate struct {
	enough  int // failures in a row; 0 turns the gate off
	maxHold time.Duration

	mu       sync.Mutex
	streak   streak
	waiters  queue.Queue[waiting]
	timer    *time.Timer
	arrivals uint64
}

// New returns a gate for calls that have that many retries, and closes before they
// run out. With none, the user handles failures and it never closes.
func New(retries int, maxHold time.Duration) *Gate {
	g := &Gate{maxHold: maxHold}
	if retries > 0 {
		g.enough = min(retries, failuresToClose-1) + 1
	}
	g.streak.reset()
	return g
}

// Enter waits until the gate opens or c is to probe. It fails with *Unavailable or the
// context's error. If it must wait, it first calls announce, holding nothing.
func (g *Gate) Enter(ctx context.Context, c *Call, announce func(planned time.Duration)) (Pass, error) {
	g.mu.Lock()
	if s := &g.streak; !s.closed {
		defer g.mu.Unlock()
		return Pass{Yield: s.failures > 1 && c.countedIn == s.serial}, nil
	}
	start := time.Now()
	defer func() { c.held += time.Since(start) }()
	limit := start.Add(g.maxHold - c.held)
	w := g.enqueue(ctx, c, limit)
	if w.Queued() {
		w.Leave()
		planned := time.Until(g.streak.due(c.Repeatable))
		g.dispatch()
		g.mu.Unlock()
		announce(max(planned, 0))
		g.mu.Lock()
		w = g.enqueue(ctx, c, limit)
	}
	g.mu.Unlock()

	patience := time.NewTimer(time.Until(limit))
	defer patience.Stop()
	select {
	case <-w.Value.done:
	case <-patience.C:
	case <-ctx.Done():
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if w.Queued() {
		answer(w, Pass{}, ctx.Err())
		if w.Value.err == nil {
			w.Value.err = g.unavailable()
		}
		g.dispatch()
	}
	return w.Value.pass, w.Value.err
}

// enqueue returns a waiter that is queued, or has its answer.
func (g *Gate) enqueue(ctx context.Context, c *Call, limit time.Time) *queue.Waiter[waiting] {
	now, s := time.Now(), &g.streak
	if deadline, ok := ctx.Deadline(); ok && !deadline.After(limit) {
		limit = deadline.Add(-1)
	}
	w := &queue.Waiter[waiting]{Value: waiting{call: c, limit: limit, done: make(chan struct{})}, Lane: queue.Plain, Arrival: g.arrivals}
	g.arrivals++
	if c.Urgent {
		w.Lane = queue.Urgent
	} else if c.Repeatable {
		w.Lane = queue.Retry
	}
	g.waiters.Push(w)
	switch {
	case !s.closed:
		answer(w, Pass{}, nil)
	case c.held > 0 && c.held >= g.maxHold, s.holdUntil.After(limit) && s.holdUntil.After(now):
		answer(w, Pass{}, g.unavailable())
	case !c.Urgent && s.takeTrial(c.Route, now):
		answer(w, Pass{outage: s.serial, since: now}, nil)
	}
	if g.dispatch(); w.Queued() && c.NoWait {
		answer(w, Pass{}, g.unavailable())
		g.dispatch()
	}
	return w
}

func answer(w *queue.Waiter[waiting], pass Pass, err error) {
	w.Leave()
	w.Value.pass, w.Value.err = pass, err
	close(w.Value.done)
}

// dispatch lets go the waiters whose time has come, and sets the one timer for the next.
func (g *Gate) dispatch() {
	if g.timer != nil {
		g.timer.Stop()
		g.timer = nil
	}
	now, s := time.Now(), &g.streak
	for w := g.waiters.Head(); w != nil; w = g.waiters.Head() {
		c, due := w.Value.call, s.holdUntil
		if !c.Urgent {
			due = s.due(c.Repeatable)
		}
		switch {
		case !s.closed:
			answer(w, Pass{}, nil)
		case now.Before(due):
			g.timer = time.AfterFunc(due.Sub(now), g.wake)
			return
		case c.Urgent:
			answer(w, Pass{outage: s.serial, since: now}, nil)
		default:
			s.probes++
			answer(w, Pass{outage: s.serial, probe: s.probes, since: now, before: s.lastProbe}, nil)
			s.lastProbe = now
		}
	}
}

func (g *Gate) wake() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.dispatch()
}

// Check reports, without waiting, whether pass is still good, and returns the one to send with.
func (g *Gate) Check(c *Call, pass Pass) (Pass, bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	s := &g.streak
	switch {
	case !s.closed:
		return Pass{}, true
	case time.Now().Before(s.holdUntil):
		return pass, false
	case c.Urgent:
		return Pass{outage: s.serial}, true
	}
	return pass, pass.outage == s.serial && (pass.probe == 0 || pass.probe == s.probes)
}

// Unused takes back a Pass that taught nothing, so that the next probe can go at once.
func (g *Gate) Unused(pass Pass) {
	if pass.probe == 0 {
		return
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if s := &g.streak; pass.outage == s.serial && pass.probe == s.probes {
		s.probes, s.lastProbe = s.probes-1, pass.before
		g.dispatch()
	}
}

// Answered takes in a reply that is no 5xx. It ends an outage only if its request
// left during that outage.
func (g *Gate) Answered(pass Pass) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if s := &g.streak; !s.closed && s.calls > 0 || s.closed && pass.outage == s.serial && !time.Now().Before(s.holdUntil) {
		s.reset()
		g.dispatch()
	}
}

// Failed takes in a failure, and reports whether the gate will space c's next attempt.
func (g *Gate) Failed(c *Call, pass Pass, f Evidence) (held bool) {
	if g.enough == 0 {
		return false
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	now, s := time.Now(), &g.streak
	if !pass.since.IsZero() {
		c.held += now.Sub(pass.since) // or probes that hang would keep it for ever
	}
	if s.fail(c, f, g.enough, now); f.Wait > 0 {
		for w := range g.waiters.All() {
			if s.holdUntil.After(w.Value.limit) {
				answer(w, Pass{}, g.unavailable())
			}
		}
	}
	g.dispatch()
	return s.closed && !c.Urgent
}

// Down returns nil while the gate is open.
func (g *Gate) Down() *Unavailable {
	g.mu.Lock()
	defer g.mu.Unlock()
	if !g.streak.closed {
		return nil
	}
	return g.unavailable()
}

func (g *Gate) unavailable() *Unavailable {
	until := g.streak.due(true)
	if soonest := time.Now().Add(firstGap); until.Before(soonest) {
		until = soonest
	}
	return &Unavailable{Until: until, Last: g.streak.last.Err}
}
