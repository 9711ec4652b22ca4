package pacer

import "time"

const (
	idleBeforeJob = time.Second
	probePatience = time.Second
)

// ramp makes each job and each window begin with one request, the probe.
type ramp struct {
	beganAfter uint64 // a count of sends
	forJob     bool
	probe      uint64 // its serial; 0 until it is sent
	probeSent  time.Time
	answered   bool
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

func (r *ramp) judge(now time.Time) verdict {
	if until := r.probeSent.Add(probePatience); !r.answered && r.probe != 0 && now.Before(until) {
		return verdict{cause: Probe, until: until}
	}
	return verdict{}
}
