package wire

import (
	"errors"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// MaxWait bounds every wait that the server can order. A longer one is cut to this.
const MaxWait = 24 * time.Hour

// retryAfterItem matches one item of a list with commas. A date has a comma of its own, as in
// "Mon, 21 Sep 2026 12:00:30 GMT", so an item may begin with a weekday, a comma, a day and a month.
var retryAfterItem = regexp.MustCompile(`(?:[A-Za-z]{3,9}, *[0-9]{2}[ -][A-Za-z]{3})?[^,]+`)

// RetryAfter returns the wait in h's Retry-After, which is a number of seconds or a date. A date is
// measured from serverNow. found is false if there is no readable value.
//
// The header may come several times, and a proxy may have joined those with commas. The longest
// wait counts.
func RetryAfter(h http.Header, serverNow time.Time) (longest time.Duration, found bool) {
	for _, line := range h["Retry-After"] {
		// Some proxies put a space after each comma and some do not, so it is taken out.
		line = strings.ReplaceAll(line, ", ", ",")

		for _, item := range retryAfterItem.FindAllString(line, -1) {
			if wait, ok := parseWait(item, serverNow); ok {
				longest = max(longest, wait)
				found = true
			}
		}
	}
	return longest, found
}

// parseWait reads one item of Retry-After. A date in the past gives a wait of 0.
func parseWait(item string, serverNow time.Time) (time.Duration, bool) {
	// A date needs the space after its comma back.
	asDate := strings.Replace(strings.TrimSpace(item), ",", ", ", 1)

	date, err := http.ParseTime(asDate)
	if err != nil {
		return Seconds(item)
	}

	wait := max(date.Sub(serverNow), 0)
	return min(wait, MaxWait), true
}

// Seconds reads a number of seconds, whole or not, and quoted or not. It returns no more than
// [MaxWait]. It reports false for a negative number, and for anything that is not a number.
func Seconds(text string) (time.Duration, bool) {
	text = strings.Trim(text, "\" \t")

	// ParseFloat would also accept a sign, "Inf" and "NaN".
	startsLikeNumber := text != "" && strings.ContainsAny(text[:1], "0123456789.")
	if !startsLikeNumber {
		return 0, false
	}

	// A number that is too large for a float64 comes back as infinity, which is cut like any other.
	seconds, err := strconv.ParseFloat(text, 64)
	if err != nil && !errors.Is(err, strconv.ErrRange) {
		return 0, false
	}

	seconds = min(seconds, MaxWait.Seconds())
	return time.Duration(seconds * float64(time.Second)), true
}
