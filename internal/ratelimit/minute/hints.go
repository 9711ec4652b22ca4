package minute

import "time"

const (
	// A look is a request that goes although the counter seems to forbid it.
	shortestLookGap = time.Second
	longestLookGap  = 5 * time.Second // the largest step of a clock that costs no 429
)

// hints holds the reasons to think that the counter has more room than the model shows.
// There are two, and each makes a call look again before the minute ends.
type hints struct {
	// drainedAt is when the counter was found drained just as the window began. Our
	// clock may be fast, and that may have been the last window's count.
	drainedAt time.Time

	// refilledAt is when the counter last refilled in mid-minute. It keeps other windows
	// than ours, and shows the next refill only to a request.
	refilledAt time.Time
	refillGap  time.Duration // the time between its last two refills
}

// newWindow forgets what was about the last window's count.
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

	// One look settles this hint. While there is room, the next request will settle it anyway.
	lookAt := h.drainedAt.Add(longestLookGap)
	lookIsOwed := !h.drainedAt.IsZero() && lastSend.Before(lookAt)
	return lookAt, lookIsOwed && empty
}
