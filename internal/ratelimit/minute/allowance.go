package minute

import (
	"math"
	"time"

	"github.com/linkharbor/linkharbor/internal/ratelimit/rule"
)

// The even line is the room, or budget, that is left if the limit is spent at an even pace through the
// minute. These give it as shares of the limit. It must stay the same in every release: of two clients in one
// workspace, the one with the lower line would starve the other.
const (
	evenSlope  = 0.95
	evenOffset = 0.005
)

// The forecast is the room that is held back for other programs that call at a steady rate.
const (
	rateFactor = 1.1 // times the rate of steady users
	deviations = 4   // standard deviations of their count, which also covers the error in that rate

	// Shares of the limit for programs that have not been seen yet. The first is always held back. The second
	// has fallen to half after unseenHalfLife minutes of watching.
	newcomerShare  = 0.03
	unseenShare    = 0.11
	unseenHalfLife = 0.15
)

// When to keep to the even line, and when to race ahead of it.
const (
	// Others are taken to keep pace with us until we have spent keepPaceRatio times as much as they have,
	// plus keepPaceShare of the limit. That share gives a client whose clock is a second late the time to be
	// seen.
	keepPaceRatio = 1.3
	keepPaceShare = 0.065

	// While jobs race each other, raceSlope leaves about a third of the limit to steady programs. Their
	// requests cannot be told apart from those of the jobs, so they cannot be forecast.
	raceSlope = 0.36

	// The workspace is ahead once it is aheadShare of the limit below the even line. Less is noise.
	aheadShare = 0.025

	// While the workspace is ahead, we may spend followFactor times what others have spent in that time. A
	// burst of calls that is no older than shortBurst may add shortLead of the limit to that. An older one
	// takes off longLag.
	followFactor = 0.9
	shortLead    = 0.01
	longLag      = 0.05
	shortBurst   = 3 * time.Minute // most jobs end within this
)

// These size the margin for what others may spend before our request arrives. They are multiples of the
// crowd, which is what others spend between two of our replies, or of its standard deviation.
const (
	marginPerRequest = 0.5
	marginDeviations = 4.5
	lostPerRequest   = 1.5 // for each of our unanswered requests
)

// brakeSpan scales the brake's gaps, and so sets the gap before the last request of a minute. If it were
// longer, it would hold up a short job that is alone in its workspace.
const brakeSpan = 3 * time.Second

// allowance decides how much of the room, which is what is left of this minute's limit, is ours to spend at
// one moment. It is plain arithmetic, and changes nothing. Amounts are requests.
type allowance struct {
	limit   float64
	room    float64
	reserve float64
	brake   float64 // a share of the limit

	// Our own requests: those unanswered, and those of this window by kind.
	unanswered     float64
	sent           float64
	urgent         float64
	sentWhileAhead float64

	left      time.Duration // of the window
	sinceSend time.Duration
	burstAge  time.Duration
	newBurst  bool // the current burst of calls began in this window
	light     bool // the caller is idle most of the time, so it need not give way to others

	others *others
}

// line is an amount that is held back. With t minutes left it is slope·t + spread·√t, so
// it falls to nothing as the window ends.
type line struct{ slope, spread float64 }

// fallsTo returns how many minutes are left when the line is down to room.
func (l line) fallsTo(room float64) float64 {
	if room <= 0 {
		return 0
	}

	// The quadratic formula in √t, in the form that also works for a slope of 0.
	root := 2 * room / (l.spread + math.Sqrt(l.spread*l.spread+4*l.slope*room))
	return root * root
}

// isAhead reports whether the workspace has spent clearly more than an even pace would have.
func isAhead(limit, room float64, left time.Duration) bool {
	return room < (evenSlope*left.Minutes()+evenOffset-aheadShare)*limit
}

func (a *allowance) judge(now time.Time) rule.Verdict {
	cause, wait := a.wait()
	if wait <= 0 {
		return rule.Verdict{}
	}
	return rule.Verdict{Cause: cause, Until: now.Add(wait)}
}

