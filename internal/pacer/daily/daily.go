// Package daily models the daily quota, which all buckets draw on. It is pure: it
// reads no clock and takes no lock.
package daily

import (
	"time"

	"github.com/linkharbor/linkharbor/internal/pacer/rule"
	"github.com/linkharbor/linkharbor/internal/wire"
)

const (
	brakeShare = 0.1
	maxGap     = 2 * time.Second
	// Credits can be bought at any time, so a spent quota is tried this often.
	spentProbeEvery = time.Minute
)

// Config holds a client's settings.
type Config struct {
	Spread, FreeOnly bool
	FreeMargin       int
}

// Model is the state of the quota.
type Model struct {
	Config Config

	figures      wire.Daily
	figuresAfter uint64    // a count of sends
	validUntil   time.Time // on the local clock
	resetKnown   bool
	unseen       int // cost of requests since then that brought no figures
	inFlight     int // cost
	hasCredits   bool
	servesBeyond bool
	guard        guard

	last Send

	spentUntil, spentRetryAt, nextProbe time.Time
	spentAfter                          uint64
	spentErr                            error
}

// room is the free quota left, not counting requests in flight.
func (d *Model) room(now time.Time) (int, bool) {
	room := d.figures.Room()
	return room.N - d.unseen, room.Known && now.Before(d.validUntil)
}

// Judge applies the day's rules.
func (d *Model) Judge(req rule.Request, now time.Time) rule.Verdict {
	if now.Before(d.spentUntil) && (now.Before(d.nextProbe) || now.Before(d.last.at.Add(spentProbeEvery))) {
		return rule.Verdict{Cause: rule.DailySpent, Until: d.spentRetryAt, Final: true, Err: d.spentErr}
	}
	room, known := d.room(now)
	if d.Config.FreeOnly {
		a := account{room: wire.Count{N: d.figures.Room().N, Known: known}, limit: d.figures.Limit, inFlight: d.inFlight}
		if v := d.guard.judge(req.Cost, d.Config.FreeMargin, a, now); v.Cause != rule.None {
			return v
		}
	}
	// Credits are no way out for a client that will not spend them.
	spreadsFreeQuota := d.Config.FreeOnly && d.Config.Spread
	paysOn := (d.hasCredits || d.servesBeyond) && !spreadsFreeQuota
	if !known || req.Urgent || paysOn {
		return rule.Verdict{}
	}
	room -= d.inFlight
	v := rule.Verdict{Cause: rule.DailyBrake, Until: d.last.at.Add(brakeGap(room, d.figures.Limit.N))}
	if d.Config.Spread && d.resetKnown && room > 0 {
		v.Until, v.Firm = d.last.at.Add(spreadGap(room, d.last.cost, d.validUntil.Sub(d.last.at))), true
		v.PerUnit = spreadGap(room, 1, d.validUntil.Sub(v.Until))
	}
	if !v.Until.After(now) {
		return rule.Verdict{}
	}
	return v
}

// brakeGap grows from nothing to maxGap over the last of the quota.
func brakeGap(room, limit int) time.Duration {
	start := brakeShare * float64(limit)
	if float64(max(room, 0)) >= start {
		return 0
	}
	depth := 1 - float64(max(room, 0))/start
	return time.Duration(float64(maxGap) * depth * depth)
}

// spreadGap gives the last call its share of the time left.
func spreadGap(room, lastCost int, left time.Duration) time.Duration {
	return time.Duration(float64(left) * float64(lastCost) / (float64(room) + float64(lastCost)))
}

// Figures returns the best known figures, and until when they hold.
func (d *Model) Figures() (wire.Daily, time.Time) { return d.figures, d.validUntil }

// Send is a request that left.
type Send struct {
	at   time.Time
	cost int
}

// Unsend takes back a request that never left, given what Send returned for it.
func (d *Model) Unsend(serial uint64, cost int, before Send, at rule.Moment) {
	if d.inFlight -= cost; serial == at.Sends {
		d.last = before
	}
}

// Send counts a request, and returns the one before it.
func (d *Model) Send(cost int, now time.Time) (before Send) {
	d.inFlight += cost
	before, d.last = d.last, Send{at: now, cost: cost}
	return before
}

// Finish learns from the reply to a request.
func (d *Model) Finish(serial uint64, cost int, r rule.Reply, at rule.Moment) {
	now, sends := at.Now, at.Sends
	d.inFlight -= cost
	if r.Figures.Credits != "" {
		d.hasCredits = r.Figures.Credits.Positive()
	}
	if d.Config.FreeOnly {
		_, known := d.room(now)
		d.guard.finish(serial, cost, r, known, at)
	}
	switch {
	case r.Figures.Daily.Room().Known:
		d.read(serial, r, at)
	case r.Result == rule.Served || r.Result == rule.Failed:
		d.unseen += cost
	}
	switch {
	case r.Result == rule.Exhausted:
		d.servesBeyond = false
		d.spentAfter, d.spentErr, d.nextProbe = sends, r.Err, now.Add(spentProbeEvery)
		d.spentUntil, d.spentRetryAt = now.Add(r.Wait), now.Add(r.Wait)
		if r.Wait == 0 { // no reset was given: only a probe can tell
			d.spentUntil, d.spentRetryAt = now.Add(wire.MaxWait), d.nextProbe
		}
	case r.Result == rule.Served && serial > d.spentAfter:
		d.spentUntil = time.Time{}
	}
}

func (d *Model) read(serial uint64, r rule.Reply, at rule.Moment) {
	now, sends := at.Now, at.Sends
	old, fresh := d.figures, r.Figures.Daily
	newer := serial > d.figuresAfter
	resetMoved := fresh.Reset.Sub(old.Reset)
	if old.Reset.IsZero() || fresh.Reset.IsZero() {
		resetMoved = 0
	}
	sameDay := now.Before(d.validUntil) && resetMoved < time.Hour && fresh.Used.N >= old.Used.N
	if sameDay {
		// An absent header takes back nothing that an earlier one said.
		if !fresh.Network.Known {
			fresh.Network = old.Network
		}
		if fresh.Reset.IsZero() {
			fresh.Reset = old.Reset
		}
	}
	if !newer && (resetMoved < -time.Hour || resetMoved < time.Hour && fresh.Room().N >= old.Room().N) {
		return
	}
	wasEmpty := sameDay && newer && old.Room() == wire.Count{Known: true}
	overdrawn := fresh.Limit.Known && max(fresh.Used.N, fresh.Network.N) > fresh.Limit.N
	d.servesBeyond = fresh.Room().N == 0 && (d.servesBeyond || r.Result == rule.Served && (wasEmpty || overdrawn))
	d.figures, d.figuresAfter, d.unseen = fresh, sends, 0
	left := fresh.Reset.Sub(at.Date)
	if d.resetKnown = left > 0; !d.resetKnown {
		left = wire.MaxWait
		if !fresh.Reset.IsZero() {
			left = spentProbeEvery // the reset is due, so look again soon
		}
	}
	d.validUntil = now.Add(min(left, wire.MaxWait))
	d.guard.dayEnds = d.validUntil
}
