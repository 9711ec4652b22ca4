package wire

import (
	"errors"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// MaxWait bounds every wait that the server can order.
const MaxWait = 24 * time.Hour

// A proxy may join repeated headers with commas, which dates contain as well.
var retryAfterItem = regexp.MustCompile(`(?:[A-Za-z]{3,9}, *[0-9]{2}[ -][A-Za-z]{3})?[^,]+`)

// RetryAfter returns the longest readable Retry-After. Dates are measured from
// serverNow.
func RetryAfter(h http.Header, serverNow time.Time) (longest time.Duration, found bool) {
	for _, line := range h["Retry-After"] {
		for _, item := range retryAfterItem.FindAllString(strings.ReplaceAll(line, ", ", ","), -1) {
			wait, ok := Seconds(item)
			if date, err := http.ParseTime(strings.Replace(strings.TrimSpace(item), ",", ", ", 1)); err == nil {
				wait, ok = min(max(date.Sub(serverNow), 0), MaxWait), true
			}
			longest, found = max(longest, wait), found || ok
		}
	}
	return longest, found
}

// Seconds reads a count of seconds, whole or not, quoted or not, up to MaxWait.
func Seconds(text string) (time.Duration, bool) {
	text = strings.Trim(text, "\" \t")
	if text == "" || !strings.ContainsAny(text[:1], "0123456789.") {
		return 0, false // ParseFloat would accept signs, "Inf" and "NaN"
	}
	seconds, err := strconv.ParseFloat(text, 64)
	if err != nil && !errors.Is(err, strconv.ErrRange) {
		return 0, false
	}
	return time.Duration(min(seconds, MaxWait.Seconds()) * float64(time.Second)), true
}
