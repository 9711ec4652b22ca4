package minute

// window is what is known of the server's counter since it was last reset. A field whose
// name ends in After holds a count of sends: a request with a higher serial left later.
type window struct {
	openedAfter uint64

	// Our own requests in this window.
	sent           int
	urgent         int // those that were urgent
	sentWhileAhead int // those that left while the workspace was ahead of an even pace

	read        bool // a reply has given this window's Remaining
	lowest      int  // the lowest Remaining; until read is set, the last window's
	lowestAfter uint64

	// unseen counts our requests that ended without a reading, and may have been counted.
	unseen      int
	unseenAfter uint64

	// bareFailures counts the requests in a row that failed with no quota headers.
	bareFailures int

	// foreign is the least that others have spent.
	foreign int
}

// room returns what is surely left. Replies overtake each other, so the lowest Remaining
// stands, less all of our requests that it may not include.
func (w *window) room(limit, inFlight int) int {
	remaining := limit
	if w.read {
		remaining = w.lowest
	}
	return remaining - inFlight - w.unseen
}

// showsRefill reports whether Remaining rose on a request that left after the lowest
// reading had come. Only a reset of the counter explains that.
func (w *window) showsRefill(serial uint64, remaining int) bool {
	return w.read && remaining > w.lowest && serial > w.lowestAfter
}

// noteUnseen counts a request that ended without a reading.
func (w *window) noteUnseen(sends uint64) {
	w.unseen++
	w.unseenAfter = sends
}

// noteBareFailure counts a request that failed with no quota headers. One such request
// may have been counted. A run of them is an outage, and a service that is down counts
// nothing, so they must not use up the room.
func (w *window) noteBareFailure() {
	// Where one request in ten fails by chance, five in a row do so once in 100,000.
	const outageAfter = 5

	w.bareFailures++
	if w.bareFailures >= outageAfter {
		w.unseen = 0
	}
}

// reading is the Remaining that came with the reply to one request.
type reading struct {
	serial    uint64
	limit     int
	remaining int
}

// record takes in a reading, and returns what others have spent since the last one.
func (w *window) record(r reading, sends uint64) (othersSpent int) {
	w.bareFailures = 0
	if !w.read || r.remaining < w.lowest {
		w.read = true
		w.lowest = r.remaining
		w.lowestAfter = sends
	}

	// This request left after all the unseen ones had ended, so its reading includes
	// those that were counted.
	if r.serial > w.unseenAfter {
		w.unseen = 0
	}

	othersSpent = max(r.limit-r.remaining-w.sent-w.foreign, 0)
	w.foreign += othersSpent
	return othersSpent
}
