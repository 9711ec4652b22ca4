package breaker

// This file says what is down, for errors, alerts and Health.

import "time"

// Unavailable says why calls are held. It is also the error of a call that cannot wait.
type Unavailable struct {
	// Since is when the trouble began, and Until is when the next request may go. That can be past.
	Since time.Time
	Until time.Time

	// Last is the latest failure.
	Last error

	// Unconfirmed says that no health check has been answered yet, so that nothing may be wrong at all.
	Unconfirmed bool

	// IsOnlyEndpoint says that a health check has shown the rest of the service to be working.
	IsOnlyEndpoint bool
}

func (*Unavailable) Error() string {
	return "the service is unavailable"
}

// Trouble returns what is known to be down, or nil. Of several endpoints, it returns the one that has
// been down for longest.
func (s *Set) Trouble() *Unavailable {
	s.mu.Lock()
	defer s.mu.Unlock()

	now := time.Now()

	var oldest *breaker
	for _, b := range s.breakers {
		isOlder := oldest == nil || b.trippedAt.Before(oldest.trippedAt)
		if b.isDown() && isOlder && !s.isOutdated(b, now) {
			oldest = b
		}
	}
	return s.unavailable(oldest, new(Call), now)
}

// TroubleFor returns what holds up the calls to the endpoint of c, or nil.
func (s *Set) TroubleFor(c *Call) *Unavailable {
	s.mu.Lock()
	defer s.mu.Unlock()

	return s.unavailable(s.breakerOf(c), c, time.Now())
}

// isOutdated reports whether the last failure at b is too long ago to be reported.
func (s *Set) isOutdated(b *breaker, now time.Time) bool {
	// The failures of a half-open breaker can be a minute apart, however busy it is.
	hasTriedLately := now.Sub(b.trials.lastAt) < idleLimitIfOthersWork
	isBetweenTrials := b.state == halfOpen && (b.waiters.Len() > 0 || hasTriedLately)

	if s.answeredAt.After(b.failedAt) && !isBetweenTrials {
		return now.Sub(b.failedAt) > idleLimitIfOthersWork
	}
	return now.Sub(b.failedAt) > idleLimit
}

// unavailable describes the hold of a 503, or else b, which may be nil. It returns nil if neither would
// hold up a call.
func (s *Set) unavailable(b *breaker, c *Call, now time.Time) *Unavailable {
	if now.Before(s.hold.Until) {
		return &Unavailable{Since: s.hold.Since, Until: s.hold.Until, Last: s.hold.Last}
	}
	if b == nil || b.state == closed {
		return nil
	}

	turnAt, _ := b.nextTurn(c)
	return &Unavailable{
		Since:          b.trippedAt,
		Until:          turnAt,
		Last:           b.lastErr,
		Unconfirmed:    !b.isDown(),
		IsOnlyEndpoint: b.lastCheckWorked,
	}
}
