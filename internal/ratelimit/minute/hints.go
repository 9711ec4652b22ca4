package minute

import "time"

const (
	// A look is a request that is sent to read the counter, although the model says to wait. These bound the
	// time between two looks.
	shortestLookGap = time.Second
	longestLookGap  = 5 * time.Second // our clock may be this far ahead of the server's without causing a 429
)

// hints holds the reasons to think that the counter has more room than the model shows. There are two, and
// each lets a request go as a look before the minute ends.
type hints struct {
	// drainedAt is when the counter was found drained just as the window began. Our
	// clock may be fast, and that may have been the last window's count.
	drainedAt time.Time

	// refilledAt is when the counter last refilled in mid-minute. Its windows are then not our minutes, and
	// only a request can show when it next refills.
	refilledAt time.Time
	refillGap  time.Duration // the time between its last two refills
}

// newWindow forgets the hint that applied only to the last window.
func (h *hints) newWindow() {
	h.drainedAt = time.Time{}
}

// noteRefill records that the counter has refilled in mid-minute.
func (h *hints) noteRefill(now time.Time) {
	h.refillGap = now.Sub(h.refilledAt)
	h.refilledAt = now
	h.drainedAt = time.Time{}
}

// keepsOtherWindows reports whether the counter has refilled in mid-minute lately.
func (h *hints) keepsOtherWindows(now time.Time) bool {
	return now.Sub(h.refilledAt) < time.Minute
}

// nextLook returns when a request may go whatever the counter seems to show. It reports
// false if there is no hint. empty says that no room is left.
func (h *hints) nextLook(empty bool, lastSend, now time.Time) (time.Time, bool) {
	if h.keepsOtherWindows(now) {
		// We see a refill only when we look, so the true gap may be shorter than the one seen.
		gap := min(max(h.refillGap/2, shortestLookGap), longestLookGap)
		return lastSend.Add(gap), true
	}

	// One look shows whether the drained count was the last window's. It is needed only if no room is left,
	// since otherwise the next ordinary request shows that.
	lookAt := h.drainedAt.Add(longestLookGap)
	lookIsOwed := !h.drainedAt.IsZero() && lastSend.Before(lookAt)
	return lookAt, lookIsOwed && empty
}
