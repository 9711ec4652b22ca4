package minute

import (
	"math"
	"time"

	"github.com/linkharbor/linkharbor/internal/ratelimit/rule"
)

const (
	// longestProbeWait is the longest that a call waits for the reply to another. It is longer than nearly
	// every round trip, and a reply that takes longer may take minutes.
	longestProbeWait = time.Second

	// How many requests may be unanswered at once, going by what the probe's reply has shown.
	widthBesideOthers = 1
	widthWithNoQuota  = 4 // the reply had no quota headers, and few limits are lower than this
	widthAlone        = math.MaxInt / 2
)

// opening is the slow start of a window, or of a burst of calls after a rest. Any budget that we knew of may
// be gone, so one request, the probe, goes alone and reads the counter. If that shows other users, they may
// be starting too, with requests that no reply shows yet. Each reply then allows only one more request at a
// time.
type opening struct {
	beganAfter uint64 // a count of sends; only later requests belong to this opening
	forBurst   bool   // it opens a burst, and not just a window

	probe     uint64    // the probe's serial, or 0 until it is sent
	probeSent time.Time // when the first probe left
	width     int       // how many requests may be unanswered; 0 until the probe is answered
}

func (o *opening) probeIsDue() bool { return o.width == 0 && o.probe == 0 }

func (o *opening) opensBurst() bool { return o.forBurst && o.probeIsDue() }

// send makes a request the probe, if one is due.
func (o *opening) send(serial uint64, now time.Time) {
	if !o.probeIsDue() {
		return
	}
	o.probe = serial

	// A probe that replaces a failed one does not make the other calls wait anew.
	if o.probeSent.IsZero() {
		o.probeSent = now
	}
}

// widen takes in a reply, which allows at least width requests at a time.
func (o *opening) widen(serial uint64, width int) {
	if serial > o.beganAfter {
		o.width = max(o.width+1, width)
	}
}

// learnNothing takes in a request that ended without telling of the counter. If that
// was the probe, the next request takes its place.
func (o *opening) learnNothing(serial uint64) {
	if serial == o.probe {
		o.probe = 0
	}
}

// judge holds a request back while too many are unanswered. With plenty of budget that
// ends for all calls a second after the probe left. While the budget is scarce, a
// second with no reply lets just one more go.
func (o *opening) judge(unanswered int, scarce bool, lastSend, now time.Time) rule.Verdict {
	if unanswered < o.width {
		return rule.Verdict{}
	}

	until := o.probeSent.Add(longestProbeWait)
	if scarce {
		until = lastSend.Add(longestProbeWait)
	}

	if now.Before(until) {
		return rule.Verdict{Cause: rule.Probe, Until: until}
	}
	return rule.Verdict{}
}
