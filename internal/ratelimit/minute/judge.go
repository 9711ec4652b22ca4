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

	// The wait rests on what we believe of the counter. If a hint says otherwise, only a
	// request can settle it, so the wait is cut short.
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

	// The start of our minute means nothing to a counter that keeps other windows. If it was
	// empty, it may still be, so the probe waits. Judge cuts this wait short at the next look.
	lastSeenEmpty := !m.window.read && m.window.lowest == 0
	if lastSeenEmpty && m.hints.keepsOtherWindows(at.Now) && m.opening.probeIsDue() {
		return rule.Verdict{Cause: rule.Empty, Until: at.Now.Add(left)}
	}

	// These two need nothing but room.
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

	// A call that has had a 429 has few retries left. It does not stake one on an old
	// reading beside users who take all that they can.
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
