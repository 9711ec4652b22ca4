package serverclock

import "time"

// Phase is how far past the whole minute, by Date, a counter resets. It is not
// zero when Date comes from a proxy or is missing.
type Phase time.Duration

// PhaseOf returns the phase of a counter that resets at the moment which Date calls reset.
func PhaseOf(reset time.Time) Phase { return Phase(reset.Sub(reset.Round(time.Minute))) }

// Time moves a date onto a clock whose whole minutes are the counter's resets.
func (p Phase) Time(date time.Time) time.Time { return date.Add(-time.Duration(p)) }

// Minute returns the start, by Time, of the window that holds date, and how long
// that window has left.
func (p Phase) Minute(date time.Time) (start time.Time, left time.Duration) {
	now := p.Time(date)
	start = now.Truncate(time.Minute)
	return start, time.Minute - now.Sub(start)
}

// Before reports whether the whole second of a Date lies before a moment given by Time.
func (p Phase) Before(date, moment time.Time) bool {
	return !p.Time(date).Add(time.Second).After(moment)
}
