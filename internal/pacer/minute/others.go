package minute

import "math"

// The constants here and in share.go were chosen by a search over the benchmark's kinds of
// workload, on seeds from 1000 on, and rounded, unless their comment derives them.
const (
	crowdMemory   = 4.0 / 60 // long enough for a few readings of a slowed client
	crowdCarried  = 0.8      // into the next window, where it weighs half a reading
	pastKept      = 0.9      // of earlier windows, at each new one
	firstGlance   = 0.02     // added to the time watched, so that one request is not a rate
	surgeRequests = 2        // a surge is more than this many, plus surgeShare of the limit:
	surgeShare    = 0.004    // a program at half the limit rarely bunches so
	goneRatio     = 8        // eager users that spend this much less than we do have left
)

// others is what is known of the workspace's other users. Amounts are requests, and
// times are minutes.
type others struct {
	spent, watched         float64 // in this window
	pastSpent, pastWatched float64 // in earlier ones
	lately, readings       float64 // fading sums
	surge                  float64 // their spending beyond the pace of the whole limit
	ahead                  float64 // their spending ahead of an even pace, in this window
	seenBefore             bool    // in the last window
	eager                  bool    // they take what they can, as we do, and so have no rate to forecast
}

// note takes in what others spent in the time since the last reading.
func (o *others) note(spent, since, limit, ours float64) {
	o.spent, o.watched = o.spent+spent, o.watched+since
	fade := math.Exp(-since / crowdMemory)
	o.lately, o.readings = o.lately*fade+spent, o.readings*fade+1
	o.surge = max(o.surge+spent-since*limit, 0)
	// gone: the surge of a steady user, or of a job that has ended, must not cost us for good.
	o.eager = (o.eager || o.surge > surgeRequests+surgeShare*limit) && ours <= goneRatio*o.spent+surgeShare*limit*goneRatio
}

// next returns what a new window starts with.
func (o *others) next(urgent float64) others {
	steady := urgent
	if !o.eager {
		steady += o.spent
	}
	// change: a past that was less than half as busy as this window counts for less.
	kept := min((o.pastSpent/(o.pastWatched+firstGlance)+1)/(steady/(o.watched+firstGlance)+1)*2, 1)
	return others{
		pastSpent: pastKept * (kept*o.pastSpent + steady), pastWatched: pastKept * (kept*o.pastWatched + o.watched),
		lately: crowdCarried * o.crowd() / 2, readings: 0.5, seenBefore: o.spent > 0, eager: o.eager,
	}
}

// crowd is what others spend between two of our readings.
func (o *others) crowd() float64 { return o.lately / max(o.readings, 0.5) }

// rate is the higher of this window's and the long run's, with our own urgent calls.
func (o *others) rate(urgent float64) float64 {
	spent := o.spent + urgent
	return max(spent/(o.watched+firstGlance), (spent+o.pastSpent)/(o.watched+o.pastWatched+firstGlance))
}
