package wire

import (
	"net/http"
	"strconv"
	"strings"
	"time"
)

// QuotaHeaders holds the quota headers of one reply. Any of them may be absent.
type QuotaHeaders struct {
	// Rate comes from the X-RateLimit headers.
	Rate Rate

	// Daily comes from the X-Quota headers.
	Daily Daily

	// Credits is the prepaid balance, which is spent once the free daily quota is gone.
	Credits Decimal

	// IPsUsed is how many addresses have used the key lately, and IPsLimit how many may.
	IPsUsed  Count
	IPsLimit Count
}

// Rate is one bucket's budget for the minute. The zero Rate, whose Limit is 0, is unknown.
type Rate struct {
	// Bucket is the bucket's name, in lower case. It is empty if the reply named none.
	Bucket string

	Limit int

	// Remaining is never more than Limit.
	Remaining int
}

// Daily is the free quota for the day.
type Daily struct {
	// Limit is the size of the quota.
	Limit Count

	// Used is how much of it this key has used.
	Used Count

	// Free is Limit less Used.
	Free Count

	// Network is how much the surrounding network has used. The whole network draws on the same
	// quota, so this can be more than Used.
	Network Count

	// Reset is when the quota starts afresh, on the server's clock. It is zero if unknown.
	Reset time.Time
}

// Room returns the free quota that this key can still use. That is Free, or what the network has
// left of the Limit if that is less.
func (d Daily) Room() Count {
	if !d.Limit.Known || !d.Network.Known {
		return d.Free
	}

	leftByNetwork := max(d.Limit.N-d.Network.N, 0)
	if d.Free.Known && d.Free.N <= leftByNetwork {
		return d.Free
	}
	return knownCount(leftByNetwork)
}

// ParseQuotaHeaders reads the quota headers of one reply.
func ParseQuotaHeaders(h http.Header) QuotaHeaders {
	return QuotaHeaders{
		Rate:     parseRate(h),
		Daily:    parseDaily(h),
		Credits:  ParseDecimal(headerValue(h, "X-Credits-Remaining")),
		IPsUsed:  headerCount(h, "X-Key-Ips-Used"),
		IPsLimit: headerCount(h, "X-Key-Ips-Limit"),
	}
}

// parseRate returns the zero Rate unless both the limit and what remains of it are readable.
func parseRate(h http.Header) Rate {
	const maxBucketName = 64

	limit := headerCount(h, "X-Ratelimit-Limit")
	remaining := headerCount(h, "X-Ratelimit-Remaining")
	if limit.N == 0 || !remaining.Known {
		return Rate{}
	}

	// The name ends up in logs, so it is made safe to print.
	bucket := firstItem(headerValue(h, "X-Ratelimit-Bucket"))
	bucket = Printable(strings.ToLower(bucket), maxBucketName)

	return Rate{
		Bucket:    bucket,
		Limit:     limit.N,
		Remaining: min(remaining.N, limit.N),
	}
}

func parseDaily(h http.Header) Daily {
	d := Daily{
		Limit:   headerCount(h, "X-Quota-Limit"),
		Used:    headerCount(h, "X-Quota-Used"),
		Free:    headerCount(h, "X-Quota-Free-Remaining"),
		Network: headerCount(h, "X-Quota-Network-Used"),
		Reset:   parseReset(headerValue(h, "X-Quota-Reset")),
	}

	d.fillInMissing()
	return d
}

// fillInMissing works out one of Limit, Used and Free, if it is missing and the other two are known.
func (d *Daily) fillInMissing() {
	switch {
	case !d.Free.Known && d.Limit.Known && d.Used.Known:
		d.Free = knownCount(max(d.Limit.N-d.Used.N, 0))

	case !d.Used.Known && d.Limit.Known && d.Free.Known:
		// A Free above the Limit makes no sense, so nothing follows from it.
		if d.Free.N <= d.Limit.N {
			d.Used = knownCount(d.Limit.N - d.Free.N)
		}

	case !d.Limit.Known && d.Used.Known && d.Free.Known:
		sum := d.Used.N + d.Free.N
		overflowed := sum < 0
		if !overflowed {
			d.Limit = knownCount(sum)
		}
	}
}

// parseReset reads the time of the daily reset, or returns the zero time. The documentation gives
// it in RFC 3339, and recorded replies give it in Unix seconds, so both are accepted.
func parseReset(text string) time.Time {
	// A smaller number would be a delay in seconds, and a larger one would be in milliseconds.
	const (
		minUnixSeconds = 1e8
		maxUnixSeconds = 1e11
	)

	if text == "" {
		return time.Time{}
	}

	seconds, err := strconv.ParseInt(text, 10, 64)
	inRange := seconds >= minUnixSeconds && seconds < maxUnixSeconds
	if err == nil && inRange {
		return time.Unix(seconds, 0).UTC()
	}

	// RFC 3339 allows "t" and "z" in lower case, but time.Parse does not.
	reset, err := time.Parse(time.RFC3339, strings.ToUpper(text))
	if err != nil {
		return time.Time{}
	}
	return reset
}
