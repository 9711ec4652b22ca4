package fleet

import (
	"time"

	"github.com/linkharbor/linkharbor/internal/pacer/rule"
)

const (
	// A pass or a turn that lay unused for longer has been given to someone else.
	passLife  = time.Second
	minAskGap = 50 * time.Millisecond
)

// Pass is the store's leave for one send.
type Pass struct {
	ticket, room int
	at           time.Time
}

// Share is one bucket's dealings with the store. It is pure. Times are on the clock
// whose whole minutes are the windows, unless they are called local.
type Share struct {
	asking             bool
	pass               Pass
	next, nextSkipping time.Time // when to ask again, in turn and out of turn
	booked             bool      // next is a turn of ours
	unreported         Claim
}

// Judge lets a request go if the store has given leave.
func (s *Share) Judge(skipQueue bool, now, local time.Time) rule.Verdict {
	minute := now.Truncate(time.Minute)
	if s.pass.ticket > 0 && now.Sub(s.pass.at).Abs() < passLife && !s.pass.at.Before(minute) {
		return rule.Verdict{}
	}
	next := s.next
	if skipQueue {
		next = s.nextSkipping
	}
	if wait := next.Sub(now); !s.asking && wait > 0 && wait <= storeHorizon {
		return rule.Verdict{Cause: rule.Fleet, Until: local.Add(wait), Firm: next.Sub(minute) >= time.Minute}
	}
	return rule.Verdict{Cause: rule.Fleet, Ask: !s.asking}
}

// Take uses up the leave.
func (s *Share) Take() (pass Pass) {
	pass, s.pass = s.pass, Pass{}
	return pass
}

// PutBack keeps the leave of a request that never left for the next one.
func (s *Share) PutBack(pass Pass) {
	if s.pass.ticket == 0 {
		s.pass = pass
	}
}

// Tell adds to c all that the store has not yet heard.
func (s *Share) Tell(c Claim) Claim {
	c.SeenAt, c.SeenTicket, c.SeenRemaining = s.unreported.SeenAt, s.unreported.SeenTicket, s.unreported.SeenRemaining
	s.unreported = Claim{}
	return c
}

// Ask completes a claim for leave to send. Answered must follow.
func (s *Share) Ask(c Claim) Claim {
	if !c.SkipQueue && s.booked && c.Now.Sub(s.next) < passLife {
		c.Turn = s.next
	}
	s.asking = true
	return s.Tell(c)
}

// Answered takes in the store's answer to a claim from Ask.
func (s *Share) Answered(c Claim, g Grant, err error) {
	if s.asking = false; err != nil {
		return
	}
	s.pass = Pass{ticket: g.Ticket, room: g.Room, at: c.Now}
	if floor := c.Now.Add(minAskGap); g.Ticket <= 0 && !g.Booked && g.Next.Before(floor) {
		g.Next = floor
	}
	if c.SkipQueue {
		s.nextSkipping = g.Next
	} else {
		s.next, s.booked = g.Next, g.Booked
	}
}

// Saw keeps a reading of the current window for the next claim, and reports whether
// it is news that cannot wait for one.
func (s *Share) Saw(pass Pass, remaining int, now time.Time) (isNews bool) {
	const surprise = 2 // less is only requests passing each other
	s.unreported = Claim{SeenAt: now, SeenRemaining: remaining}
	if pass.at.Truncate(time.Minute).Equal(now.Truncate(time.Minute)) {
		s.unreported.SeenTicket = pass.ticket
	}
	return pass.room < 0 || remaining+surprise < pass.room/2 || remaining == 0 && pass.room > surprise
}
