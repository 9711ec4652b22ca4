package wire

import (
	"net/http"
	"sync/atomic"
	"time"
)

// Dates parses Date headers. It keeps the last one, as all replies of a second
// share it and it is the costliest header to read.
type Dates struct{ last atomic.Pointer[parsedDate] }

type parsedDate struct {
	text string
	time time.Time
}

// Parse returns the reply's Date, or the zero time.
func (d *Dates) Parse(h http.Header) time.Time {
	text, last := first(h["Date"]), d.last.Load()
	if last == nil || last.text != text {
		date, _ := http.ParseTime(text) // zero on failure
		last = &parsedDate{text, date}
		d.last.Store(last)
	}
	return last.time
}
