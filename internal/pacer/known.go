package pacer

import (
	"time"

	"github.com/linkharbor/linkharbor/internal/wire"
)

// Known holds the best known figures: a late reply never raises them.
type Known struct {
	Figures    wire.Figures // Rate is the user bucket's
	ObservedAt time.Time
	ResetAt    time.Time
	SharingErr error // why the fleet's store is not in use

	// Counts of sends when each part was set: a higher serial is newer.
	rateAfter, creditsAfter, ipsAfter uint64
}

// Known returns a copy of the best known figures.
func (p *Pacer) Known() Known {
	p.mu.Lock()
	defer p.mu.Unlock()
	known := p.known
	known.Figures.Daily, known.SharingErr = p.daily.figures, p.sharing.err
	return known
}

func (k *Known) learnRate(t Ticket, r Reply, b *bucket, current bool, resetAt time.Time, sends uint64) {
	rate := r.Figures.Rate
	switch {
	case rate.Limit == 0:
		return
	case current && r.Result == Throttled:
	case current:
		rate.Remaining = b.window.lowest
	case t.serial <= k.rateAfter:
		return
	}
	rate.Bucket = b.name
	k.Figures.Rate, k.ResetAt, k.rateAfter = rate, resetAt, sends
}

func (k *Known) learnAccount(t Ticket, r Reply, sends uint64) {
	f := r.Figures
	if f != (wire.Figures{}) {
		k.ObservedAt = r.Received
	}
	if f.Credits != "" && f.Credits != k.Figures.Credits && (t.serial > k.creditsAfter || f.Credits.Cmp(k.Figures.Credits) < 0) {
		k.Figures.Credits, k.creditsAfter = f.Credits, sends
	}
	if f.IPsUsed.Known && f.IPsLimit.Known && t.serial > k.ipsAfter {
		k.Figures.IPsUsed, k.Figures.IPsLimit, k.ipsAfter = f.IPsUsed, f.IPsLimit, sends
	}
}