func (a *allowance) wait() (rule.Cause, time.Duration) {
	inMargin := a.room-a.reserve <= a.margin()
	switch {
	case a.light && inMargin:
		// After freshFor of idle time, a new call would go as a probe, whatever the margin. So a light caller
		// waits no longer than that.
		return rule.Others, freshFor - a.sinceSend
	case a.light:
		return rule.None, 0
	case inMargin:
		return rule.Others, a.left
	}

	cause, forLine := a.waitForLine()
	forBrake := a.brakeGap() - a.sinceSend
	if forBrake > forLine {
		return rule.Brake, forBrake
	}
	return cause, forLine
}

// margin is the last of the room, which others may take before our request lands.
func (a *allowance) margin() float64 {
	crowd := a.others.crowd()
	return marginPerRequest*crowd*(a.unanswered+1) + marginDeviations*math.Sqrt(crowd)
}

// waitForLine picks the line to keep to, and returns how long it takes to fall to our room.
func (a *allowance) waitForLine() (rule.Cause, time.Duration) {
	crowd := a.others.crowd()
	even := line{slope: evenSlope * a.limit}
	evenFalls := even.fallsTo(a.room - crowd*a.unanswered - evenOffset*a.limit)
	if a.keepsEvenPace() {
		return rule.Others, a.timeUntil(evenFalls)
	}

	// Others have requests on their way too, which no reading shows yet.
	room := a.room - lostPerRequest*crowd*a.unanswered
	if a.others.eager {
		race := line{slope: raceSlope * a.limit, spread: deviations * math.Sqrt(raceSlope*a.limit)}
		return rule.Others, a.timeUntil(race.fallsTo(room))
	}

	// With no other program in sight, the wait is reported as the brake.
	cause := rule.Others
	rate := a.others.rate(a.urgent)
	if rate == 0 {
		cause = rule.Brake
	}

	// However much others want, we do not fall behind an even pace.
	falls := max(a.forecast(rate).fallsTo(room), evenFalls)
	return cause, a.timeUntil(falls)
}

// timeUntil returns how long it is until the window has that many minutes left.
func (a *allowance) timeUntil(minutesLeft float64) time.Duration {
	minutes := max(a.left.Minutes()-minutesLeft, 0)
	return time.Duration(minutes * float64(time.Minute)).Truncate(time.Millisecond)
}

// forecast is what others will need if they go on at their rate, and a little more for programs that have not
// been seen yet.
func (a *allowance) forecast(rate float64) line {
	watched := a.others.watched + a.others.pastWatched
	unseen := newcomerShare + unseenShare/(1+watched/unseenHalfLife)
	unseen = min(unseen, a.brake) // a client that is alone turns this off by turning off the brake

	return line{slope: unseen*a.limit + rateFactor*rate, spread: deviations * math.Sqrt(rate)}
}

// keepsEvenPace reports whether to keep to the even line, which gives all clients on it
// equal shares.
func (a *allowance) keepsEvenPace() bool {
	if !a.others.lastContested {
		return false
	}
	if a.others.eager {
		return !a.mayRace()
	}

	// Another client like this one takes only what is left to it, so we see it only while we go slowly. We do
	// so until it is clear that nobody keeps pace with us.
	return a.sent <= keepPaceRatio*a.others.spent+keepPaceShare*a.limit
}

// mayRace reports whether to run ahead of the even line beside eager users, which take all that they can. All
// finish sooner if all race, but one that races alone starves the rest. So after its first window, a burst of
// calls races only as far as the others do. A long burst has little to gain, and stays well behind them.
func (a *allowance) mayRace() bool {
	if a.newBurst {
		return true
	}

	lead := shortLead
	if a.burstAge > shortBurst {
		lead = -longLag
	}
	return a.sentWhileAhead <= followFactor*a.others.ahead+lead*a.limit
}

// brakeGap is the least time between two requests. It grows as the room shrinks, so that replies can show the
// true count before the room is gone. It is longer beside other users, since they share that pace.
func (a *allowance) brakeGap() time.Duration {
	room := a.room - a.reserve
	start := a.brake * a.limit
	if room >= start {
		return 0
	}

	depth := 1 - room/start
	span := float64(min(brakeSpan, a.left))
	users := 1 + a.others.crowd()
	return time.Duration(span * depth * users / (room + 1))
}
