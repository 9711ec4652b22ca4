package linkharbortest

import (
	"net/http"
	"slices"
	"time"
)

const maxRequests = 10_000

// Request is one request that reached the Server.
type Request struct {
	At     time.Time // its arrival, on the local clock
	Method string
	URI    string // path and query, as sent
	Header http.Header
	Body   []byte
	Status int // 0 if the connection was dropped or hung
	// Applied says that the service handled it with a 2xx, whatever a fault made of the reply.
	Applied bool
}

// Stats counts all requests so far.
type Stats struct {
	Exchanges int // requests for a token, failed ones too
	Calls     int // all other requests
	// RateLimited and Unauthorized count the 429s and 401s among Calls.
	RateLimited, Unauthorized int
}

// Requests returns the last 10,000 requests, token exchanges too, oldest first.
func (s *Server) Requests() (requests []Request) {
	s.locked(func() { requests = slices.Clone(s.requests) })
	return requests
}

// Stats returns the counts.
func (s *Server) Stats() (stats Stats) {
	s.locked(func() { stats = s.stats })
	return stats
}

func (s *Server) record(r Request) {
	s.requests = append(s.requests[max(len(s.requests)-maxRequests+1, 0):], r)
	if r.URI == tokenPath {
		s.stats.Exchanges++
		return
	}
	s.stats.Calls++
	switch r.Status {
	case http.StatusTooManyRequests:
		s.stats.RateLimited++
	case http.StatusUnauthorized:
		s.stats.Unauthorized++
	}
}
