package alert

import (
	"github.com/linkharbor/linkharbor/internal/pacer"
	"github.com/linkharbor/linkharbor/internal/wire"
)

// Kind names a condition.
type Kind string

// The kinds. Their text is public, through the root package's AlertKind.
const (
	MinuteLow        Kind = "minute_low"
	DailyLow         Kind = "daily_low"
	SpendingCredits  Kind = "spending_credits"
	CreditsLow       Kind = "credits_low"
	IPSlotsFull      Kind = "ip_slots_full"
	NetworkAhead     Kind = "network_ahead"
	SharedBudgetDown Kind = "shared_budget_down"
	Outage           Kind = "outage"
)

// Thresholds is the root package's AlertThresholds, where it is documented.
type Thresholds struct {
	MinuteLow, DailyLow, NetworkAhead float64
	CreditsLow                        wire.Decimal
}

// State is what the client knows.
type State struct {
	pacer.Known
	OutageErr error // the latest failure, while the gate is closed
}

type conditions struct {
	active     map[Kind]bool
	hadCredits bool
}

// judge looks at the conditions whose headers were on the reply, but goes by the
// best known figures, so that a late reply changes nothing.
func (c *conditions) judge(onReply wire.Figures, state State, t Thresholds) (changes []Change) {
	if c.active == nil {
		c.active = map[Kind]bool{}
	}
	set := func(kind Kind, active bool) {
		if c.active[kind] != active {
			c.active[kind], changes = active, append(changes, Change{kind, active, state})
		}
	}
	f := state.Figures
	daily, room := f.Daily, f.Daily.Room()
	hasRoom := onReply.Daily.Room().Known && room.Known
	if onReply.Rate.Limit > 0 && f.Rate.Limit > 0 {
		set(MinuteLow, float64(f.Rate.Remaining) <= t.MinuteLow*float64(f.Rate.Limit))
	}
	if hasRoom && daily.Limit.Known {
		set(DailyLow, float64(room.N) <= t.DailyLow*float64(daily.Limit.N))
	}
	if hasRoom && f.Credits != "" {
		set(SpendingCredits, room.N == 0 && f.Credits.Positive())
	}
	if c.hadCredits = c.hadCredits || f.Credits.Positive(); onReply.Credits != "" && c.hadCredits {
		set(CreditsLow, f.Credits.Cmp(t.CreditsLow) < 0)
	}
	if onReply.IPsUsed.Known && f.IPsLimit.N > 0 {
		set(IPSlotsFull, f.IPsUsed.N >= f.IPsLimit.N)
	}
	if onReply.Daily.Network.Known && daily.Network.Known && daily.Used.Known {
		lead, threshold := float64(daily.Network.N-daily.Used.N), t.NetworkAhead*float64(daily.Limit.N)
		if c.active[NetworkAhead] {
			threshold /= 2 // the two counters need not move in step
		}
		set(NetworkAhead, lead > threshold)
	}
	set(SharedBudgetDown, state.SharingErr != nil)
	set(Outage, state.OutageErr != nil)
	return changes
}
