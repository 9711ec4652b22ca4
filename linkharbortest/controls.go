package linkharbortest

// This file holds the methods with which a test changes the Server.

import (
	"encoding/json"
	"fmt"
	"net/http"
	"time"

	"github.com/linkharbor/linkharbor"
)

// SetPages replaces the pages that GET /v1/pages lists. The default is none. It panics if
// the Raw field of a page is not JSON.
func (s *Server) SetPages(pages ...linkharbor.Page) {
	if pages == nil {
		// A nil slice would be sent as null, and the service sends a list.
		pages = []linkharbor.Page{}
	}

	body, err := json.Marshal(map[string][]linkharbor.Page{"items": pages})
	if err != nil {
		panic(fmt.Sprintf("linkharbortest: SetPages: %v", err))
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	s.pageList = body
}

// Handle adds a route, with a pattern as for [http.ServeMux]. It may replace the built-in
// "GET /v1/pages". It panics if the pattern is malformed or conflicts with an earlier one.
//
// The handler gets only requests that have a valid token and are within the limits, and it
// may call the Server's methods. As with the service, a request does not count against
// the limits if the handler answers 400, 401, 403 with the code insufficient_scope, or 422
// with the code validation_failed.
func (s *Server) Handle(pattern string, handler http.HandlerFunc) {
	s.routes.Handle(pattern, handler)
}

// SetClockSkew puts the server's clock ahead of the local one by skew, or behind it if
// skew is negative. That moves the Date header, and the start of each minute and day.
// The default is 0.
func (s *Server) SetClockSkew(skew time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.clockSkew = skew
}

// SetLatency sets how long a round trip takes. The request takes half of that time to
// arrive, and the reply takes the other half. The default is 0.
func (s *Server) SetLatency(roundTrip time.Duration) {
	s.SetLatencyFunc(func() time.Duration { return roundTrip / 2 })
}

// SetLatencyFunc is like [Server.SetLatency], for a latency that varies. The Server calls
// leg once for each request and once for each reply, to learn how long that one travels.
// Calls to leg never overlap, and leg must not call the Server's methods.
func (s *Server) SetLatencyFunc(leg func() time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.legTime = leg
}

// SetMaxBodyBytes sets the size of body above which an API request gets a 413 with the
// code request_too_large. The default is 64 KB; the service's own limit depends on the
// endpoint. Token exchanges and ingest are not affected.
func (s *Server) SetMaxBodyBytes(n int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.maxBodyBytes = n
}

// SetRequestsKept sets how many of the latest requests are kept, with their bodies, for
// [Server.Requests]. The default is 10,000. Set it to 0 to save memory in a Server that runs
// for a long time. [Server.Stats] counts all requests either way.
func (s *Server) SetRequestsKept(n int) {
	s.mu.Lock()
	defer s.mu.Unlock()

	s.log.limit = max(n, 0)
	s.log.trim()
}

// SetLimit sets how many requests are allowed in each whole minute of the server's clock.
// Further ones get a 429 with the code rate_limited. The default is 600. What the current
// minute has already used still counts.
func (s *Server) SetLimit(limit int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.minute.limit = limit
}

// Spend uses up to n requests of this minute's limit, as another program of the workspace
// would. It returns how many of them the limit allowed. They do not show in
// [Server.Requests] or [Server.Stats], and use none of the daily quota.
func (s *Server) Spend(n int) (allowed int) {
	s.mu.Lock()
	defer s.mu.Unlock()

	s.minute.advanceTo(s.now())
	allowed = min(max(n, 0), s.minute.remaining())
	s.minute.used += allowed
	return allowed
}

// SetDailyQuota turns the daily quota on, or replaces its state. The default is to have
// no daily quota, and to send none of its headers.
func (s *Server) SetDailyQuota(q DailyQuota) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.daily = newDailyCounter(q, s.now())
}

// AddKey lets another API key into the workspace, or gives a known key a new secret.
// All keys count against the same limit.
func (s *Server) AddKey(id, secret string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.auth.addKey(id, secret)
}

// AddBearerToken makes the Server accept token as a bearer, with no exchange. The token
// never expires. It is meant for a client that has [linkharbor.WithBearerToken].
func (s *Server) AddBearerToken(token string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.auth.addFixedToken(token)
}

// RevokeKey removes an API key. An exchange of that key then gets a 401, and so does a
// request with a token that was issued for it.
func (s *Server) RevokeKey(id string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.auth.revokeKey(id)
}

// ExpireTokens ends every token that an exchange has issued, so that a request with one
// of them gets a 401. Tokens from [Server.AddBearerToken] stay valid.
func (s *Server) ExpireTokens() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.auth.expireTokens()
}

// SetSigningKey makes ingest check signatures against key. An event whose signature is wrong
// gets a 401 with the code signature_invalid. As with the service, one that has none is
// accepted; see [Server.RequireSignature]. One whose signature is right needs no secret.
// The default is the empty key, with which signatures are ignored.
func (s *Server) SetSigningKey(key string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.ingest.signingKey = key
}

// RequireSignature says whether ingest refuses an event that has no signature, with a 401 and
// the code signature_invalid. That shows whether a program signs its events. The default is
// false, since the service accepts such an event on its secret alone. It has no effect until
// [Server.SetSigningKey] has set a key.
func (s *Server) RequireSignature(required bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.ingest.requiresSignature = required
}

// Inject adds faults, behind those that were added before. If several could apply to a
// request, only the first does. Like [Server.Handle], it panics on a malformed pattern.
func (s *Server) Inject(faults ...Fault) {
	s.mu.Lock()
	defer s.mu.Unlock()

	for _, fault := range faults {
		s.faults.add(fault, time.Now())
	}
}

// ClearFaults removes all faults. A request that already hangs goes on hanging.
func (s *Server) ClearFaults() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.faults = faultList{}
}
