package pacer

import (
	"time"

	"github.com/linkharbor/linkharbor/internal/pacer/rule"
	"github.com/linkharbor/linkharbor/internal/wire"
)

// Known holds the best known figures: a late reply never raises them.
type Known struct {
	Figures    wire.Figures // Rate is the user bucket's
	ObservedAt time.Time
	ResetAt    time.Time
	dayEnds    time.Time // on the local clock
	SharingErr error     // why the fleet's store is not in use

	// Counts of sends when each part was set: a higher serial is newer.
	rateAfter, creditsAfter, ipsAfter uint64
}

// At shows a minute or a day that has ended by now as unspent.
func (k Known) At(now time.Time) Known {
	if rate := &k.Figures.Rate; !now.Before(k.ResetAt) {
		rate.Remaining, k.ResetAt = rate.Limit, time.Time{}
	}
	if day := &k.Figures.Daily; !now.Before(k.dayEnds) {
		*day = wire.Daily{Limit: day.Limit, Used: wire.Count{Known: true}, Free: day.Limit}
	}
	return k
}

func (k *Known) learnRate(serial uint64, r rule.Reply, current bool, lowest int, resetAt time.Time, sends uint64) {
	rate := r.Figures.Rate
	switch {
	case rate.Limit == 0:
		return
	case current && r.Result == rule.Throttled:
	case current:
		rate.Remaining = lowest
	case serial <= k.rateAfter:
		return
	}
	rate.Bucket = userBucket
	k.Figures.Rate, k.ResetAt, k.rateAfter = rate, resetAt, sends
}

func (k *Known) learnAccount(serial uint64, r rule.Reply, sends uint64) {
	f := r.Figures
	if f != (wire.Figures{}) {
		k.ObservedAt = r.Received
	}
	if f.Credits != "" && f.Credits != k.Figures.Credits && (serial > k.creditsAfter || f.Credits.Cmp(k.Figures.Credits) < 0) {
		k.Figures.Credits, k.creditsAfter = f.Credits, sends
	}
	if f.IPsUsed.Known && f.IPsLimit.Known && serial > k.ipsAfter {
		k.Figures.IPsUsed, k.Figures.IPsLimit, k.ipsAfter = f.IPsUsed, f.IPsLimit, sends
	}
}
