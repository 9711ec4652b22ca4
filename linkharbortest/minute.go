package linkharbortest

import (
	"net/http"
	"strconv"
	"time"
)

// minuteCounter is the workspace's "user" bucket.
type minuteCounter struct {
	limit, used int
	start       time.Time
}

func (m *minuteCounter) remaining(now time.Time) int {
	if start := now.Truncate(time.Minute); !start.Equal(m.start) {
		m.start, m.used = start, 0
	}
	return max(m.limit-m.used, 0)
}

// SetLimit sets the requests allowed in each whole minute of the server's clock.
func (s *Server) SetLimit(limit int) { s.locked(func() { s.minute.limit = limit }) }

// Remaining returns what is left of this minute's limit.
func (s *Server) Remaining() (remaining int) {
	s.locked(func() { remaining = s.minute.remaining(s.now()) })
	return remaining
}

// Spend uses n requests of this minute as another program would, and returns how
// many of them were allowed.
func (s *Server) Spend(n int) (allowed int) {
	s.locked(func() {
		allowed = min(max(n, 0), s.minute.remaining(s.now()))
		s.minute.used += allowed
	})
	return allowed
}

// admit counts an API request, or answers it with a refusal and returns nil.
// undo takes the count back.
func (s *Server) admit(w http.ResponseWriter, r *http.Request, bodySize int) (undo func()) {
	now := s.now()
	defer s.describeQuota(w.Header())
	if !s.auth.accepts(r) {
		fail(w, http.StatusUnauthorized, errorBody{Message: "Missing or expired token"}) // no code is documented
		return nil
	}
	if s.minute.remaining(now) == 0 {
		wait := wholeSeconds(s.minute.start.Add(time.Minute).Sub(now))
		w.Header().Set("Retry-After", strconv.Itoa(wait))
		fail(w, http.StatusTooManyRequests, errorBody{Code: "rate_limited", Message: "Too many requests", RetryAfterSec: wait})
		return nil
	}
	refund, ok := s.daily.charge(w, r, now)
	if !ok {
		return nil
	}
	s.minute.used++
	if bodySize > s.maxBody {
		fail(w, http.StatusRequestEntityTooLarge, errorBody{
			Code: "request_too_large", Message: "Request too large",
			Details: map[string]int{"max_bytes": s.maxBody, "max_kb": s.maxBody >> 10},
		})
		return nil
	}
	counted := s.minute.start
	return func() {
		if s.minute.start.Equal(counted) {
			s.minute.used--
		}
		refund()
		s.describeQuota(w.Header())
	}
}

func (s *Server) describeQuota(h http.Header) {
	h.Set("X-RateLimit-Limit", strconv.Itoa(s.minute.limit))
	h.Set("X-RateLimit-Remaining", strconv.Itoa(s.minute.remaining(s.now())))
	h.Set("X-RateLimit-Bucket", "user")
	s.daily.describe(h, s.now())
}
