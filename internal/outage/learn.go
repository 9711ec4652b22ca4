package outage

import (
	"time"

	"github.com/linkharbor/linkharbor/internal/ending"
	"github.com/linkharbor/linkharbor/internal/roundtrip"
)

// Answered takes in a reply that shows the service to be working, other than a 429. goodRead is nil,
// unless the request was a cheap GET that succeeded.
func (g *Gate) Answered(c *Call, pass Pass, goodRead *roundtrip.Request) {
	g.mu.Lock()
	defer g.mu.Unlock()

	now := time.Now()
	for _, r := range g.routes.routesOf(c, now) {
		r.servedAfter = max(r.servedAfter, pass.mark)
		if goodRead != nil {
			r.noteGoodRead(goodRead)
		}
	}
	g.noteServiceUp(c, pass, now)
}

// Throttled takes in a 429, and reports whether others on c's route have got through since c first failed.
func (g *Gate) Throttled(c *Call, pass Pass) (othersGotThrough bool) {
	g.mu.Lock()
	defer g.mu.Unlock()

	now := time.Now()
	g.noteServiceUp(c, pass, now)

	const reachedServer = true
	g.markFailure(c, reachedServer)

	return g.routes.routesOf(c, now)[narrow].blames(c)
}

// markFailure counts a failure of c. A request that never reached the server cannot be a bad one.
func (g *Gate) markFailure(c *Call, reachedServer bool) {
	g.mark++
	if reachedServer && !c.hasFailed() {
		c.FirstFailure = g.mark
	}
}

// noteServiceUp ends the streaks of c's routes, and opens those that are closed.
func (g *Gate) noteServiceUp(c *Call, pass Pass, now time.Time) {
	g.answeredAt = now

	if pass.check != nil {
		g.checkWorked(pass, now)
		return
	}

	for _, r := range g.routes.routesOf(c, now) {
		if r.phase == open {
			r.streak = streak{}
			continue
		}

		// A slow reply to a request from before the route closed says nothing about the present.
		if pass.mark >= r.closure {
			g.reopen(r)
		}
	}
}

// checkWorked decides the routes that were waiting for a check.
func (g *Gate) checkWorked(pass Pass, now time.Time) {
	pass.check.inquiries.restart(now)

	for r := range g.routes.closed {
		isItsCheck := r.check == pass.check && pass.mark >= r.closure
		if !isItsCheck || r.phase == onTrial {
			continue
		}

		if r.phase == checking && r.needsTrialToOpen() {
			r.phase = onTrial
			continue
		}

		// Where a check can open the route, it also shows that the requests were at fault.
		if r.phase == checking {
			r.servedAfter = max(r.servedAfter, pass.mark)
		}
		g.reopen(r)
	}

	g.wakeAll()
}

func (g *Gate) reopen(r *route) {
	g.routes.reopen(r)
	g.wakeAll()
}

// Finding is what the gate makes of a call's failure.
type Finding struct {
	// Fault is where the fault lies, as far as is known now.
	Fault ending.Fault

	// Holds says that the gate will space out the call's next attempt, so that it needs no backoff.
	Holds bool

	// Excused says that the failure was part of an outage, and is not to use up a retry.
	Excused bool
}

// Failed takes in a 5xx or a network failure.
func (g *Gate) Failed(c *Call, pass Pass, e Evidence) Finding {
	if g.retries == 0 {
		return Finding{Fault: ending.Service}
	}

	g.mu.Lock()
	defer g.mu.Unlock()

	now := time.Now()
	g.extendHold(e, now)

	if pass.check != nil {
		g.checkFailed(pass, e, now)
		return Finding{Fault: ending.Service, Holds: true, Excused: true}
	}

	c.failures++
	g.markFailure(c, e.MayHaveRun)

	own := g.routes.routesOf(c, now)
	for breadth := range own {
		g.countFailure(c, own, breadth, e, now)
	}

	return judge(c, own, e)
}

// extendHold holds all calls for as long as a 503 has said.
func (g *Gate) extendHold(e Evidence, now time.Time) {
	until := now.Add(e.Wait)
	if e.Wait <= 0 || !until.After(g.holdUntil) {
		return
	}

	followsOnLast := !g.holdSince.Before(g.answeredAt) && now.Sub(g.holdUntil) < Memory
	if !followsOnLast {
		g.holdSince = now
	}

	g.holdUntil = until
	g.holdErr = e.Err

	// Some of the waiting calls may not be able to wait that long.
	g.wakeAll()
}

// checkFailed makes an outage of every route that is waiting for that check.
func (g *Gate) checkFailed(pass Pass, e Evidence, now time.Time) {
	for r := range g.routes.closed {
		if _, usesChecks := r.checkDue(); r.check != pass.check || !usesChecks {
			continue
		}

		r.streak.last = e
		r.usedAt = now

		if r.phase != down {
			r.phase = down
			g.wakeAll()
		}
	}
}

// countFailure adds a failure of c to one of its routes, and closes that if there have been enough.
func (g *Gate) countFailure(c *Call, own [breadths]*route, breadth int, e Evidence, now time.Time) {
	r := own[breadth]
	r.usedAt = now
	r.noteFailedURL(&e.URL)

	isNewCall := r.streak.serial == 0 || c.countedIn[breadth] != r.streak.serial
	if isNewCall && r.phase == open && r.streak.isOver(now) {
		g.streaks++
		r.streak = streak{serial: g.streaks}
	}

	r.streak.add(c, e, isNewCall, now)
	r.streak.mayBeRoute = r.streak.mayBeRoute || !r.explains(c, e)
	c.countedIn[breadth] = r.streak.serial

	isWidespread := breadth == narrow || len(r.streak.endpoints) >= endpointsToClose
	if r.phase == open && isWidespread && r.streak.isLongEnough(c, g.retries) {
		g.close(r, g.chooseCheck(own), now)
	}
}

// close stops the calls of r until its check, which may be nil, has decided.
func (g *Gate) close(r *route, c *check, now time.Time) {
	// The shared check may still have the long gaps of an outage that is over.
	if c != nil && !g.isWaitedFor(c) {
		c.inquiries.restart(now)
	}

	r.close(c, g.mark, now)
	g.routes.closed[r] = struct{}{}
}

// isWaitedFor reports whether any closed route is to be decided by c.
func (g *Gate) isWaitedFor(c *check) bool {
	for r := range g.routes.closed {
		if r.check == c && r.phase != onTrial {
			return true
		}
	}
	return false
}

// judge returns the Finding for a failure of c that has been counted. It changes nothing.
func judge(c *Call, own [breadths]*route, e Evidence) Finding {
	finding := Finding{Fault: ending.Service, Holds: e.Wait > 0}
	closed := closedOf(own)

	if closed != nil && closed.phase == down {
		// Without a check, a bad request cannot be told from an outage. One that the service itself
		// fails must then use up its retries in a job, or it would hold that job up on every run.
		mayBeBadItem := closed.check == nil && c.InJob && e.FromService

		finding.Holds = finding.Holds || !c.Urgent
		finding.Excused = !c.Urgent && !mayBeBadItem
		return finding
	}

	if closed != nil && closed.phase == onTrial && !closed.blames(c) {
		finding.Fault = ending.Route
		finding.Excused = !c.Urgent && !e.MayHaveRun
		return finding
	}

	if own[narrow].blames(c) || own[wide].blames(c) {
		finding.Fault = ending.Request
	}
	return finding
}
