package linkharbortest

import (
	"net/http"
	"sync"
	"time"
)

const (
	defaultLimit        = 600
	defaultMaxBodyBytes = 64 << 10
)

// Server is a fake of the service, for one workspace. Make one with [New] or [Start].
// Its methods are safe for concurrent use, also while it answers requests.
type Server struct {
	// routes holds the handlers from Handle. A ServeMux has a lock of its own.
	routes *http.ServeMux

	// fallbacks holds the PUT and PATCH routes of collections. They are kept apart, so that a test
	// can give Handle a route of its own for the same requests.
	fallbacks *http.ServeMux

	// mu guards all the fields below, whose types have no lock of their own. It is not
	// held while a route's handler runs, so a handler may call the Server's methods.
	mu sync.Mutex

	clockSkew    time.Duration        // how far the server's clock is ahead of the local one
	legTime      func() time.Duration // how long the next request or reply takes to travel
	maxBodyBytes int                  // the largest body that an API request may have
	pageList     []byte               // the body of the reply to GET /v1/pages

	auth   authority
	minute minuteCounter
	daily  *dailyCounter // nil until SetDailyQuota is called
	ingest ingestEndpoint

	faults faultList
	log    requestLog
}

// New returns a Server that knows the key [KeyID] and allows 600 requests a minute.
// It has no pages, no daily quota, no latency and no faults.
func New() *Server {
	return &Server{
		routes:       http.NewServeMux(),
		fallbacks:    http.NewServeMux(),
		legTime:      func() time.Duration { return 0 },
		maxBodyBytes: defaultMaxBodyBytes,
		pageList:     []byte(`{"items":[]}`),
		auth:         newAuthority(),
		minute:       minuteCounter{limit: defaultLimit},
		log:          requestLog{limit: defaultRequestsKept},
	}
}

// now returns the time on the server's clock. That clock decides when a minute and a day
// begin, and what the Date header says. The caller must hold s.mu.
func (s *Server) now() time.Time {
	return time.Now().Add(s.clockSkew)
}
