package serverclock

import "time"

// Phase is how long after the whole minute a counter resets, going by Date. It is negative
// for a reset shortly before the whole minute.
//
// The Phase is zero if Date comes from the clock that the counter follows. It can be
// something else if a proxy writes Date, or if Date is missing and the local clock stands in.
//
// The methods speak of two clocks. A "date" is a time as Date or [Clock.Date] gives it. The
// "counter's time" is a date less the Phase, so that the counter resets at its whole minutes.
type Phase time.Duration

// PhaseOf returns the Phase of a counter that resets at the given date.
func PhaseOf(reset time.Time) Phase {
	nearestMinute := reset.Round(time.Minute)
	return Phase(reset.Sub(nearestMinute))
}

// Time turns a date into the counter's time.
func (p Phase) Time(date time.Time) time.Time {
	return date.Add(-time.Duration(p))
}

// Minute returns the start of the counter's minute that holds date, in the counter's time,
// and how much of that minute is left.
func (p Phase) Minute(date time.Time) (start time.Time, left time.Duration) {
	now := p.Time(date)
	start = now.Truncate(time.Minute)
	left = time.Minute - now.Sub(start)
	return start, left
}

// Before reports whether a reply with the given date was surely written before moment, which
// is in the counter's time. A Date is cut to the second, so that whole second must be over.
func (p Phase) Before(date, moment time.Time) bool {
	endOfSecond := p.Time(date).Add(time.Second)
	return !endOfSecond.After(moment)
}
