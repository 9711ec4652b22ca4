package breaker

import (
	"maps"
	"net/url"
	"sync"
	"time"

	"github.com/linkharbor/linkharbor/internal/roundtrip"
)

// maxBreakers bounds the memory of a Set, unless calls are waiting at more breakers than this.
const maxBreakers = 512

// Call is what the breakers know of one call, across its attempts.
type Call struct {
	Endpoint uint64

	IsWrite      bool
	IsRepeatable bool // it may be sent again even if it has taken effect
	IsUrgent     bool

	// IsRetry says that the request has failed before. [Set.Failed] sets it, and so may the caller.
	IsRetry bool

	// CountsEachAttempt lets this call trip the breaker alone, before it runs out of retries.
	CountsEachAttempt bool

	// Sharers is how many other calls wait for this one's request. Its failure counts for each of them.
	Sharers int

	// counted is how many failures the call has added to the streak countedIn.
	counted   int
	countedIn *streak

	// hasChecked says that an urgent call has sent a health check. One is all that it can spare time for.
	hasChecked bool
}

// Failure is a 5xx or a network failure.
type Failure struct {
	// Err is the failure, as other calls get to see it.
	Err error

	// URL is the whole of what was asked for. It may hold secrets, and is only compared.
	URL url.URL

	// WasSent is false if what failed is the token exchange. Exchange is then its serial number, so
	// that it counts once however many calls were waiting for it.
	WasSent  bool
	Exchange uint64

	// Is500 says that the status was 500. That is the service's own error, whereas a gateway or the network
	// may have caused any other failure.
	Is500 bool

	// RetryAfter is the wait that a 503 has ordered, or 0.
	RetryAfter time.Duration
}

// Set holds the breakers of one client. It is safe for concurrent use.
//
// An attempt gets a [Permit] from [Set.Enter], and has [Set.Confirm] look at it again after its other
// waits. It then reports with [Set.Answered] or [Set.Failed].
type Set struct {
	// pageList is the health check of an endpoint that has no better one. It is nil if the client has no GET.
	pageList *roundtrip.Request

	// mu guards the fields below, and the breakers.
	mu       sync.Mutex
	breakers map[uint64]*breaker

	// answeredAt is when any request last showed the service to be working.
	answeredAt time.Time

	// hold is the latest wait that a 503 has ordered for all calls.
	hold Unavailable
}

// New returns a Set whose breakers are all closed.
func New(pageList *roundtrip.Request) *Set {
	return &Set{pageList: pageList, breakers: map[uint64]*breaker{}}
}

// breakerOf returns the breaker of c, which is made if it is new.
func (s *Set) breakerOf(c *Call) *breaker {
	b := s.breakers[c.Endpoint]
	if b == nil && len(s.breakers) >= maxBreakers {
		maps.DeleteFunc(s.breakers, func(_ uint64, b *breaker) bool { return b.waiters.Len() == 0 })
	}
	if b == nil {
		b = &breaker{pageList: s.pageList}
		s.breakers[c.Endpoint] = b
	}

	return b
}

// Answered records a reply that shows the service to be working, to a request that left at sentAt. goodGET is
// nil, unless that was a cheap GET which succeeded.
func (s *Set) Answered(c *Call, permit Permit, sentAt time.Time, goodGET *roundtrip.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()

	now := time.Now()
	s.answeredAt = now

	if permit.HealthCheck != nil {
		if permit.isOfThisGeneration() {
			permit.breaker.checkWorked()
		}
		return
	}

	// A request that left before the trip does not close the breaker. A success is often slower than a
	// gateway's 502, and each late one would let all the waiting writes into the outage.
	b := s.breakerOf(c)
	if b.state == closed || !sentAt.Before(b.trippedAt) {
		b.close()
	}

	if goodGET != nil {
		b.goodGET = *goodGET
	}
}

// Verdict says what a failure means for the call that had it.
type Verdict struct {
	// IsHeld says that the call's next attempt will wait here, so that it needs no backoff.
	IsHeld bool

	// IsFree says that the failure was part of an outage, and is not to use up a retry.
	IsFree bool

	// IsOnlyEndpoint says that a health check has shown the rest of the service to be working.
	IsOnlyEndpoint bool
}

// Failed records a 5xx or a network failure.
func (s *Set) Failed(c *Call, permit Permit, f Failure) Verdict {
	s.mu.Lock()
	defer s.mu.Unlock()

	now := time.Now()
	s.extendHold(f, now)

	if permit.HealthCheck != nil {
		if permit.isOfThisGeneration() {
			permit.breaker.checkFailed(f, now)
		}
		return Verdict{IsHeld: true, IsFree: true}
	}

	b := s.breakerOf(c)
	b.callFailed(c, f, now)

	waitsForOutage := b.state == open && !c.IsUrgent
	mayBeBadRequest := b.pageList == nil && f.Is500
	isFree := waitsForOutage && !mayBeBadRequest
	return Verdict{IsHeld: waitsForOutage || f.RetryAfter > 0, IsFree: isFree, IsOnlyEndpoint: b.lastCheckWorked}
}

// extendHold holds all calls for as long as a 503 has said.
func (s *Set) extendHold(f Failure, now time.Time) {
	until := now.Add(f.RetryAfter)
	if f.RetryAfter <= 0 || !until.After(s.hold.Until) {
		return
	}

	isSameOutage := !s.hold.Since.Before(s.answeredAt) && now.Sub(s.hold.Until) < idleLimit
	if !isSameOutage {
		s.hold.Since = now
	}

	s.hold.Until = until
	s.hold.Last = f.Err
}
