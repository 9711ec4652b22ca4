package linkharbortest

import (
	"net/http"
	"strconv"
	"time"
)

// minuteCounter counts the workspace's API requests, which the service calls the "user"
// bucket. The count returns to zero at each whole minute of the server's clock. No timer
// does that: whoever uses the counter calls advanceTo first.
type minuteCounter struct {
	limit int
	used  int
	start time.Time // the start of the minute that used belongs to
}

// advanceTo starts a new count if now is in another minute. That may be an earlier one,
// since SetClockSkew can turn the clock back.
func (m *minuteCounter) advanceTo(now time.Time) {
	start := now.Truncate(time.Minute)
	if !start.Equal(m.start) {
		m.start = start
		m.used = 0
	}
}

// remaining is never negative, even if SetLimit has put the limit below what was used.
func (m *minuteCounter) remaining() int {
	return max(m.limit-m.used, 0)
}

func (m *minuteCounter) end() time.Time {
	return m.start.Add(time.Minute)
}

// setHeaders writes the X-RateLimit headers to header. Like the service, it does not say when the minute
// ends.
func (m *minuteCounter) setHeaders(header http.Header) {
	header.Set("X-RateLimit-Limit", strconv.Itoa(m.limit))
	header.Set("X-RateLimit-Remaining", strconv.Itoa(m.remaining()))
	header.Set("X-RateLimit-Bucket", "user")
}
