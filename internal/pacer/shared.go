package pacer

import (
	"context"
	"fmt"
	"time"

	"github.com/linkharbor/linkharbor/internal/timebox"
)

const (
	storeTimeout    = 250 * time.Millisecond
	storeRetryAfter = 2 * time.Second
	// A store books turns in this window and the next; anything later is garbage.
	storeHorizon = 2*time.Minute + 5*time.Second
	// A grant or a turn that lay unused for longer has been given to someone else.
	grantLife = time.Second
	minAskGap = 50 * time.Millisecond
)

// Claim and Grant mirror the root package's BudgetClaim and BudgetGrant, where
// they are documented.
type Claim struct {
	Bucket         string
	Now            time.Time
	Limit, Reserve int
	ReportOnly     bool
	SkipQueue      bool
	Turn           time.Time
	SeenAt         time.Time
	SeenTicket     int
	SeenRemaining  int
	HoldUntil      time.Time
}

// Grant answers a Claim.
type Grant struct {
	Ticket, Room int
	Next         time.Time
	Booked       bool
}

// ShareFunc makes one round trip to the fleet's store.
type ShareFunc func(context.Context, Claim) (Grant, error)

// sharing is the store's health.
type sharing struct {
	err     error
	retryAt time.Time
}

// grant is the store's leave for one send.
type grant struct {
	ticket, room int
	at           time.Time
}

// share is one bucket's dealings with the store. Times are on the server's clock.
type share struct {
	asking             bool
	grant              grant
	next, nextSkipping time.Time // when to ask again, in turn and out of turn
	booked             bool      // next is a turn of ours
	unreported         Claim
}

func (s *share) judge(skipQueue bool, serverNow, now time.Time) verdict {
	minute := serverNow.Truncate(time.Minute)
	if s.grant.ticket > 0 && serverNow.Sub(s.grant.at).Abs() < grantLife && !s.grant.at.Before(minute) {
		return verdict{}
	}
	next := s.next
	if skipQueue {
		next = s.nextSkipping
	}
	if wait := next.Sub(serverNow); !s.asking && wait > 0 && wait <= storeHorizon {
		return verdict{cause: Fleet, until: now.Add(wait), firm: next.Sub(minute) >= time.Minute}
	}
	return verdict{cause: Fleet, ask: !s.asking}
}

func (s *share) take() grant {
	g := s.grant
	s.grant = grant{}
	return g
}

// claim starts a Claim with all that the store has not yet heard.
func (p *Pacer) claim(b *bucket, now time.Time) Claim {
	c := b.share.unreported
	b.share.unreported = Claim{}
	c.Bucket, c.Now, c.Limit = b.name, p.clock.Time(now), b.limit
	if hold := b.holdUntil.Sub(now); hold > 0 {
		c.HoldUntil = c.Now.Add(min(hold, time.Minute))
	}
	return c
}

// ask gets the store's answer for the head of the queue, in the background.
func (p *Pacer) ask(b *bucket, req Request, now time.Time) {
	s, c := &b.share, p.claim(b, now)
	c.SkipQueue = req.Urgent || b.ramp.opensJob()
	if !req.Urgent {
		c.Reserve = b.reserve(&p.config)
	}
	if !c.SkipQueue && s.booked && c.Now.Sub(s.next) < grantLife {
		c.Turn = s.next
	}
	s.asking = true
	go p.roundTrip(c, func(g Grant, err error) {
		s.asking = false
		if err != nil {
			return
		}
		s.grant = grant{ticket: g.Ticket, room: g.Room, at: c.Now}
		if floor := c.Now.Add(minAskGap); g.Ticket <= 0 && !g.Booked && g.Next.Before(floor) {
			g.Next = floor
		}
		if c.SkipQueue {
			s.nextSkipping = g.Next
		} else {
			s.next, s.booked = g.Next, g.Booked
		}
	})
}

// noteForFleet keeps a reading for the next claim. News that cannot wait for
// one is returned, to be reported at once.
func (p *Pacer) noteForFleet(b *bucket, t Ticket, r Reply, current bool, now time.Time) (report Claim, isNews bool) {
	if p.config.Share == nil || !current {
		return Claim{}, false
	}
	isNews = r.Result == Throttled
	if !isNews {
		seen := Claim{SeenAt: p.clock.Time(now), SeenRemaining: r.Figures.Rate.Remaining}
		if b == t.bucket && t.grant.at.Truncate(time.Minute).Equal(b.minute) {
			seen.SeenTicket = t.grant.ticket
		}
		b.share.unreported = seen
		const surprise = 2 // less is only requests passing each other
		isNews = t.grant.room < 0 || seen.SeenRemaining+surprise < t.grant.room/2 ||
			seen.SeenRemaining == 0 && t.grant.room > surprise
	}
	if !isNews || p.sharing.err != nil {
		return Claim{}, false
	}
	return p.claim(b, now), true
}

// retrySharing tries a failed store again in the background, so no call waits for it.
func (p *Pacer) retrySharing(b *bucket, now time.Time) {
	if p.sharing.err != nil && !now.Before(p.sharing.retryAt) {
		p.sharing.retryAt = now.Add(storeRetryAfter)
		go p.report(p.claim(b, now))
	}
}

func (p *Pacer) report(c Claim) {
	c.ReportOnly = true
	p.roundTrip(c, func(Grant, error) {})
}

// roundTrip calls the store, and then apply under the lock.
func (p *Pacer) roundTrip(c Claim, apply func(Grant, error)) {
	g, err := timebox.Run(context.Background(), storeTimeout, func(ctx context.Context) (Grant, error) {
		return p.config.Share(ctx, c)
	})
	if wait := g.Next.Sub(c.Now); err == nil && wait > storeHorizon {
		err = fmt.Errorf("the store asks for a wait of %v", wait)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	now := time.Now()
	p.sharing = sharing{err: err, retryAt: now.Add(storeRetryAfter)}
	apply(g, err)
	p.dispatch(now)
}
