package bulk

import (
	"math"
	"sort"
	"time"

	"github.com/linkharbor/linkharbor"
)

const (
	// tick is the time between two samples, and so between two reports of progress.
	tick = 250 * time.Millisecond

	// paceSpan is the time over which the pace at one moment is measured.
	paceSpan = 3 * time.Second

	// samplesKeptFor reaches back to the start of the previous minute, even from the very
	// end of the current one.
	samplesKeptFor = 2*time.Minute + paceSpan

	// nearlyFullWindow is how much of the previous minute the job must have seen for that
	// minute to serve as the usual one. A job that saw less is at least ten seconds into
	// the next minute by the time it is a minute old. That minute's fast start is over by
	// then, so the rest of it can be told from its present pace.
	nearlyFullWindow = 50 * time.Second

	// minItemsPerMinute is the fewest items from which a minute's course can be told.
	// Below it, the job's mean pace is the better guide.
	minItemsPerMinute = 10

	// maxDaysAhead keeps the estimate for a huge job from overflowing a Duration.
	maxDaysAhead = 365
)

// forecast estimates how long a job still needs. It reads no clock: add is told the job's
// progress at each tick, and timeLeft works from those samples and changes nothing.
//
// Dividing the items left by the mean pace would be far off, because a paced job does not
// run evenly. It goes fast when one of the server's minutes begins and the budget is full,
// and slowly after that. So the forecast takes the course of a usual minute, normally the
// previous one, and assumes that each minute from now on will go the same way.
//
// For example, the previous minute ended 600 items: 400 in its first 10 seconds, and then
// 4 a second. The job is 20 seconds into the current minute, has ended 440 items in it,
// and has 1,260 to go. Counted from the start of this minute, that makes 1,700. They take
// two whole minutes and 500 items more, which a usual minute reaches after 35 seconds.
// Of those 2m35s, 20 seconds have gone by, so 2m15s are left.
type forecast struct {
	first   sample   // from the start of the job
	samples []sample // from the last samplesKeptFor, oldest first

	// minuteBoundary is a time at which one of the server's minutes begins. Any such time
	// will do, past or future. It is zero until a reply has shown one.
	minuteBoundary time.Time
}

// sample is the job's progress at one moment.
type sample struct {
	at        time.Time
	ended     float64 // how many items had ended, in whatever way
	remaining float64 // how many requests the minute's budget had left; 0 if unknown
}

// minuteCourse says how many items a minute has ended by the time that so much of it has
// elapsed.
type minuteCourse func(elapsed time.Duration) (items float64)

// add records a sample, and drops those that are too old to be needed.
func (f *forecast) add(now time.Time, ended int, quota linkharbor.QuotaSnapshot) {
	latest := sample{at: now, ended: float64(ended)}
	if rate := quota.Rate; rate != nil {
		latest.remaining = float64(rate.Remaining)
		if !rate.ResetAt.IsZero() {
			f.minuteBoundary = rate.ResetAt
		}
	}

	if len(f.samples) == 0 {
		f.first = latest
	}

	oldestNeeded := f.indexAt(now.Add(-samplesKeptFor))
	f.samples = append(f.samples[oldestNeeded:], latest)
}

// timeLeft estimates how long so many more items will take, if the job first has to sit
// out pause. It returns 0 if it cannot tell. add must have been called before.
func (f *forecast) timeLeft(items int, pause time.Duration, quota linkharbor.QuotaSnapshot) time.Duration {
	now := f.samples[len(f.samples)-1]

	hasPace := now.ended != f.first.ended
	if items == 0 || !hasPace {
		return 0
	}

	// A job that outlasts today's quota ends on a later day. It then only matters when that
	// day's quota comes, and how many items are left for it.
	if outlastsDailyQuota(items, quota) {
		items, pause = lastDayOfJob(items, *quota.Daily, now.at)
	}

	return max(pause, 0) + f.timeToRun(float64(items), now)
}

// outlastsDailyQuota reports whether some of the items will have to wait for a later
// day's quota. It takes each item to use one unit.
func outlastsDailyQuota(items int, quota linkharbor.QuotaSnapshot) bool {
	daily := quota.Daily
	if daily == nil || daily.Limit <= 0 || daily.ResetAt.IsZero() {
		return false
	}

	// Credits pay for whatever the free quota does not cover.
	hasCredits := quota.Credits != nil && quota.Credits.Cmp(linkharbor.Credits{}) > 0
	return items > daily.FreeRemaining && !hasCredits
}

// lastDayOfJob returns how many of the items are left for the job's last day, and how
// long it is until that day's quota comes.
func lastDayOfJob(items int, daily linkharbor.DailyQuota, now time.Time) (itemsThatDay int, wait time.Duration) {
	afterToday := items - daily.FreeRemaining

	// The last day has at least one item, and at most a whole quota.
	daysBetween := (afterToday - 1) / daily.Limit
	itemsThatDay = afterToday - daysBetween*daily.Limit

	untilTomorrow := daily.ResetAt.Sub(now)
	wait = untilTomorrow + time.Duration(min(daysBetween, maxDaysAhead))*24*time.Hour
	return itemsThatDay, wait
}

