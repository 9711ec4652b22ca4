package ratelimit

import (
	"time"

	"github.com/linkharbor/linkharbor/internal/ratelimit/rule"
	"github.com/linkharbor/linkharbor/internal/wire"
)

// Known holds the latest quota readings, as users get to see them. Replies can arrive out of order, and a
// late one never raises what is left.
type Known struct {
	QuotaHeaders wire.QuotaHeaders // Rate is the user bucket's
	ObservedAt   time.Time
	ResetAt      time.Time // when the minute of Rate ends
	SharingErr   error     // why the fleet's store is not in use

	dayEnds time.Time // on the local clock

	// How many requests had been sent when each part was set. A request with a higher serial left later, so
	// its quota headers are newer.
	rateAfter    uint64
	creditsAfter uint64
	ipsAfter     uint64
}

// At returns a copy that shows a minute or a day which has ended by now as unspent.
func (k Known) At(now time.Time) Known {
	if !now.Before(k.ResetAt) {
		k.QuotaHeaders.Rate.Remaining = k.QuotaHeaders.Rate.Limit
		k.ResetAt = time.Time{}
	}

	if !now.Before(k.dayEnds) {
		limit := k.QuotaHeaders.Daily.Limit
		k.QuotaHeaders.Daily = wire.Daily{Limit: limit, Used: wire.Count{Known: true}, Free: limit}
	}
	return k
}

// counted is what the user bucket's model concluded from a reply.
type counted struct {
	current bool      // the reply told of the current window
	lowest  int       // the lowest Remaining of that window
	resetAt time.Time // when the reply's window ends
}

// learnRate takes in the X-RateLimit headers of the reply to the request with that serial.
func (k *Known) learnRate(serial uint64, r rule.Reply, c counted, sends uint64) {
	rate := r.QuotaHeaders.Rate
	outdated := !c.current && serial <= k.rateAfter
	if rate.Limit == 0 || outdated {
		return
	}

	// The lowest Remaining of the window is shown, except after a 429. That makes the bucket forget its
	// readings, so the 429's own Remaining is used.
	if c.current && r.Result != rule.Throttled {
		rate.Remaining = c.lowest
	}
	rate.Bucket = userBucket

	k.QuotaHeaders.Rate = rate
	k.ResetAt = c.resetAt
	k.rateAfter = sends
}

// learnAccount takes in the credits and the count of addresses.
func (k *Known) learnAccount(serial uint64, r rule.Reply, sends uint64) {
	headers := r.QuotaHeaders
	if headers != (wire.QuotaHeaders{}) {
		k.ObservedAt = r.Received
	}

	// A balance only rises when credits are bought, so a lower one is believed even from a late reply.
	if headers.Credits != "" && headers.Credits != k.QuotaHeaders.Credits {
		newer := serial > k.creditsAfter
		if newer || headers.Credits.Cmp(k.QuotaHeaders.Credits) < 0 {
			k.QuotaHeaders.Credits = headers.Credits
			k.creditsAfter = sends
		}
	}

	hasIPs := headers.IPsUsed.Known && headers.IPsLimit.Known
	if hasIPs && serial > k.ipsAfter {
		k.QuotaHeaders.IPsUsed = headers.IPsUsed
		k.QuotaHeaders.IPsLimit = headers.IPsLimit
		k.ipsAfter = sends
	}
}
