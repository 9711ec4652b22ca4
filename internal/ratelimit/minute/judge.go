package minute

import (
	"github.com/linkharbor/linkharbor/internal/ratelimit/rule"
)

// Judge says whether a request may go now, or else why it waits and until when. It
// changes nothing. inFleet says that a shared budget deals with the other users.
func (m *Model) Judge(req rule.Request, inFleet bool, at rule.Moment) rule.Verdict {
	if at.Now.Before(m.hold.Until) {
		return m.hold
	}
	if m.unmetered() {
		return rule.Verdict{}
	}

	v := m.judgeByCounter(req, inFleet, at)
	if !v.ForBudget() {
		return v
	}

	// The wait rests on our model of the counter. If there is a hint that the counter has more room, only a
	// request can find out, so the wait is cut short.
	lookAt, hasHint := m.hints.nextLook(v.Cause == rule.Empty, m.lastSend, at.Now)
	if !hasHint || lookAt.After(v.Until) {
		return v
	}
	if at.Now.Before(lookAt) {
		return rule.Verdict{Cause: v.Cause, Until: lookAt}
	}
	return rule.Verdict{}
}

func (m *Model) judgeByCounter(req rule.Request, inFleet bool, at rule.Moment) rule.Verdict {
	reserve := m.reserve()
	if req.Urgent {
		reserve = 0
	}

	room := m.room()
	left := m.timeLeft(at)
	if m.limit > 0 && room <= reserve {
		// A request in flight may be in the reading already, or turn out to be free.
		// Its reply would then bring room back before the minute ends.
		noReplyCanHelp := room+m.inFlight <= reserve
		return rule.Verdict{Cause: rule.Empty, Until: at.Now.Add(left), Firm: noReplyCanHelp}
	}

	// A counter that has refilled in mid-minute need not refill when our minute starts. If it was empty, it
	// may still be, so the window's first request waits. Judge cuts this wait short when it is time to look
	// again.
	lastSeenEmpty := !m.window.read && m.window.lowest == 0
	if lastSeenEmpty && m.hints.keepsOtherWindows(at.Now) && m.opening.probeIsDue() {
		return rule.Verdict{Cause: rule.Empty, Until: at.Now.Add(left)}
	}

	// An urgent call goes whenever there is room. So does the probe, which is the request that goes first to
	// read the counter.
	if req.Urgent || m.opening.probeIsDue() {
		return rule.Verdict{}
	}

	opening := m.opening.judge(len(m.unanswered), m.budgetIsScarce(), m.lastSend, at.Now)
	if opening.Waits() {
		return opening
	}
	if inFleet || !m.window.read {
		return rule.Verdict{}
	}

	// A call that has had a 429 has few retries left. Beside users who take all that they can, the room in an
	// old reading is probably gone, so the call waits and does not risk another 429.
	readingIsOld := at.Now.Sub(m.lastReading) > freshFor
	if req.WasThrottled && m.others.eager && readingIsOld {
		return rule.Verdict{Cause: rule.Others, Until: at.Now.Add(left)}
	}

	a := allowance{
		limit:          float64(m.limit),
		room:           float64(room),
		reserve:        float64(reserve),
		brake:          m.Config.Brake,
		unanswered:     float64(len(m.unanswered)),
		sent:           float64(m.window.sent),
		urgent:         float64(m.window.urgent),
		sentWhileAhead: float64(m.window.sentWhileAhead),
		left:           left,
		sinceSend:      at.Now.Sub(m.lastSend),
		burstAge:       at.Now.Sub(m.burst.began),
		newBurst:       m.burst.inFirstWindow,
		light:          req.Light || m.savings.coverOne(),
		others:         &m.others,
	}
	return a.judge(at.Now)
}

// budgetIsScarce reports whether there is reason to think that this minute's budget will run out.
func (m *Model) budgetIsScarce() bool {
	halfGone := m.window.read && m.window.lowest < m.limit/2
	return m.others.lastContested || halfGone
}
