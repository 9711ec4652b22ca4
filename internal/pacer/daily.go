package pacer

import (
	"time"

	"github.com/linkharbor/linkharbor/internal/serverclock"
	"github.com/linkharbor/linkharbor/internal/wire"
)

const (
	dailyBrakeShare = 0.1
	dailyMaxGap     = 2 * time.Second
	// Credits can be bought at any time, so a spent quota is tried this often.
	spentProbeEvery = time.Minute
)

// daily is the state of the daily quota, which all buckets draw on.
type daily struct {
	figures      wire.Daily
	figuresAfter uint64    // a count of sends
	validUntil   time.Time // on the local clock
	resetKnown   bool
	unseen       int // cost of requests since then that brought no figures
	inFlight     int // cost
	hasCredits   bool
	servesBeyond bool
	silentUntil  time.Time // a success came with no figures

	lastSend time.Time
	lastCost int

	spentUntil, spentRetryAt, nextProbe time.Time
	spentAfter                          uint64
	spentErr                            error
}

// room is the free quota left, not counting requests in flight.
func (d *daily) room(now time.Time) (int, bool) {
	room := d.figures.Room()
	return room.N - d.unseen, room.Known && now.Before(d.validUntil)
}

func (d *daily) judge(req Request, config *Config, now time.Time) verdict {
	if now.Before(d.spentUntil) && now.Before(d.nextProbe) {
		return verdict{cause: DailySpent, until: d.spentRetryAt, final: true, err: d.spentErr}
	}
	room, known := d.room(now)
	if config.FreeOnly {
		if v := d.judgeFreeOnly(req.Cost+config.FreeMargin, room, known, now); v.cause != none {
			return v
		}
	}
	// Credits are no way out for a client that will not spend them.
	spreadsFreeQuota := config.FreeOnly && config.SpreadDaily
	paysOn := (d.hasCredits || d.servesBeyond) && !spreadsFreeQuota
	if !known || req.Urgent || paysOn {
		return verdict{}
	}
	room -= d.inFlight
	gap := dailyBrakeGap(room, d.figures.Limit.N)
	if config.SpreadDaily && d.resetKnown && room > 0 {
		gap = spreadGap(room, d.lastCost, d.validUntil.Sub(d.lastSend))
	}
	if until := d.lastSend.Add(gap); until.After(now) {
		return verdict{cause: DailyBrake, until: until}
	}
	return verdict{}
}

func (d *daily) judgeFreeOnly(need, room int, known bool, now time.Time) verdict {
	switch {
	case known && room < need:
		return verdict{cause: FreeSpent, until: d.validUntil, final: true}
	case !known && now.Before(d.silentUntil):
		return verdict{cause: NoFigures, final: true}
	case d.inFlight > 0 && (!known || room-d.inFlight < need):
		return verdict{cause: Probe}
	}
	return verdict{}
}

// dailyBrakeGap grows from nothing to dailyMaxGap over the last of the quota.
func dailyBrakeGap(room, limit int) time.Duration {
	start := dailyBrakeShare * float64(limit)
	if float64(max(room, 0)) >= start {
		return 0
	}
	depth := 1 - float64(max(room, 0))/start
	return time.Duration(float64(dailyMaxGap) * depth * depth)
}

// spreadGap gives the last call its share of the time left.
func spreadGap(room, lastCost int, left time.Duration) time.Duration {
	return time.Duration(float64(left) * float64(lastCost) / (float64(room) + float64(lastCost)))
}

func (d *daily) send(cost int, now time.Time) {
	d.inFlight += cost
	d.lastSend, d.lastCost = now, cost
	d.nextProbe = now.Add(spentProbeEvery)
}

func (d *daily) finish(t Ticket, r Reply, clock *serverclock.Clock, now time.Time, sends uint64) {
	d.inFlight -= t.cost
	if r.Figures.Credits != "" {
		d.hasCredits = r.Figures.Credits.Positive()
	}
	_, known := d.room(now)
	switch {
	case r.Figures.Daily.Room().Known:
		d.read(t, r, clock, now, sends)
	case r.Result == Served && !known:
		d.silentUntil = now.Add(wire.MaxWait)
	case r.Result == Served || r.Result == Failed:
		d.unseen += t.cost
	}
	switch {
	case r.Result == Exhausted:
		d.servesBeyond = false
		d.spentAfter, d.spentErr, d.nextProbe = sends, r.Err, now.Add(spentProbeEvery)
		d.spentUntil, d.spentRetryAt = now.Add(r.Wait), now.Add(r.Wait)
		if r.Wait == 0 { // no reset was given: only a probe can tell
			d.spentUntil, d.spentRetryAt = now.Add(wire.MaxWait), d.nextProbe
		}
	case r.Result == Served && t.serial > d.spentAfter:
		d.spentUntil = time.Time{}
	}
}

func (d *daily) read(t Ticket, r Reply, clock *serverclock.Clock, now time.Time, sends uint64) {
	old, fresh := d.figures, r.Figures.Daily
	newer := t.serial > d.figuresAfter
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
	d.servesBeyond = fresh.Room().N == 0 && (d.servesBeyond || r.Result == Served && (wasEmpty || overdrawn))
	d.figures, d.figuresAfter, d.unseen, d.silentUntil = fresh, sends, 0, time.Time{}
	left := fresh.Reset.Sub(clock.Date(now))
	if d.resetKnown = left > 0; !d.resetKnown {
		left = wire.MaxWait
		if !fresh.Reset.IsZero() {
			left = spentProbeEvery // the reset is due, so look again soon
		}
	}
	d.validUntil = now.Add(min(left, wire.MaxWait))
}
