package otelharbor

// This file keeps the quota figures from which the gauges are read. Like the client's Quota method, it
// does not let a late reply raise what is left, and shows a minute or a day that has ended as unspent.

import (
	"cmp"
	"time"

	"github.com/linkharbor/linkharbor"
)

// minuteReadings is what is known of one bucket.
type minuteReadings struct {
	// latest is the latest minute that a reply has told of, and earlier the one that it replaced.
	latest  minute
	earlier minute
}

type minute struct {
	limit     int
	remaining int
	end       time.Time

	// readAt is when the latest request left whose reply told of this minute.
	readAt time.Time
}

// used returns how much the workspace used of a minute that has ended. It reports false if others may
// have used much more after our last request.
func (m minute) used() (int, bool) {
	const (
		nearItsEnd   = 5 * time.Second
		nearItsLimit = 0.95
	)

	used := m.limit - m.remaining
	wasReadLate := m.end.Sub(m.readAt) <= nearItsEnd
	wasNearlySpent := float64(used) >= nearItsLimit*float64(m.limit)
	return used, wasReadLate || wasNearlySpent
}

// learn takes in the figures on the reply to a request that left at sent.
func (f *minuteReadings) learn(rate linkharbor.RateLimit, sent, now time.Time) {
	// The client's estimate of a minute's end moves a little from one reply to the next.
	const drift = time.Minute / 2

	told := minute{limit: rate.Limit, remaining: rate.Remaining, end: cmp.Or(rate.ResetAt, now.Add(time.Minute)), readAt: sent}
	shift := told.end.Sub(f.latest.end)
	isLate := !told.end.After(now)

	switch {
	case shift > drift:
		f.earlier = f.latest
		f.latest = told
	case shift < -drift && isLate:
		// The reply is of a minute that has been replaced.
	case shift < -drift:
		// The end is that of a short wait which a 429 has ordered, and not the minute's.
		f.latest.remaining = min(f.latest.remaining, told.remaining)
	default:
		told.remaining = min(f.latest.remaining, told.remaining)
		told.readAt = later(f.latest.readAt, told.readAt)
		f.latest = told
	}
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

func (f *minuteReadings) hasEnded(now time.Time) bool {
	return !now.Before(f.latest.end)
}

func (f *minuteReadings) remaining(now time.Time) int {
	if f.hasEnded(now) {
		return f.latest.limit
	}
	return f.latest.remaining
}

// lastMinuteUsed returns how much the workspace used of the last finished minute. It reports false if
// the replies do not show that.
func (f *minuteReadings) lastMinuteUsed(now time.Time) (int, bool) {
	finished := f.earlier
	isLastMinute := f.latest.end.Sub(f.earlier.end).Round(time.Minute) <= time.Minute

	if f.hasEnded(now) {
		finished = f.latest
		isLastMinute = now.Sub(f.latest.end) < time.Minute
	}

	if !isLastMinute {
		return 0, false
	}
	return finished.used()
}

// accountReading is what is known beyond the minute. Each part is nil until a reply has had it.
type accountReading struct {
	daily   *linkharbor.DailyQuota
	credits *linkharbor.Credits
	ips     *linkharbor.KeyIPs

	dayEnds time.Time

	// changedAt is when a reply last changed the figures. A request that left later has newer ones.
	changedAt time.Time
}

// learn takes in the figures on the reply to a request that left at sent.
func (f *accountReading) learn(quota linkharbor.QuotaSnapshot, sent, now time.Time) {
	isNewer := !sent.Before(f.changedAt)

	if daily := quota.Daily; daily != nil {
		showsLess := f.daily == nil || dailyRoom(*daily) < dailyRoom(*f.daily)
		if isNewer || showsLess {
			f.learnDaily(*daily, now)
			f.changedAt = now
		}
	}

	if credits := quota.Credits; credits != nil {
		showsLess := f.credits == nil || credits.Cmp(*f.credits) < 0
		if isNewer || showsLess {
			f.credits = credits
			f.changedAt = now
		}
	}

	if ips := quota.KeyIPs; ips != nil && (isNewer || f.ips == nil) {
		f.ips = ips
		f.changedAt = now
	}
}

func (f *accountReading) learnDaily(daily linkharbor.DailyQuota, now time.Time) {
	// A header that is absent does not take back what an earlier reply of the same day said.
	if f.daily != nil && !f.dayHasEnded(now) {
		daily.NetworkUsed = cmp.Or(daily.NetworkUsed, f.daily.NetworkUsed)
		daily.ResetAt = cmp.Or(daily.ResetAt, f.daily.ResetAt)
	}
	f.daily = &daily

	switch {
	case daily.ResetAt.IsZero():
		f.dayEnds = now.Add(24 * time.Hour)
	case daily.ResetAt.After(now):
		f.dayEnds = daily.ResetAt
	default:
		// The server's clock is behind ours, so its reset is about to come.
		f.dayEnds = now.Add(time.Minute)
	}
}

func (f *accountReading) dayHasEnded(now time.Time) bool {
	return f.daily != nil && !now.Before(f.dayEnds)
}

// dailyAt returns nil if no reply has had daily figures.
func (f *accountReading) dailyAt(now time.Time) *linkharbor.DailyQuota {
	if f.dayHasEnded(now) {
		return &linkharbor.DailyQuota{Limit: f.daily.Limit, FreeRemaining: f.daily.Limit}
	}
	return f.daily
}

// dailyRoom returns how much of the free quota is really left. FreeRemaining allows only
// for this key's use, but the whole surrounding network draws on the same quota.
func dailyRoom(daily linkharbor.DailyQuota) int {
	if daily.NetworkUsed == nil {
		return daily.FreeRemaining
	}

	leftToNetwork := daily.Limit - *daily.NetworkUsed
	return max(min(daily.FreeRemaining, leftToNetwork), 0)
}
