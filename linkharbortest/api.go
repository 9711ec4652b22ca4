package linkharbortest

// This file answers API requests, which are all but token exchanges and ingest.

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strconv"
	"time"
)

// charge is what one request has cost. It is kept so that the cost can be refunded.
type charge struct {
	minute time.Time    // the start of the minute that counted the request
	daily  *dailyCharge // nil if there is no daily quota
}

// answerAPI counts a request against the limits, and runs its route.
//
// Some failures are free, but only the route's reply shows whether this is one. So the
// request is charged first, which keeps concurrent requests within the limit, and is
// refunded afterwards.
func (s *Server) answerAPI(w *httptest.ResponseRecorder, r *http.Request, body []byte) {
	charged, admitted := s.admit(w, r, len(body))
	if !admitted {
		return
	}

	s.runRoute(w, r)

	if isFreeFailure(w) {
		s.refund(charged, w.Header())
	}
}

// admit charges a request and reports true, or else writes a refusal to w and reports
// false. Either way it sets the quota headers.
func (s *Server) admit(w *httptest.ResponseRecorder, r *http.Request, bodySize int) (charged charge, admitted bool) {
	s.mu.Lock()
	defer s.mu.Unlock()

	// The headers are set last, so that they include this request. That works after a
	// refusal has been written too, because serve reads the recorder's headers later still.
	defer s.setQuotaHeaders(w.Header())

	if !s.auth.accepts(r) {
		// The vendor documents no error code for this.
		writeError(w, http.StatusUnauthorized, errorBody{Message: "Missing or expired token"})
		return charge{}, false
	}

	now := s.now()
	s.minute.advanceTo(now)
	if s.minute.remaining() == 0 {
		writeRateLimited(w, s.minute.end().Sub(now))
		return charge{}, false
	}

	if s.daily != nil {
		charged.daily = s.daily.chargeOrRefuse(w, r, now)
		if charged.daily == nil {
			return charge{}, false
		}
	}
	s.minute.used++
	charged.minute = s.minute.start

	// The size is looked at after the charge, since a 413 is not among the free failures.
	if bodySize > s.maxBodyBytes {
		writeTooLarge(w, s.maxBodyBytes)
		return charge{}, false
	}
	return charged, true
}

// runRoute runs the handler that the test gave for r, or else a built-in one.
func (s *Server) runRoute(w *httptest.ResponseRecorder, r *http.Request) {
	_, pattern := s.routes.Handler(r)
	hasHandler := pattern != ""
	_, fallbackPattern := s.fallbacks.Handler(r)
	hasFallback := fallbackPattern != ""
	listsPages := r.Method == http.MethodGet && r.URL.Path == "/v1/pages"

	switch {
	case listsPages && !hasHandler:
		s.writePageList(w)
	case hasFallback && !hasHandler:
		s.fallbacks.ServeHTTP(w, r)
	default:
		s.routes.ServeHTTP(w, r)
	}
}

func (s *Server) writePageList(w *httptest.ResponseRecorder) {
	s.mu.Lock()
	defer s.mu.Unlock()

	w.Header().Set("Content-Type", "application/json")
	_, _ = w.Write(s.pageList) // A recorder cannot fail.
}

// refund takes a charge back, and corrects the quota headers of the reply.
func (s *Server) refund(charged charge, header http.Header) {
	s.mu.Lock()
	defer s.mu.Unlock()

	// If a new minute has begun meanwhile, its count does not include this request.
	if s.minute.start.Equal(charged.minute) {
		s.minute.used--
	}
	if charged.daily != nil {
		charged.daily.refund()
	}

	s.setQuotaHeaders(header)
}

// setQuotaHeaders moves the counters on to the present time, and writes what is left of
// them to header. The caller must hold s.mu.
func (s *Server) setQuotaHeaders(header http.Header) {
	now := s.now()

	s.minute.advanceTo(now)
	s.minute.setHeaders(header)

	if s.daily != nil {
		s.daily.advanceTo(now)
		s.daily.setHeaders(header)
	}
}

// isFreeFailure reports whether reply is a failure that the service does not count.
func isFreeFailure(reply *httptest.ResponseRecorder) bool {
	switch reply.Code {
	case http.StatusBadRequest, http.StatusUnauthorized:
		return true
	case http.StatusForbidden:
		return errorCodeOf(reply) == "insufficient_scope"
	case http.StatusUnprocessableEntity:
		return errorCodeOf(reply) == "validation_failed"
	default:
		return false
	}
}

// errorCodeOf returns the error code in reply, or "" if its body does not fit errorBody.
func errorCodeOf(reply *httptest.ResponseRecorder) string {
	var body errorBody
	if err := json.Unmarshal(reply.Body.Bytes(), &body); err != nil {
		return ""
	}
	return body.Code
}

func writeRateLimited(w http.ResponseWriter, untilNextMinute time.Duration) {
	seconds := secondsRoundedUp(untilNextMinute)

	w.Header().Set("Retry-After", strconv.Itoa(seconds))
	writeError(w, http.StatusTooManyRequests, errorBody{
		Code:          "rate_limited",
		Message:       "Too many requests",
		RetryAfterSec: seconds,
	})
}

func writeTooLarge(w http.ResponseWriter, maxBytes int) {
	writeError(w, http.StatusRequestEntityTooLarge, errorBody{
		Code:    "request_too_large",
		Message: "Request too large",
		Details: map[string]int{
			"max_bytes": maxBytes,
			"max_kb":    maxBytes >> 10,
		},
	})
}
