package daily

import (
	"time"

	"github.com/linkharbor/linkharbor/internal/ratelimit/rule"
	"github.com/linkharbor/linkharbor/internal/wire"
)

// retestEvery is how often a request is let through to a spent quota.
const retestEvery = time.Minute

// spent remembers that the server has said that the quota is spent, so that calls fail
// without being sent. The user can buy credits at any time, so one request a minute is let
// through as a retest. If that succeeds, calls go on.
type spent struct {
	// until is when the quota stops counting as spent by itself.
	until time.Time

	// retryAt is when refused calls are told to come back.
	retryAt time.Time

	// nextRetest is the earliest time for a retest.
	nextRetest time.Time

	// sendsBefore is how many requests had been sent when the server's answer came. The
	// success of one of those is old news, and does not show that the quota is back.
	sendsBefore uint64

	// err is the server's answer, which refused calls are shown.
	err error
}

// judge refuses a request while the quota is spent, unless a retest is due. lastSent is when
// the latest request left. It changes nothing.
func (s *spent) judge(lastSent, now time.Time) rule.Verdict {
	if !now.Before(s.until) {
		return rule.Verdict{}
	}

	// Sending the retest moves lastSent, so the calls behind it are refused again.
	sentLately := now.Before(lastSent.Add(retestEvery))
	retestIsDue := !now.Before(s.nextRetest) && !sentLately
	if retestIsDue {
		return rule.Verdict{}
	}

	return rule.Verdict{
		Cause: rule.DailySpent,
		Until: s.retryAt,
		Final: true,
		Err:   s.err,
	}
}

// learn marks the quota as spent if reply says so, and as usable again if a request that
// was sent after that has succeeded.
func (s *spent) learn(serial uint64, reply rule.Reply, at rule.Moment) {
	if reply.Result == rule.Exhausted {
		s.begin(reply, at)
		return
	}

	sentAfterwards := serial > s.sendsBefore
	if reply.Result == rule.Served && sentAfterwards {
		s.until = time.Time{}
	}
}

// begin marks the quota as spent for as long as reply says.
func (s *spent) begin(reply rule.Reply, at rule.Moment) {
	s.sendsBefore = at.Sends
	s.err = reply.Err
	s.nextRetest = at.Now.Add(retestEvery)

	// If the server named no reset, only a retest can tell when the quota is back.
	if reply.Wait == 0 {
		s.until = at.Now.Add(wire.MaxWait)
		s.retryAt = s.nextRetest
		return
	}

	s.until = at.Now.Add(reply.Wait)
	s.retryAt = s.until
}
