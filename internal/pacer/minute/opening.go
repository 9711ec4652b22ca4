package minute

import (
	"time"

	"github.com/linkharbor/linkharbor/internal/pacer/rule"
)

const (
	probePatience = time.Second // longer than nearly every round trip
	blindWidth    = 4           // requests in flight with no figures: few limits are lower
)

// probe: each job and window begins with one request, as any room we knew may be gone.
// Each reply then allows one more in flight.
type probe struct {
	beganAfter, serial uint64 // serial is 0 until it is sent
	forJob             bool
	sent               time.Time
	width              int // 0 until it is answered
}

func (p *probe) isDue() bool { return p.width == 0 && p.serial == 0 }

func (p *probe) opensJob() bool { return p.forJob && p.isDue() }

// finish passes the probe's part on to the next request if this one allows no width.
func (p *probe) finish(serial uint64, width int) {
	if width > 0 && serial > p.beganAfter {
		p.width = max(p.width+1, width)
	} else if serial == p.serial {
		p.serial = 0
	}
}

func (p *probe) judge(inFlight int, now time.Time) rule.Verdict {
	if until := p.sent.Add(probePatience); p.width == 0 && now.Before(until) {
		return rule.Verdict{Cause: rule.Probe, Until: until}
	}
	if p.width > 0 && inFlight >= p.width || p.width == 0 && inFlight > blindWidth {
		return rule.Verdict{Cause: rule.Probe}
	}
	return rule.Verdict{}
}
