package linkharbortest

import (
	"fmt"
	"net/http"
	"strconv"
	"time"
)

const day = 24 * time.Hour

// DailyQuota is an account with a free daily quota, which resets at midnight UTC.
// LinkHarbor is not known to have one; a second service with such headers is.
type DailyQuota struct {
	Limit, Used int
	// UsedByOthers is what the rest of the network has used of the same Limit.
	UsedByOthers int
	// PaidRequests is the prepaid balance, in requests at 0.0001 each.
	PaidRequests int
	// IPsUsed and IPsLimit are reported if IPsLimit is set. Going over blocks the
	// key; as no reply is documented for that, the fake answers a bare 403.
	IPsUsed, IPsLimit int
	// UnixReset sends X-Quota-Reset as Unix seconds, in place of RFC 3339.
	UnixReset bool
	// Cost gives a request's units; 1 if nil. It must not call the Server.
	Cost func(*http.Request) int
}

// dailyCounter is nil while the daily quota is off.
type dailyCounter struct {
	DailyQuota
	start time.Time
}

// SetDailyQuota turns the daily quota on, or replaces its state.
func (s *Server) SetDailyQuota(q DailyQuota) {
	s.locked(func() { s.daily = &dailyCounter{q, s.now().Truncate(day)} })
}

// DailyQuota returns the account's state now.
func (s *Server) DailyQuota() (q DailyQuota) {
	s.locked(func() {
		if s.daily != nil {
			s.daily.advance(s.now())
			q = s.daily.DailyQuota
		}
	})
	return q
}

func (d *dailyCounter) advance(now time.Time) {
	if start := now.Truncate(day); start.After(d.start) {
		d.start, d.Used, d.UsedByOthers = start, 0, 0
	}
}

func (d *dailyCounter) charge(w http.ResponseWriter, r *http.Request, now time.Time) (refund func(), ok bool) {
	if d == nil {
		return func() {}, true
	}
	d.advance(now)
	if d.IPsLimit > 0 && d.IPsUsed > d.IPsLimit {
		fail(w, http.StatusForbidden, errorBody{Message: "The key was used from too many addresses"})
		return nil, false
	}
	cost := 1
	if d.Cost != nil {
		cost = d.Cost(r)
	}
	paid := max(cost-max(d.Limit-d.Used-d.UsedByOthers, 0), 0)
	if paid > d.PaidRequests {
		type nested struct {
			Status string            `json:"status"`
			Error  map[string]string `json:"error"`
		}
		writeJSON(w, http.StatusTooManyRequests, nested{"error", map[string]string{"code": "quota_exceeded", "message": "Daily quota exceeded"}})
		return nil, false
	}
	d.Used, d.PaidRequests = d.Used+cost, d.PaidRequests-paid
	return func() { d.Used, d.PaidRequests = max(d.Used-cost, 0), d.PaidRequests+paid }, true
}

func (d *dailyCounter) describe(h http.Header, now time.Time) {
	if d == nil {
		return
	}
	d.advance(now)
	h.Set("X-Quota-Limit", strconv.Itoa(d.Limit))
	h.Set("X-Quota-Used", strconv.Itoa(d.Used))
	h.Set("X-Quota-Free-Remaining", strconv.Itoa(max(d.Limit-d.Used, 0)))
	h.Set("X-Quota-Network-Used", strconv.Itoa(d.Used+d.UsedByOthers))
	credits := fmt.Sprintf("%d.%04d", d.PaidRequests/10_000, d.PaidRequests%10_000)
	if d.PaidRequests%100 == 0 {
		credits = credits[:len(credits)-2]
	}
	h.Set("X-Credits-Remaining", credits)
	if d.IPsLimit > 0 {
		h.Set("X-Key-IPs-Used", strconv.Itoa(d.IPsUsed))
		h.Set("X-Key-IPs-Limit", strconv.Itoa(d.IPsLimit))
	}
	reset := d.start.Add(day).UTC()
	h.Set("X-Quota-Reset", reset.Format(time.RFC3339))
	if d.UnixReset {
		h.Set("X-Quota-Reset", strconv.FormatInt(reset.Unix(), 10))
	}
}
