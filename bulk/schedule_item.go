package bulk

// This file is what a call and the scheduler tell each other about an item.

import "github.com/linkharbor/linkharbor/internal/job"

// GotThrough implements job.Item.
func (s *scope) GotThrough() {
	s.stall.clear()

	if s.enclosing != nil {
		s.enclosing.GotThrough()
	}
}

// SetAside implements job.Item.
func (s *scope) SetAside() {
	s.crew.setAside(&s.seat)
}

// Situation implements job.Item.
func (s *scope) Situation() job.Situation {
	return job.Situation{
		InJob:      true,
		IsAlone:    s.workers == 1,
		CanMakeWay: s.mayLeaveOrder() && s.ledger.hasMore(),
		IsKnownBad: s.history.hasFailed,
	}
}

// Memory implements job.Item.
func (s *scope) Memory() *job.Memory {
	return &s.memory
}
