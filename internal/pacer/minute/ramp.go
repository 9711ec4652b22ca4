package minute

import (
	"time"

	"github.com/linkharbor/linkharbor/internal/pacer/rule"
)

const (
	idleBeforeJob = time.Second
	probePatience = time.Second
	// About this many clients can start at once without overrunning the room.
	rampClients = 64
)

// ramp makes each job and each window begin with one request, the probe.
type ramp struct {
	beganAfter uint64 // a count of sends
	forJob     bool
	probe      uint64 // its serial; 0 until it is sent
	probeSent  time.Time
	answered   bool
	// width caps the requests in flight, and grows by one with each reading. It is 0,
	// for no cap, unless the probe found others in the window: they may be
	// starting too, and their requests are not yet in any reading.
	width int
}

func (r *ramp) needsProbe() bool { return !r.answered && r.probe == 0 }

func (r *ramp) opensJob() bool { return r.forJob && r.needsProbe() }

func (r *ramp) send(now time.Time, serial uint64) {
	if r.needsProbe() {
		r.probe, r.probeSent = serial, now
	}
}

// finish passes the probe's part on to the next request if this one taught nothing.
func (r *ramp) finish(serial uint64, taught bool) {
	if taught && serial > r.beganAfter {
		r.answered = true
	} else if serial == r.probe {
		r.probe = 0
	}
}

func (r *ramp) widen(company bool, remaining int) {
	if r.width > 0 {
		r.width++
	} else if company && !r.answered {
		r.width = 2 + remaining/rampClients
	}
}

func (r *ramp) judge(now time.Time, inFlight int) rule.Verdict {
	if r.width > 0 && inFlight >= r.width {
		return rule.Verdict{Cause: rule.Probe}
	}
	if until := r.probeSent.Add(probePatience); !r.answered && r.probe != 0 && now.Before(until) {
		return rule.Verdict{Cause: rule.Probe, Until: until}
	}
	return rule.Verdict{}
}
