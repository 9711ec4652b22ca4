package minute

import "time"

// window is what is known of the server's counter since it was last reset.
// Fields named …After hold a count of sends: a higher serial was sent later.
type window struct {
	openedAfter, lowestAfter, unseenAfter uint64
	sent, urgent, ahead                   int // our requests: all, and of those kinds
	unseen                                int // ended without a reading, and may have been counted
	read                                  bool
	lowest                                int
	foreign                               int // the least that was not spent by sent
	lookAgainAt                           time.Time
}

// room: the lowest Remaining stands, less all requests that it may not include.
func (w *window) room(limit, inFlight int) int {
	if w.read {
		limit = w.lowest
	}
	return limit - inFlight - w.unseen
}

// record takes in a reading, and returns what others spent since the last one.
func (w *window) record(serial, sends uint64, limit, remaining int) (othersSpent int, first bool) {
	if serial > w.unseenAfter {
		w.unseen = 0
	}
	if first = !w.read; first || remaining < w.lowest {
		w.read, w.lowest, w.lowestAfter = true, remaining, sends
	}
	othersSpent = max(limit-remaining-w.sent-w.foreign, 0)
	w.foreign += othersSpent
	return othersSpent, first
}
