package call

// This file keeps track of what a client is doing, so that it can say why it is slow without sending
// a request. It has no timer. Whatever has to lapse does so by being compared with the clock.

import (
	"container/list"
	"sync"
	"time"

	"github.com/linkharbor/linkharbor/internal/ratelimit/rule"
)

const (
	// silenceLimit is how long all requests can go unanswered before that is reported by Health.
	silenceLimit = 10 * time.Second

	// silenceMemory is how long a silence is remembered while nothing is being sent.
	silenceMemory = 30 * time.Second
)

// activity is safe for concurrent use. It is told when requests leave and end, and when calls
// begin and end a wait. The zero value is that of a new client.
type activity struct {
	mu sync.Mutex

	inFlight   int
	lastAnswer time.Time

	// silentSince is when the wait for an answer began: at the first request after the last answer,
	// or at that answer if other requests were still in flight. It is zero if none is awaited.
	silentSince time.Time

	// lastUnanswered is when a request last ended without an answer.
	lastUnanswered time.Time

	// lastRest is the latest stretch of this silence in which no request was in flight. The service
	// owed no answer then, so Health leaves it out until a later request has gone unanswered too.
	lastRest time.Duration

	// waits holds a *trackedWait for each call that waits, with the oldest first.
	waits list.List

	// setup has a lock of its own.
	setup setupStatus
}

// RequestBegan records that a request has been handed to the transport.
func (a *activity) RequestBegan() {
	a.mu.Lock()
	defer a.mu.Unlock()

	now := time.Now()
	if a.silentSince.IsZero() || a.hasForgottenSilence(now) {
		a.silentSince = now
		a.lastRest = 0
	} else if a.inFlight == 0 {
		a.lastRest = now.Sub(a.lastUnanswered)
	}
	a.inFlight++
}

// RequestEnded records the end of a request. answered says that a status came, whichever it was.
func (a *activity) RequestEnded(answered bool) {
	a.mu.Lock()
	defer a.mu.Unlock()

	now := time.Now()
	a.inFlight--

	if !answered {
		a.lastUnanswered = now
		return
	}

	a.lastAnswer = now
	a.lastRest = 0
	a.silentSince = time.Time{}
	if a.inFlight > 0 {
		a.silentSince = now
	}
}

func (a *activity) hasForgottenSilence(now time.Time) bool {
	return a.inFlight == 0 && now.Sub(a.lastUnanswered) > silenceMemory
}

// HasBeenAnswered reports whether any request has ever been answered.
func (a *activity) HasBeenAnswered() bool {
	a.mu.Lock()
	defer a.mu.Unlock()

	return !a.lastAnswer.IsZero()
}

// trackedWait is one call's wait.
type trackedWait struct {
	cause rule.Cause
	since time.Time

	owner   *activity
	element *list.Element
}

// BeginWait records that a call has begun to wait. The caller must End the wait.
func (a *activity) BeginWait(cause rule.Cause) *trackedWait {
	a.mu.Lock()
	defer a.mu.Unlock()

	w := &trackedWait{cause: cause, since: time.Now(), owner: a}
	w.element = a.waits.PushBack(w)
	return w
}

// End records that the wait is over. It does nothing for a nil trackedWait, or a second time.
func (w *trackedWait) End() {
	if w == nil {
		return
	}

	w.owner.mu.Lock()
	defer w.owner.mu.Unlock()

	w.owner.waits.Remove(w.element)
}

// activitySnapshot is what is known at one moment.
type activitySnapshot struct {
	InFlight   int
	LastAnswer time.Time

	// Waiting counts the waits. Cause and Since are those of the oldest.
	Waiting int
	Cause   rule.Cause
	Since   time.Time

	// Silence is for how long all requests have gone unanswered. It is 0 unless that is too long.
	Silence time.Duration

	// SetupErr is nil unless calls cannot work as the client is set up.
	SetupErr error
}

// snapshot returns what is known now.
func (a *activity) snapshot() activitySnapshot {
	a.mu.Lock()
	defer a.mu.Unlock()

	now := time.Now()
	s := activitySnapshot{InFlight: a.inFlight, LastAnswer: a.lastAnswer, Waiting: a.waits.Len()}

	if front := a.waits.Front(); front != nil {
		oldest := front.Value.(*trackedWait)
		s.Cause = oldest.cause
		s.Since = oldest.since
	}
	if silence := a.silence(now); silence >= silenceLimit {
		s.Silence = silence
	}
	s.SetupErr = a.setup.currentErrors().current
	return s
}

// silence returns for how long requests have been going unanswered. It does not grow while
// nothing is in flight.
func (a *activity) silence(now time.Time) time.Duration {
	if a.silentSince.IsZero() || a.hasForgottenSilence(now) {
		return 0
	}

	// A rest counts only once a request after it has gone unanswered too.
	untilLastUnanswered := a.lastUnanswered.Sub(a.silentSince)
	if a.inFlight > 0 {
		return max(untilLastUnanswered, now.Sub(a.silentSince)-a.lastRest)
	}
	return untilLastUnanswered
}
