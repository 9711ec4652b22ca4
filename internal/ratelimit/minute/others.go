package minute

import "math"

// The constants here and in allowance.go were chosen by trying values on the benchmark's
// kinds of workload, on seeds from 1000 on, unless their comment derives them.
const (
	// The crowd is what other users spend between two of our readings of the counter. crowdMemory is how fast
	// its average fades, in minutes. It is long enough for a few readings of a client that has slowed down.
	crowdMemory = 4.0 / 60

	// A new window starts with this much of the last one's crowd, which weighs as half a reading.
	crowdCarried  = 0.8
	carriedWeight = 0.5

	// pastKept is how much of the earlier windows is still counted at each new one.
	pastKept = 0.9

	// firstGlance is added to the minutes watched, so that one request in a very short time does not look
	// like a high rate.
	firstGlance = 0.015

	// Others are eager once they have outrun surgePace times the limit's own pace by more
	// than surgeRequests, plus surgeShare of the limit. A steady program does not bunch
	// like that, even if it uses nearly the whole limit.
	surgePace     = 1.7
	surgeRequests = 2
	surgeShare    = 0.004

	// Eager users have gone once we have spent goneRatio times as much as they have, plus
	// goneShare of the limit.
	goneRatio = 8
	goneShare = 0.032
)

// others is what is known of the workspace's other users. Amounts are requests, and times
// are minutes.
type others struct {
	// What they spent in this window, and for how long we watched.
	spent   float64
	watched float64

	// The same for earlier windows, fading. Eager users are left out.
	pastSpent   float64
	pastWatched float64

	// Fading sums of what they spent, and of our readings. See crowd.
	lately   float64
	readings float64

	// eager says that they take what they can, as a job does, and so have no rate to forecast.
	eager bool
	surge float64 // how far they have outrun surgePace

	// ahead is what they spent in this window while the workspace was ahead of an even pace.
	ahead float64

	// A window is contested if others spent some of it, and over half of it was spent in all. After a window
	// that was not, nobody is short of budget, so there is no need to keep to an even pace.
	contested     bool
	lastContested bool
}

// sighting is what one reading showed of the others.
type sighting struct {
	spent   float64 // since the last reading
	minutes float64 // since the last reading

	afterRest bool // we made no call in that time
	ahead     bool // the workspace is ahead of an even pace

	limit     float64
	remaining float64
	ours      float64 // our own requests in this window
}

// note takes in a sighting.
func (o *others) note(s sighting) {
	o.spent += s.spent
	o.watched += s.minutes
	o.contested = o.spent > 0 && s.remaining < s.limit/2
	if s.ahead {
		o.ahead += s.spent
	}

	// What they spent while we rested says nothing of how much lands between two quick readings.
	if !s.afterRest {
		fade := math.Exp(-s.minutes / crowdMemory)
		o.lately = o.lately*fade + s.spent
		o.readings = o.readings*fade + 1
	}

	steadyAtMost := s.minutes * s.limit * surgePace
	o.surge = max(o.surge+s.spent-steadyAtMost, 0)
	if o.surge > surgeRequests+surgeShare*s.limit {
		o.eager = true
	}

	// Others stop counting as eager once we far outspend them, so that one spike, or a job that has ended,
	// does not slow us for good.
	if s.ours > goneRatio*o.spent+goneShare*s.limit {
		o.eager = false
	}
}

// nextWindow returns what a new window starts with. urgent counts our own urgent
// requests in the window that has ended.
func (o *others) nextWindow(urgent float64) others {
	steady := urgent
	if !o.eager {
		steady += o.spent
	}

	// If earlier windows were less than half as busy as this one, they get less weight, so that a program
	// which has just started is not averaged away.
	pastRate := o.pastSpent/(o.pastWatched+firstGlance) + 1
	lastRate := steady/(o.watched+firstGlance) + 1
	pastWeight := min(2*pastRate/lastRate, 1)

	return others{
		pastSpent:     pastKept * (pastWeight*o.pastSpent + steady),
		pastWatched:   pastKept * (pastWeight*o.pastWatched + o.watched),
		lately:        carriedWeight * crowdCarried * o.crowd(),
		readings:      carriedWeight,
		eager:         o.eager && o.contested,
		lastContested: o.contested,
	}
}

// crowd returns what others have lately spent between two of our readings. Beside nine
// clients that are as busy as we are, it is about nine.
func (o *others) crowd() float64 {
	return o.lately / max(o.readings, carriedWeight)
}

// rate returns their requests a minute: this window's rate or the long run's, whichever
// is higher. Our own urgent requests count too, since they need room left for them as well.
func (o *others) rate(urgent float64) float64 {
	spent := o.spent + urgent
	thisWindow := spent / (o.watched + firstGlance)
	longRun := (spent + o.pastSpent) / (o.watched + o.pastWatched + firstGlance)
	return max(thisWindow, longRun)
}
