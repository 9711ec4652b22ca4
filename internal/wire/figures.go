// Package wire reads what the service sends: quota headers, Retry-After and
// error bodies. Nothing here fails: what cannot be read is unknown.
package wire

import (
	"net/http"
	"strconv"
	"strings"
	"time"
)

// Count is a figure that may not have been sent.
type Count struct {
	N     int
	Known bool
}

// Rate is the per-minute budget. Limit is 0 when it is unknown.
type Rate struct {
	Bucket           string
	Limit, Remaining int
}

// Daily is the daily quota. Reset is on the server's clock.
type Daily struct {
	Limit, Used, Free, Network Count
	Reset                      time.Time
}

// Room is the free quota left to this key, given what its network has used.
func (d Daily) Room() Count {
	room := d.Free
	if d.Limit.Known && d.Network.Known {
		shared := max(d.Limit.N-d.Network.N, 0)
		if !room.Known || shared < room.N {
			room = Count{shared, true}
		}
	}
	return room
}

// Figures holds both families of quota headers.
type Figures struct {
	Rate              Rate
	Daily             Daily
	Credits           Decimal
	IPsUsed, IPsLimit Count
}

// ParseFigures reads the quota headers of one reply.
func ParseFigures(h http.Header) Figures {
	// Keys are spelt canonically, which saves Header.Get's allocation.
	return Figures{
		Rate:     parseRate(h),
		Daily:    parseDaily(h),
		Credits:  ParseDecimal(first(h["X-Credits-Remaining"])),
		IPsUsed:  parseCount(first(h["X-Key-Ips-Used"])),
		IPsLimit: parseCount(first(h["X-Key-Ips-Limit"])),
	}
}

// FromCache reports whether a cache admits to having stored the reply.
func FromCache(h http.Header) bool { return parseCount(first(h["Age"])).N > 0 }

func parseRate(h http.Header) Rate {
	const maxBucketName = 64
	limit := parseCount(first(h["X-Ratelimit-Limit"]))
	remaining := parseCount(first(h["X-Ratelimit-Remaining"]))
	if limit.N == 0 || !remaining.Known {
		return Rate{}
	}
	bucket := Printable(strings.ToLower(firstItem(first(h["X-Ratelimit-Bucket"]))), maxBucketName)
	return Rate{Bucket: bucket, Limit: limit.N, Remaining: min(remaining.N, limit.N)}
}

func parseDaily(h http.Header) Daily {
	d := Daily{
		Limit:   parseCount(first(h["X-Quota-Limit"])),
		Used:    parseCount(first(h["X-Quota-Used"])),
		Free:    parseCount(first(h["X-Quota-Free-Remaining"])),
		Network: parseCount(first(h["X-Quota-Network-Used"])),
		Reset:   parseReset(first(h["X-Quota-Reset"])),
	}
	switch {
	case d.Limit.Known && d.Used.Known && !d.Free.Known:
		d.Free = Count{max(d.Limit.N-d.Used.N, 0), true}
	case d.Limit.Known && d.Free.Known && !d.Used.Known && d.Free.N <= d.Limit.N:
		d.Used = Count{d.Limit.N - d.Free.N, true}
	case d.Used.Known && d.Free.Known && !d.Limit.Known && d.Used.N+d.Free.N >= 0:
		d.Limit = Count{d.Used.N + d.Free.N, true}
	}
	return d
}

// parseReset accepts RFC 3339, as documented, and Unix seconds, as recorded.
func parseReset(text string) time.Time {
	const minUnix, maxUnix = 1e8, 1e11 // outside these it is a delay or milliseconds
	if text == "" {
		return time.Time{}
	}
	if seconds, err := strconv.ParseInt(text, 10, 64); err == nil && seconds >= minUnix && seconds < maxUnix {
		return time.Unix(seconds, 0).UTC()
	}
	reset, _ := time.Parse(time.RFC3339, strings.ToUpper(text)) // zero on failure
	return reset
}

func parseCount(text string) Count {
	if text == "" {
		return Count{}
	}
	n, err := strconv.Atoi(firstItem(text))
	if err != nil || n < 0 {
		return Count{}
	}
	return Count{n, true}
}

// firstItem takes the 600 out of "600, 600;w=60".
func firstItem(text string) string {
	if end := strings.IndexAny(text, ",;"); end >= 0 {
		text = text[:end]
	}
	return strings.TrimSpace(text)
}

func first(values []string) string {
	if len(values) == 0 {
		return ""
	}
	return strings.TrimSpace(values[0])
}