// timeToRun estimates how long so many items take from now, with no pause.
func (f *forecast) timeToRun(items float64, now sample) time.Duration {
	if f.minuteBoundary.IsZero() {
		return f.timeAtMeanPace(items, now)
	}

	elapsed := f.elapsedInMinute(now.at)
	minuteStart := now.at.Add(-elapsed)

	usual := f.usualMinute(minuteStart, now)
	perMinute := usual(time.Minute)
	if perMinute < minItemsPerMinute {
		return f.timeAtMeanPace(items, now)
	}

	// A course begins at the start of a minute, so count from the start of this one. If it
	// has ended more items than a usual minute does, the extra ones are left out. They
	// would otherwise be planned again for the next minute.
	endedThisMinute := now.ended - f.sampleAt(minuteStart).ended
	total := items + min(endedThisMinute, perMinute)

	wholeMinutes := math.Ceil(total/perMinute) - 1
	inLastMinute := total - wholeMinutes*perMinute
	sinceMinuteStart := time.Duration(wholeMinutes)*time.Minute + usual.timeToReach(inLastMinute)

	// A job that is behind its usual course would come out at 0 or less, and 0 means that
	// there is no estimate.
	return max(sinceMinuteStart-elapsed, tick)
}

// timeAtMeanPace returns how long so many items take at the job's mean pace so far.
func (f *forecast) timeAtMeanPace(items float64, now sample) time.Duration {
	endedSoFar := now.ended - f.first.ended
	timeSoFar := now.at.Sub(f.first.at)
	return time.Duration(items / endedSoFar * float64(timeSoFar))
}

// elapsedInMinute returns how far t is into its minute of the server's clock.
func (f *forecast) elapsedInMinute(t time.Time) time.Duration {
	elapsed := t.Sub(f.minuteBoundary) % time.Minute
	if elapsed < 0 {
		// The boundary lies after t.
		elapsed += time.Minute
	}
	return elapsed
}

// usualMinute returns the course that each minute is expected to take. minuteStart is the
// start of the current one.
func (f *forecast) usualMinute(minuteStart time.Time, now sample) minuteCourse {
	seenOfPrevious := min(minuteStart.Sub(f.first.at), time.Minute)
	if seenOfPrevious >= nearlyFullWindow {
		return f.previousMinute(minuteStart, seenOfPrevious)
	}
	return f.currentMinute(minuteStart, now)
}

// previousMinute returns the course of the minute that ended at end. The job was running
// for the last part of it, whose length is seen.
//
// A job that begins a few seconds into a minute still has a fast start. So the course
// begins where the job did, and the missing seconds are added at its end, at the pace that
// the job had there.
func (f *forecast) previousMinute(end time.Time, seen time.Duration) minuteCourse {
	start := end.Add(-seen)
	finalPace := f.endedBetween(end.Add(-paceSpan), end) / paceSpan.Seconds()

	return func(elapsed time.Duration) float64 {
		measured := f.endedBetween(start, start.Add(min(elapsed, seen)))
		missing := max(elapsed-seen, 0)
		return measured + finalPace*missing.Seconds()
	}
}

// currentMinute returns the course of the minute that began at start. Up to now, that is
// what was measured. After now, the job is taken to keep its present pace until the
// minute's budget is spent.
func (f *forecast) currentMinute(start time.Time, now sample) minuteCourse {
	// The pace is measured within this minute, because the budget was refilled at its start.
	span := min(paceSpan, now.at.Sub(start))
	before := f.sampleAt(now.at.Add(-span))
	recentItems := now.ended - before.ended
	recentSeconds := max(now.at.Sub(before.at).Seconds(), tick.Seconds())
	pace := recentItems / recentSeconds

	// An item can take several requests, and other programs spend the budget too. The recent samples show how
	// many items end for each request of the budget. If they show no requests, that is taken to be one.
	affordableItems := now.remaining
	if recentRequests := before.remaining - now.remaining; recentRequests > 0 {
		affordableItems *= recentItems / recentRequests
	}

	return func(elapsed time.Duration) float64 {
		t := start.Add(elapsed)
		measured := f.endedBetween(start, t)
		secondsAhead := max(t.Sub(now.at).Seconds(), 0)
		return measured + min(pace*secondsAhead, affordableItems)
	}
}

// timeToReach returns how long the minute takes to end so many items, in whole ticks.
// That is a minute at most.
func (course minuteCourse) timeToReach(items float64) time.Duration {
	var elapsed time.Duration
	for elapsed < time.Minute && course(elapsed) < items {
		elapsed += tick
	}
	return elapsed
}

// endedBetween returns how many items ended between two times, as far as the samples show.
func (f *forecast) endedBetween(from, to time.Time) float64 {
	return f.sampleAt(to).ended - f.sampleAt(from).ended
}

// sampleAt returns the last sample that is not after t, or the oldest if all are.
func (f *forecast) sampleAt(t time.Time) sample {
	return f.samples[f.indexAt(t)]
}

// indexAt returns the index of the sample that sampleAt returns, or 0 if there are none.
func (f *forecast) indexAt(t time.Time) int {
	firstAfter := sort.Search(len(f.samples), func(i int) bool {
		return f.samples[i].at.After(t)
	})
	return max(firstAfter-1, 0)
}
