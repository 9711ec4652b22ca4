package daily

import (
	"time"

	"github.com/linkharbor/linkharbor/internal/pacer/rule"
	"github.com/linkharbor/linkharbor/internal/wire"
)

const (
	// A request that got no answer may still be on its way for as long as an attempt lasts.
	settleTime = 30 * time.Second
	// A batch leaves this many units for recounts, some of which may be lost too.
	recountUnits = 8
)

// guard keeps calls to the free quota. It takes every request that brought no figures
// to have been charged, until a later reading shows what was.
type guard struct {
	doubt      int       // the cost of those requests
	doubtAfter uint64    // a count of sends
	settledAt  time.Time // a request sent from then on reads a count that has them all
	dayEnds    time.Time // of the figures, or of a later day that has had none
	silent     time.Time // a success came with no figures, and none are expected until then
}

// account is what the guard needs to know of the quota.
type account struct {
	room, limit wire.Count // room is unknown once its day has ended
	inFlight    int
}

func (g *guard) judge(cost, margin int, a account, now time.Time) rule.Verdict {
	for !g.dayEnds.IsZero() && !now.Before(g.dayEnds) {
		if g.settledAt.Before(g.dayEnds) {
			g.doubt = 0
		}
		g.dayEnds = g.dayEnds.Add(24 * time.Hour)
	}
	most := a.room
	if !most.Known {
		most = a.limit // the limit outlives the reset
	}
	spare := 0
	if g.doubt > 0 {
		if spare = 1; cost > 1 {
			spare = recountUnits
		}
	}
	sure := most.N - margin - g.doubt
	switch {
	case most.Known && (most.N-margin < cost || sure < 1 && a.inFlight == 0):
		return rule.Verdict{Cause: rule.FreeSpent, Until: g.dayEnds, Final: true}
	case !a.room.Known && now.Before(g.silent):
		return rule.Verdict{Cause: rule.NoFigures, Final: true}
	case a.inFlight > 0 && (!a.room.Known || sure-a.inFlight < cost+spare):
		return rule.Verdict{Cause: rule.Probe}
	case g.doubt == 0, most.Known && sure >= cost+spare, !most.Known && cost == 1:
		return rule.Verdict{}
	case now.Before(g.settledAt):
		return rule.Verdict{Cause: rule.DailyBrake, Until: g.settledAt}
	case cost > 1:
		return rule.Verdict{Cause: rule.InDoubt, Until: g.dayEnds, Final: true}
	}
	return rule.Verdict{}
}

func (g *guard) finish(serial uint64, cost int, r rule.Reply, roomKnown bool, at rule.Moment) {
	if r.Figures.Daily.Room().Known {
		if g.silent = (time.Time{}); serial > g.doubtAfter && !r.Sent.Before(g.settledAt) {
			g.doubt = 0
		}
		return
	}
	if r.Result == rule.Served && !roomKnown {
		g.silent = at.Now.Add(wire.MaxWait)
	}
	if r.Result != rule.Served && r.Result != rule.Failed {
		return
	}
	settledAt := at.Now
	if !r.Settled {
		settledAt = settledAt.Add(settleTime)
	}
	if g.doubt, g.doubtAfter = g.doubt+cost, at.Sends; settledAt.After(g.settledAt) {
		g.settledAt = settledAt
	}
}
