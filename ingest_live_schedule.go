package linkharbor

import (
	"errors"
	"time"
)

const (
	// minLiveGap is the least time from the end of one try of a LiveCard to the start of the next.
	minLiveGap = time.Second

	// maxLivePause is the most time from the start of a try that failed to the start of the next, and
	// also the longest that a request may take. So the card is current within a minute of an outage's end.
	maxLivePause = 30 * time.Second

	// refusalPause is the time before the server is asked again for what it has refused.
	refusalPause = 5 * time.Minute

	// sendHeadStart is how long a state that came by Send is left to that call.
	sendHeadStart = 5 * time.Second
)

// liveSchedule says when a LiveCard makes its next try. It reads no clock and takes no lock.
type liveSchedule struct {
	heartbeat time.Duration
	last      liveTry

	// pause is the time from the start of the last try to the next. It doubles with each failure in
	// a row, and is 0 after a success.
	pause time.Duration
}

// liveTry is one call that a LiveCard has made.
type liveTry struct {
	began time.Time
	ended time.Time

	// before is what the client knew when the call began.
	before stateRecord

	err     error     // nil for a success
	retryAt time.Time // when the server said to come back; zero if it did not
}

// note takes in a try that has ended.
func (s *liveSchedule) note(try liveTry) {
	isNewRun := try.before.landed.serial != s.last.before.landed.serial
	if try.err == nil || isNewRun {
		s.pause = 0
	}
	if try.err != nil {
		s.pause = min(max(2*s.pause, minLiveGap), maxLivePause)
	}
	s.last = try
}

// due returns when the next try should begin, if record does not change.
func (s *liveSchedule) due(record stateRecord) time.Time {
	due := s.last.ended.Add(minLiveGap)

	switch {
	case record.isCurrent():
		due = later(due, record.landed.at.Add(s.heartbeat))
	case record.newest.bySend:
		due = later(due, record.behindSince.Add(sendHeadStart))
	}

	if !s.isFailing(record) {
		return due
	}

	// Another state may be accepted, but not with the same secret.
	isSameState := record.newest.number == s.last.before.newest.number
	if refusesSender(s.last.err) || refusesState(s.last.err) && isSameState {
		due = later(due, s.last.ended.Add(refusalPause))
	}
	return later(due, s.afterFailure())
}

// dueForClose is like due, for the tries of Close. The first of them waits out no pause of the card's
// own but the least gap, and that only until hurryAt.
func (s *liveSchedule) dueForClose(record stateRecord, isFirst bool, hurryAt time.Time) time.Time {
	due := s.last.ended.Add(minLiveGap)
	if isFirst && hurryAt.Before(due) {
		due = hurryAt
	}

	switch {
	case !s.isFailing(record):
		return due
	case isFirst:
		return later(due, s.last.retryAt)
	default:
		return later(due, s.afterFailure())
	}
}

// isFailing reports whether the last try failed, and no other call has got through since.
func (s *liveSchedule) isFailing(record stateRecord) bool {
	return s.last.err != nil && record.landed.serial == s.last.before.landed.serial
}

// afterFailure returns the end of the pause after the last try, or of the wait that the server ordered.
func (s *liveSchedule) afterFailure() time.Time {
	return later(s.last.began.Add(s.pause), s.last.retryAt)
}

// refusesSender reports whether err would be the same for any state, until someone mends the set-up.
func refusesSender(err error) bool {
	return errors.Is(err, ErrUnauthorized) ||
		errors.Is(err, ErrKeyLocked) ||
		errors.Is(err, ErrInsufficientScope) ||
		errors.Is(err, ErrFeatureNotAvailable)
}

// refusesState reports whether err is about the state that was sent.
func refusesState(err error) bool {
	return errors.Is(err, ErrValidation) || errors.Is(err, ErrTooLarge)
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
