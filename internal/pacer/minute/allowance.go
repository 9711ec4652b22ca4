package minute

import (
	"math"
	"time"

	"github.com/linkharbor/linkharbor/internal/pacer/rule"
)

const (
	// Release 31e0420 keeps to this line. Beside it, a client on any other starves or is starved.
	evenSlope, evenOffset = 0.95, 0.005

	raceSlope  = 0.36 // leaves a third of the limit to programs that eager clients hide
	rateFactor = 1.1  // on the rate of steady users
	deviations = 4    // of their count, which also covers the error in that rate
	// Held for users not yet seen: a part for good, and a part that fades as we watch.
	newcomerShare, unseenShare, unseenHalfLife = 0.025, 0.11, 0.15

	crowdShare, crowdDeviations = 0.5, 4.5 // see margin
	crowdInFlight               = 1.5      // others' requests under way for each of ours, in crowds

	listenFor = 3 * time.Second // a client whose clock is a second late still shows in it
	shortJob  = 3 * time.Minute // as most jobs are
	// Less than aheadShare ahead of an even pace is noise. See races.
	aheadShare, matchFactor, shortLead, longLag = 0.025, 0.9, 0.01, 0.05

	lookAgainAfter = 5 * time.Second // the largest step of a clock that costs no 429
	brakeSpan      = 3 * time.Second // any longer, and short jobs alone miss their time
)

// share is the arithmetic of one moment: figures in, verdict out.
type share struct {
	limit, room, reserve, inFlight float64
	brake                          float64
	urgent, ahead                  float64 // our requests of those kinds in this window
	left, jobAge, sinceSend        time.Duration
	firstWindow, rolling           bool // of the job; the counter was lately reset in mid-minute
	others                         *others
}

// line is what is held back with t minutes left: slope·t + spread·√t.
type line struct{ slope, spread float64 }

// fallsTo returns the minutes left at which the line is down to room.
func (l line) fallsTo(room float64) float64 {
	root := 2 * room / (l.spread + math.Sqrt(l.spread*l.spread+4*l.slope*room))
	return root * root
}

func isAhead(limit, room float64, left time.Duration, slack float64) bool {
	return (evenSlope*left.Minutes()+evenOffset-aheadShare)*limit-slack > room
}

func (s *share) judge(now time.Time) rule.Verdict {
	if s.room-s.reserve <= s.margin() {
		return rule.Verdict{Cause: rule.Others, Until: now.Add(s.left)}
	}
	crowd, cause := s.others.crowd(), rule.Others
	held, free := s.forecast(), s.room-crowdInFlight*crowd*s.inFlight
	switch {
	case !s.others.eager && s.listens(), s.others.eager && !s.races():
		// Turns: clients that all keep to one even line get equal shares.
		held, free = line{slope: evenSlope * s.limit}, s.room-crowd*s.inFlight-evenOffset*s.limit
	case s.others.eager:
		held = line{raceSlope * s.limit, deviations * math.Sqrt(raceSlope*s.limit)}
	case held.spread == 0:
		cause = rule.Brake
	}
	wait := time.Duration(max(s.left.Minutes()-held.fallsTo(max(free, 1e-9)), 0) * float64(time.Minute)).Truncate(time.Millisecond)
	if gap := s.brakeGap() - s.sinceSend; gap > wait {
		wait, cause = gap, rule.Brake
	}
	if s.rolling { // trickle: a counter that refills early shows that only to a request
		wait = min(wait, lookAgainAfter-s.sinceSend)
	}
	if wait <= 0 {
		return rule.Verdict{}
	}
	return rule.Verdict{Cause: cause, Until: now.Add(wait)}
}

// margin: the last of the room may be gone before our request lands.
func (s *share) margin() float64 {
	crowd := s.others.crowd()
	return crowdShare*crowd*(s.inFlight+1) + crowdDeviations*math.Sqrt(crowd)
}

// forecast: steady users will go on as they have, and some may not have shown yet.
func (s *share) forecast() line {
	rate := s.others.rate(s.urgent)
	unseen := newcomerShare + unseenShare/(1+(s.others.watched+s.others.pastWatched)/unseenHalfLife)
	slope := min(min(unseen, s.brake)*s.limit+rateFactor*rate, evenSlope*s.limit)
	return line{slope, deviations * math.Sqrt(min(rate, slope))}
}

// listens: a user that takes only what is left to it shows only if we begin slowly.
func (s *share) listens() bool { return s.others.seenBefore && s.left > time.Minute-listenFor }

// races: eager clients end their jobs sooner if they all run ahead, but one that runs
// alone starves the rest. So after its first window a job only matches the others, from
// a small lead if it is short, and from well behind if it is long and has little to gain.
func (s *share) races() bool {
	lead := shortLead
	if s.jobAge > shortJob {
		lead = -longLag
	}
	return s.firstWindow || s.ahead <= matchFactor*s.others.ahead+lead*s.limit
}

// brakeGap: slowing down as Remaining shrinks lets readings catch up with the counter.
func (s *share) brakeGap() time.Duration {
	room, start := s.room-s.reserve, s.brake*s.limit
	if room >= start {
		return 0
	}
	return time.Duration(float64(min(brakeSpan, s.left)) * (1 - room/start) * (1 + s.others.crowd()) / (room + 1))
}
