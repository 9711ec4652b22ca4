package bulk

import (
	"math"
	"slices"
	"time"

	"github.com/linkharbor/linkharbor"
)

const (
	tick       = 250 * time.Millisecond // between samples
	recentSpan = 3 * time.Second        // over which the present pace is measured
	// If the job saw less of its first minute, the second's fast part is over when it is a minute old.
	nearlyWhole = 50 * time.Second
	// A minute with fewer items than this says less than the job's mean pace.
	minItemsPerMinute = 10
)

type sample struct {
	at        time.Time
	ended     float64 // items
	remaining float64 // of the minute's budget
}

// forecast estimates the time left. A paced job goes fast as each of the server's minutes
// begins, and slowly after, so it takes each minute to go as the last one did. It is pure.
type forecast struct {
	first   sample
	samples []sample  // of the last two minutes
	reset   time.Time // when one of the server's minutes began; zero if unknown
}

func (f *forecast) add(now time.Time, ended int, quota linkharbor.QuotaSnapshot) {
	s := sample{at: now, ended: float64(ended)}
	if rate := quota.Rate; rate != nil {
		if s.remaining = float64(rate.Remaining); !rate.ResetAt.IsZero() {
			f.reset = rate.ResetAt
		}
	}
	if f.samples == nil {
		f.first = s
	}
	f.samples = append(f.samples[f.index(now.Add(-2*time.Minute-recentSpan)):], s)
}

// index finds the last sample up to at, or else the first.
func (f *forecast) index(at time.Time) int {
	after, _ := slices.BinarySearchFunc(f.samples, at.Add(1), func(s sample, at time.Time) int { return s.at.Compare(at) })
	return max(after-1, 0)
}

func (f *forecast) at(at time.Time) sample { return f.samples[f.index(at)] }

// timeLeft returns 0 if it cannot tell.
func (f *forecast) timeLeft(items int, pause time.Duration, quota linkharbor.QuotaSnapshot) time.Duration {
	now := f.samples[len(f.samples)-1]
	if items == 0 || now.ended == f.first.ended {
		return 0
	}
	// With no credits, what today's quota does not cover waits for tomorrow's.
	if day := quota.Daily; day != nil && !day.ResetAt.IsZero() && day.FreeRemaining < items && day.Limit > 0 &&
		(quota.Credits == nil || quota.Credits.Cmp(linkharbor.Credits{}) <= 0) {
		beyond := items - day.FreeRemaining - 1
		items, pause = beyond%day.Limit+1, day.ResetAt.Sub(now.at)+time.Duration(min(beyond/day.Limit, 365))*24*time.Hour
	}
	return max(pause, 0) + f.atUsualPace(float64(items), now)
}

func (f *forecast) atUsualPace(items float64, now sample) time.Duration {
	into := (now.at.Sub(f.reset)%time.Minute + time.Minute) % time.Minute
	began := now.at.Add(-into)
	by := f.usualMinute(began, now)
	perMinute := by(time.Minute)
	if f.reset.IsZero() || perMinute < minItemsPerMinute {
		return time.Duration(items / (now.ended - f.first.ended) * float64(now.at.Sub(f.first.at)))
	}
	// Count from this minute's start. What it has done beyond the usual is not owed.
	items += min(now.ended-f.at(began).ended, perMinute)
	minutes := math.Ceil(items/perMinute) - 1
	var last time.Duration
	for last < time.Minute && by(last) < items-minutes*perMinute {
		last += tick
	}
	return max(time.Duration(minutes)*time.Minute+last-into, tick)
}

// usualMinute returns how many items a minute has ended by each time into it: the last
// minute if the job saw nearly all of it, or else this one, carried on at its present pace.
func (f *forecast) usualMinute(began time.Time, now sample) func(time.Duration) float64 {
	if seen := min(began.Sub(f.first.at), time.Minute); seen >= nearlyWhole {
		from, end := began.Add(-seen), f.at(began)
		lastPace := (end.ended - f.at(began.Add(-recentSpan)).ended) / recentSpan.Seconds()
		return func(into time.Duration) float64 {
			return f.at(from.Add(min(into, seen))).ended - f.at(from).ended + lastPace*max(into-seen, 0).Seconds()
		}
	}
	before := f.at(now.at.Add(-min(recentSpan, now.at.Sub(began))))
	items, spent := now.ended-before.ended, before.remaining-now.remaining
	pace, affordable := items/max(now.at.Sub(before.at).Seconds(), tick.Seconds()), now.remaining
	if spent > 0 {
		affordable *= items / spent
	}
	return func(into time.Duration) float64 {
		ahead := max(began.Add(into).Sub(now.at).Seconds(), 0)
		return f.at(began.Add(into)).ended - f.at(began).ended + min(pace*ahead, affordable)
	}
}
