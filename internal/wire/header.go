package wire

import (
	"net/http"
	"strconv"
	"strings"
)

// Count is a number from a header that may not have been sent. N is 0 unless Known is true.
type Count struct {
	N     int
	Known bool
}

func knownCount(n int) Count {
	return Count{N: n, Known: true}
}

// FromCache reports whether a cache says, with an Age header above 0, that it stored the reply.
func FromCache(h http.Header) bool {
	return headerCount(h, "Age").N > 0
}

// headerValue returns the first value of a header, without spaces around it, or "".
//
// name must be spelt as [http.CanonicalHeaderKey] gives it, as in "X-Ratelimit-Limit". Header.Get
// would take any spelling, but a dozen headers are read from each reply, and converting their
// names is slow enough to show in BenchmarkInMemory.
func headerValue(h http.Header, name string) string {
	values := h[name]
	if len(values) == 0 {
		return ""
	}
	return strings.TrimSpace(values[0])
}

// headerCount reads a header that holds a whole number, 0 or more. name is as for headerValue.
func headerCount(h http.Header, name string) Count {
	// Most of these headers are absent, and Atoi would allocate an error for each.
	text := headerValue(h, name)
	if text == "" {
		return Count{}
	}

	n, err := strconv.Atoi(firstItem(text))
	if err != nil || n < 0 {
		return Count{}
	}
	return knownCount(n)
}

// firstItem returns the start of a header's value, up to any comma or semicolon. A proxy may
// join repeated headers, or add parameters: of "600, 600;w=60" it returns "600".
func firstItem(text string) string {
	if end := strings.IndexAny(text, ",;"); end >= 0 {
		text = text[:end]
	}
	return strings.TrimSpace(text)
}
