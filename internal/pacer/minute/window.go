package minute

import "time"

// window is what is known of the server's counter since it was last reset.
// Fields named …After hold a count of sends: a higher serial was sent later.
type window struct {
	openedAfter uint64
	sent        int
	read        bool
	lowest      int
	lowestAfter uint64
	// expected is the least that Remaining could be if we were alone.
	expected  int
	sightings int // readings that showed others
	// unseen requests ended without a reading, and may have been counted.
	unseen      int
	unseenAfter uint64
	// lookAgainAt is set when the window was found drained as it began: we may be
	// early, and looking at the last one.
	lookAgainAt time.Time
}

func (w *window) owns(serial uint64) bool { return serial > w.openedAfter }

func (w *window) room(limit, inFlight int) int {
	if w.read {
		limit = w.lowest
	}
	return limit - inFlight - w.unseen
}

func (w *window) miss(sends uint64) {
	w.unseen++
	w.unseenAfter = sends
}

// showsReset reports whether Remaining rose on a request sent after the lowest
// reading came in.
func (w *window) showsReset(serial uint64, remaining int) bool {
	return w.read && remaining > w.lowest && serial > w.lowestAfter
}

func (w *window) showsCompany(limit, remaining int) bool { return limit-remaining > w.sent }

// record takes in a reading, and returns what others spent since the last one.
func (w *window) record(serial uint64, limit, remaining, inFlight int, sends uint64) (othersSpent int) {
	if serial > w.unseenAfter {
		w.unseen = 0
	}
	if !w.read {
		w.read, w.lowest, w.lowestAfter = true, remaining, sends
		w.expected = w.room(limit, inFlight)
		if w.showsCompany(limit, remaining) {
			w.sightings++
		}
		return 0
	}
	if remaining < w.lowest {
		w.lowest, w.lowestAfter = remaining, sends
	}
	othersSpent = max(w.expected-remaining, 0)
	w.expected = max(w.expected-othersSpent, w.room(limit, inFlight))
	w.sightings += min(othersSpent, 1)
	return othersSpent
}
