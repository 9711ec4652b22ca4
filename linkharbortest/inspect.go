package linkharbortest

// This file holds the methods with which a test looks at the Server.

import (
	"encoding/json"
	"slices"
)

// Requests returns the last 10,000 requests, oldest first. It includes token exchanges,
// ingest, and requests that met a [Fault]. [Server.SetRequestsKept] changes that number.
func (s *Server) Requests() []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.log.requests)
}

// Stats returns the counts of all requests since the Server was made.
func (s *Server) Stats() Stats {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.log.stats
}

// Remaining returns how many more requests this minute's limit allows.
func (s *Server) Remaining() int {
	s.mu.Lock()
	defer s.mu.Unlock()

	s.minute.advanceTo(s.now())
	return s.minute.remaining()
}

// DailyQuota returns the present state of the daily quota. That is the zero value until
// [Server.SetDailyQuota] has been called.
func (s *Server) DailyQuota() DailyQuota {
	s.mu.Lock()
	defer s.mu.Unlock()

	if s.daily == nil {
		return DailyQuota{}
	}
	s.daily.advanceTo(s.now())
	return s.daily.DailyQuota
}

// IngestedEvents returns the events that ingest has accepted, oldest first. An event that
// was sent again with the same id is listed once.
func (s *Server) IngestedEvents() []IngestedEvent {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.ingest.events)
}

// IngestedState returns the card that is on the page, as the JSON that was sent, or nil if
// there is none. That is the latest state of the type game_server or status. Like the
// service, the fake ignores a state of any other type.
func (s *Server) IngestedState() json.RawMessage {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.ingest.card
}
