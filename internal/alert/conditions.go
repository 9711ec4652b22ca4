package alert

import (
	"github.com/linkharbor/linkharbor/internal/ratelimit"
	"github.com/linkharbor/linkharbor/internal/wire"
)

// Kind names a condition.
type Kind string

// These are the conditions. Their text is public, as the root package's AlertKind.
const (
	// MinuteLow holds while little is left of the minute's budget.
	MinuteLow Kind = "minute_low"

	// DailyLow holds while little is left of the free daily quota.
	DailyLow Kind = "daily_low"

	// SpendingCredits holds while the free quota is gone and credits pay for calls.
	SpendingCredits Kind = "spending_credits"

	// CreditsLow holds while the balance is low, on an account that has been seen with credits.
	CreditsLow Kind = "credits_low"

	// IPSlotsFull holds while one more address would block the key.
	IPSlotsFull Kind = "ip_slots_full"

	// NetworkAhead holds while others on the same network have used much of the daily quota.
	NetworkAhead Kind = "network_ahead"

	// SharedBudgetDown holds while the store of the shared budget cannot be used.
	SharedBudgetDown Kind = "shared_budget_down"

	// Outage holds while a circuit breaker reports an endpoint or the service as down.
	Outage Kind = "outage"

	// KeyRefused holds from when the key is refused until a request gets through.
	KeyRefused Kind = "key_refused"

	// KeyLocked holds while failed exchanges have locked the key and the address.
	KeyLocked Kind = "key_locked"
)

// Thresholds says when conditions begin. Users set it as the root package's AlertThresholds.
type Thresholds struct {
	// MinuteLow and DailyLow are shares of their limits. Each condition holds when that share is
	// left, or less.
	MinuteLow float64
	DailyLow  float64

	// NetworkAhead is a share of the daily limit. The condition begins when others have used more.
	NetworkAhead float64

	// CreditsLow is a balance. The condition holds below it.
	CreditsLow wire.Decimal
}

// State is what the client knows at one moment.
type State struct {
	// Known holds the rate limiter's best reading of the quota headers.
	ratelimit.Known

	// OutageErr is the latest failure while an endpoint or the service is down, and otherwise nil.
	OutageErr error

	// RefusalErr is nil unless the key is refused, and LockErr unless it is locked.
	RefusalErr error
	LockErr    error
}

// Change says that a condition began or cleared.
type Change struct {
	Kind Kind

	// Active is true if the condition began, and false if it cleared.
	Active bool

	// State is what the client knew then.
	State State
}

// conditions remembers which conditions hold, so that each change is told only once. Its zero value
// has none that hold. It is not safe for concurrent use.
type conditions struct {
	active map[Kind]bool

	// hadCredits says that a balance above zero has been seen. An account that has never had credits
	// is not low on them.
	hadCredits bool
}

// update records which conditions hold after an attempt, and returns those that have changed.
//
// It looks at a condition only if the headers for it are in onReply, so an absent header neither raises nor
// clears anything. But it takes the values from state, which has the best known ones, so a late reply with
// old values changes nothing.
func (c *conditions) update(onReply wire.QuotaHeaders, state State, t Thresholds) []Change {
	if c.active == nil {
		c.active = map[Kind]bool{}
	}

	best := state.QuotaHeaders
	if best.Credits.Positive() {
		c.hadCredits = true
	}

	var changes []Change
	set := func(kind Kind, active bool) {
		if c.active[kind] == active {
			return
		}
		c.active[kind] = active
		changes = append(changes, Change{Kind: kind, Active: active, State: state})
	}

	showsRate := onReply.Rate.Limit > 0 && best.Rate.Limit > 0
	if showsRate {
		set(MinuteLow, isLow(best.Rate.Remaining, best.Rate.Limit, t.MinuteLow))
	}

	room := best.Daily.Room()
	showsRoom := onReply.Daily.Room().Known && room.Known
	if showsRoom && best.Daily.Limit.Known {
		set(DailyLow, isLow(room.N, best.Daily.Limit.N, t.DailyLow))
	}
	if showsRoom && best.Credits != "" {
		set(SpendingCredits, room.N == 0 && best.Credits.Positive())
	}

	showsCredits := onReply.Credits != ""
	if showsCredits && c.hadCredits {
		set(CreditsLow, best.Credits.Cmp(t.CreditsLow) < 0)
	}

	showsIPs := onReply.IPsUsed.Known && best.IPsLimit.N > 0
	if showsIPs {
		set(IPSlotsFull, best.IPsUsed.N >= best.IPsLimit.N)
	}

	showsNetwork := onReply.Daily.Network.Known && best.Daily.Network.Known
	if showsNetwork && best.Daily.Used.Known {
		set(NetworkAhead, c.networkIsAhead(best.Daily, t.NetworkAhead))
	}

	// These depend on no header.
	set(SharedBudgetDown, state.SharingErr != nil)
	set(Outage, state.OutageErr != nil)
	set(KeyRefused, state.RefusalErr != nil)
	set(KeyLocked, state.LockErr != nil)

	return changes
}

// isLow reports whether left is no more than the given share of limit.
func isLow(left, limit int, share float64) bool {
	return float64(left) <= share*float64(limit)
}

// networkIsAhead reports whether others on the network have used more than the given share of the
// daily limit.
func (c *conditions) networkIsAhead(daily wire.Daily, share float64) bool {
	usedByOthers := float64(daily.Network.N - daily.Used.N)
	threshold := share * float64(daily.Limit.N)

	// The server's two counters need not move in step. So that the alert does not come and go, it
	// clears only at half the threshold.
	if c.active[NetworkAhead] {
		threshold /= 2
	}
	return usedByOthers > threshold
}
