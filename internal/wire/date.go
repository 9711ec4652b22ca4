package wire

import (
	"net/http"
	"sync/atomic"
	"time"
)

// Dates parses Date headers. Its zero value is ready, and it is safe for concurrent use.
//
// It remembers the last header, since all the replies of one second have the same. Parsing each
// one is slow enough to show in BenchmarkInMemory, which measures the SDK's overhead for a call.
type Dates struct {
	last atomic.Pointer[parsedDate]
}

// parsedDate is a Date header and the time that it gives.
type parsedDate struct {
	text string
	time time.Time
}

// Parse returns the time in h's Date header, or the zero time if that is missing or unreadable.
func (d *Dates) Parse(h http.Header) time.Time {
	text := headerValue(h, "Date")

	last := d.last.Load()
	if last != nil && last.text == text {
		return last.time
	}

	// ParseTime gives the zero time when it fails.
	date, _ := http.ParseTime(text)

	d.last.Store(&parsedDate{text: text, time: date})
	return date
}
