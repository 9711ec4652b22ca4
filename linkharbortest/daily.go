package linkharbortest

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"
)

const (
	day = 24 * time.Hour

	// unitsPerCredit follows from the price of a unit, which is 0.0001 credits.
	unitsPerCredit = 10_000
)

// DailyQuota is the state of an account that has a free daily quota, for
// [Server.SetDailyQuota]. LinkHarbor is not known to have such a quota. The client also
// reads the headers of a second service that has one, and this type imitates that service.
//
// A request takes its units from the free quota first, and then from PaidRequests. If the
// two together do not cover it, it gets a 429 with the code quota_exceeded. Used and
// UsedByOthers return to zero at midnight UTC on the server's clock.
type DailyQuota struct {
	// Limit is how many units are free each day.
	Limit int
	// Used is how many units this account has used today, paid ones included.
	Used int
	// UsedByOthers is how much of the same Limit the rest of the network has used today.
	UsedByOthers int

	// PaidRequests is the prepaid balance, as the number of units that it pays for. Each
	// costs 0.0001 credits, so 10,000 is reported as a balance of 1.00.
	PaidRequests int

	// IPsUsed is how many addresses have used the key lately. The fake does not count
	// them itself. If it is above IPsLimit, the key is blocked. No reply is documented for
	// that, so the fake answers API requests with a 403 that has no code.
	IPsUsed int
	// IPsLimit is how many addresses may use the key. With the default of 0, there is no such limit, and
	// neither number is reported.
	IPsLimit int

	// UnixReset sends X-Quota-Reset as Unix seconds. The default is RFC 3339.
	UnixReset bool

	// Cost returns how many units a request uses. If it is nil, each request uses one.
	// It must not call the Server's methods.
	Cost func(*http.Request) int
}

// dailyCounter is a DailyQuota that is in use. No timer starts a new day: advanceTo does,
// when the counter is next used.
type dailyCounter struct {
	DailyQuota
	start time.Time // the midnight at which the counted day began
}

// dailyCharge is what one request has taken from a dailyCounter.
type dailyCharge struct {
	counter   *dailyCounter
	units     int
	paidUnits int // those of the units that the free quota did not cover
}

func newDailyCounter(quota DailyQuota, now time.Time) *dailyCounter {
	return &dailyCounter{DailyQuota: quota, start: now.Truncate(day)}
}

// advanceTo starts a new count if now is in a later day. The prepaid balance carries over.
func (d *dailyCounter) advanceTo(now time.Time) {
	start := now.Truncate(day)
	if start.After(d.start) {
		d.start = start
		d.Used = 0
		d.UsedByOthers = 0
	}
}

// chargeOrRefuse takes the cost of r from the account. If the account does not allow r,
// it writes the refusal to w, takes nothing and returns nil.
func (d *dailyCounter) chargeOrRefuse(w http.ResponseWriter, r *http.Request, now time.Time) *dailyCharge {
	d.advanceTo(now)

	tooManyAddresses := d.IPsLimit > 0 && d.IPsUsed > d.IPsLimit
	if tooManyAddresses {
		writeError(w, http.StatusForbidden, errorBody{Message: "The key was used from too many addresses"})
		return nil
	}

	units := 1
	if d.Cost != nil {
		units = d.Cost(r)
	}
	freeUnitsLeft := max(d.Limit-d.Used-d.UsedByOthers, 0)
	paidUnits := max(units-freeUnitsLeft, 0)
	if paidUnits > d.PaidRequests {
		writeQuotaExceeded(w)
		return nil
	}

	d.Used += units
	d.PaidRequests -= paidUnits
	return &dailyCharge{counter: d, units: units, paidUnits: paidUnits}
}

// refund gives the units back to the counter that they were taken from.
func (c *dailyCharge) refund() {
	// Midnight may have set Used to zero since the charge.
	c.counter.Used = max(c.counter.Used-c.units, 0)
	c.counter.PaidRequests += c.paidUnits
}

// setHeaders writes the daily quota headers to header.
func (d *dailyCounter) setHeaders(header http.Header) {
	header.Set("X-Quota-Limit", strconv.Itoa(d.Limit))
	header.Set("X-Quota-Used", strconv.Itoa(d.Used))
	// As documented, this header leaves out what the rest of the network has used.
	header.Set("X-Quota-Free-Remaining", strconv.Itoa(max(d.Limit-d.Used, 0)))
	header.Set("X-Quota-Network-Used", strconv.Itoa(d.Used+d.UsedByOthers))
	header.Set("X-Credits-Remaining", formatCredits(d.PaidRequests))

	if d.IPsLimit > 0 {
		header.Set("X-Key-IPs-Used", strconv.Itoa(d.IPsUsed))
		header.Set("X-Key-IPs-Limit", strconv.Itoa(d.IPsLimit))
	}

	reset := d.start.Add(day).UTC()
	if d.UnixReset {
		header.Set("X-Quota-Reset", strconv.FormatInt(reset.Unix(), 10))
	} else {
		header.Set("X-Quota-Reset", reset.Format(time.RFC3339))
	}
}

// formatCredits returns the balance that pays for so many units. It has two decimals if
// those are exact, as in "1.04", and otherwise four, as in "1.0399".
func formatCredits(units int) string {
	fourDecimals := fmt.Sprintf("%d.%04d", units/unitsPerCredit, units%unitsPerCredit)
	return strings.TrimSuffix(fourDecimals, "00")
}

// writeQuotaExceeded answers in the second service's form, which nests the error.
func writeQuotaExceeded(w http.ResponseWriter) {
	type nestedError struct {
		Status string            `json:"status"`
		Error  map[string]string `json:"error"`
	}

	writeJSON(w, http.StatusTooManyRequests, nestedError{
		Status: "error",
		Error: map[string]string{
			"code":    "quota_exceeded",
			"message": "Daily quota exceeded",
		},
	})
}
