package card

import (
	"time"
)

const (
	// MinGap is the least time from the end of one call of a live card to the start of the next.
	MinGap = time.Second

	// MaxPause is the most time from the start of a call that failed to the start of the next, and
	// also the longest that a request may take. So the card is current within a minute of an outage's end.
	MaxPause = 30 * time.Second

	// refusalPause is the longest time before the server is asked again for what it has refused.
	refusalPause = 5 * time.Minute

	// sendHeadStart is how long a state that came by Send is left to that call.
	sendHeadStart = 5 * time.Second
)

// schedule says when a live card makes its next call. It reads no clock and takes no lock.
type schedule struct {
	heartbeat time.Duration
	last      pastCall

	// pause is the time from the start of the last call to the next. It doubles with each failure in
	// a row, and is 0 after a success.
	pause time.Duration

	// statePause is the time before a state that was refused is tried again. It begins short, since a 422 can
	// also be a brief malfunction of the server.
	statePause time.Duration
}

// pastCall is one call that a live card has made.
type pastCall struct {
	began time.Time
	ended time.Time

	// before is what the client knew when the call began.
	before Record

	Outcome
}

// note records a call that has ended.
func (s *schedule) note(call pastCall) {
	landedSinceLastCall := call.before.Landed.Serial != s.last.before.Landed.Serial
	if call.Err == nil || landedSinceLastCall {
		s.pause = 0
		s.statePause = 0
	}
	if call.Err != nil {
		s.pause = min(max(2*s.pause, MinGap), MaxPause)
	}
	if call.RefusesState {
		s.statePause = min(max(2*s.statePause, MaxPause), refusalPause)
	}
	s.last = call
}

// due returns when the next call should begin, if record does not change.
func (s *schedule) due(record Record) time.Time {
	due := s.last.ended.Add(MinGap)

	switch {
	case record.IsCurrent():
		due = later(due, record.Landed.At.Add(s.heartbeat))
	case record.Newest.BySend:
		due = later(due, record.BehindSince.Add(sendHeadStart))
	}

	if !s.isFailing(record) {
		return due
	}

	// Another state may be accepted, but not with the same secret.
	isSameState := record.Newest.Number == s.last.before.Newest.Number
	switch {
	case s.last.RefusesSender:
		due = later(due, s.last.ended.Add(refusalPause))
	case s.last.RefusesState && isSameState:
		due = later(due, s.last.ended.Add(s.statePause))
	}
	return later(due, s.afterFailure())
}

// dueForClose is like due, for the calls of Close. The first of them waits out no pause of the card's
// own but the least gap, and that only until hurryAt.
func (s *schedule) dueForClose(record Record, isFirst bool, hurryAt time.Time) time.Time {
	due := s.last.ended.Add(MinGap)
	if isFirst && hurryAt.Before(due) {
		due = hurryAt
	}

	switch {
	case !s.isFailing(record):
		return due
	case isFirst:
		return later(due, s.last.RetryAt)
	default:
		return later(due, s.afterFailure())
	}
}

// isFailing reports whether the last call failed, and no other call has got through since.
func (s *schedule) isFailing(record Record) bool {
	return s.last.Err != nil && record.Landed.Serial == s.last.before.Landed.Serial
}

// afterFailure returns the end of the pause after the last call, or of the wait that the server ordered.
func (s *schedule) afterFailure() time.Time {
	return later(s.last.began.Add(s.pause), s.last.RetryAt)
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
