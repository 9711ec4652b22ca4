package otelharbor

// This file keeps the readings of the quota headers, from which the gauges get their values. Like the
// client's Quota method, it does not let a late reply raise what is left, and shows a minute or a day that
// has ended as unspent.

import (
	"cmp"
	"time"

	"github.com/linkharbor/linkharbor"
)

// minuteReadings is what is known of one per-minute rate-limit bucket.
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

// learn takes in the rate-limit headers of the reply to a request that left at sent.
func (r *minuteReadings) learn(rate linkharbor.RateLimit, sent, now time.Time) {
	// The client's estimate of a minute's end moves a little from one reply to the next.
	const drift = time.Minute / 2

	told := minute{limit: rate.Limit, remaining: rate.Remaining, end: cmp.Or(rate.ResetAt, now.Add(time.Minute)), readAt: sent}
	shift := told.end.Sub(r.latest.end)
	isLate := !told.end.After(now)

	switch {
	case shift > drift:
		r.earlier = r.latest
		r.latest = told
	case shift < -drift && isLate:
		// This is a late reply from an earlier minute, so it is ignored.
	case shift < -drift:
		// On a 429, ResetAt is the end of the wait, which may come well before the minute's. So the known end
		// stays.
		r.latest.remaining = min(r.latest.remaining, told.remaining)
	default:
		told.remaining = min(r.latest.remaining, told.remaining)
		told.readAt = later(r.latest.readAt, told.readAt)
		r.latest = told
	}
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

func (r *minuteReadings) hasEnded(now time.Time) bool {
	return !now.Before(r.latest.end)
}

func (r *minuteReadings) remaining(now time.Time) int {
	if r.hasEnded(now) {
		return r.latest.limit
	}
	return r.latest.remaining
}

// lastMinuteUsed returns how much the workspace used of the last finished minute. It reports false if
// the replies do not show that.
func (r *minuteReadings) lastMinuteUsed(now time.Time) (int, bool) {
	finished := r.earlier
	isLastMinute := r.latest.end.Sub(r.earlier.end).Round(time.Minute) <= time.Minute

	if r.hasEnded(now) {
		finished = r.latest
		isLastMinute = now.Sub(r.latest.end) < time.Minute
	}

	if !isLastMinute {
		return 0, false
	}
	return finished.used()
}

// accountReading holds the daily quota, the credits and the key's addresses. Each is nil until a reply gives
// it.
type accountReading struct {
	daily   *linkharbor.DailyQuota
	credits *linkharbor.Credits
	ips     *linkharbor.KeyIPs

	dayEnds time.Time

	// changedAt is when a reply last changed this reading. A request that left later brings a newer one.
	changedAt time.Time
}

// learn takes in the quota headers of the reply to a request that left at sent.
func (r *accountReading) learn(quota linkharbor.QuotaSnapshot, sent, now time.Time) {
	isNewer := !sent.Before(r.changedAt)

	if daily := quota.Daily; daily != nil {
		showsLess := r.daily == nil || dailyRoom(*daily) < dailyRoom(*r.daily)
		if isNewer || showsLess {
			r.learnDaily(*daily, now)
			r.changedAt = now
		}
	}

	if credits := quota.Credits; credits != nil {
		showsLess := r.credits == nil || credits.Cmp(*r.credits) < 0
		if isNewer || showsLess {
			r.credits = credits
			r.changedAt = now
		}
	}

	if ips := quota.KeyIPs; ips != nil && (isNewer || r.ips == nil) {
		r.ips = ips
		r.changedAt = now
	}
}

func (r *accountReading) learnDaily(daily linkharbor.DailyQuota, now time.Time) {
	// A header that is absent does not take back what an earlier reply of the same day said.
	if r.daily != nil && !r.dayHasEnded(now) {
		daily.NetworkUsed = cmp.Or(daily.NetworkUsed, r.daily.NetworkUsed)
		daily.ResetAt = cmp.Or(daily.ResetAt, r.daily.ResetAt)
	}
	r.daily = &daily

	switch {
	case daily.ResetAt.IsZero():
		r.dayEnds = now.Add(24 * time.Hour)
	case daily.ResetAt.After(now):
		r.dayEnds = daily.ResetAt
	default:
		// The server's clock is behind ours, so its reset is about to come.
		r.dayEnds = now.Add(time.Minute)
	}
}

func (r *accountReading) dayHasEnded(now time.Time) bool {
	return r.daily != nil && !now.Before(r.dayEnds)
}

// dailyAt returns the daily quota as it stands at now, or nil if no reply has given it.
func (r *accountReading) dailyAt(now time.Time) *linkharbor.DailyQuota {
	if r.dayHasEnded(now) {
		return &linkharbor.DailyQuota{Limit: r.daily.Limit, FreeRemaining: r.daily.Limit}
	}
	return r.daily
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
