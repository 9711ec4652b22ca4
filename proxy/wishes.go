package proxy

// This file reads the headers with which a caller says how its call is to wait.

import (
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/linkharbor/linkharbor"
)

// leastPatience is what a call that will not wait still gets. It may need a token, or the reply that
// shows whether there is budget, and without those it could never be the first to be sent.
const leastPatience = time.Second

// wishesOf returns how long a call with this header may wait, and its options.
func wishesOf(header http.Header, maxWait time.Duration) (time.Duration, []linkharbor.CallOption) {
	var opts []linkharbor.CallOption
	if listedValue(header, "Priority", "u") == "0" {
		opts = append(opts, linkharbor.Urgent())
	}

	// RFC 7240 has a server ignore a preference that it cannot read.
	patience := maxWait
	seconds, err := strconv.ParseFloat(listedValue(header, "Prefer", "wait"), 64)
	if err == nil && seconds >= 0 && seconds < maxWait.Seconds() {
		patience = time.Duration(seconds * float64(time.Second))
	}

	if patience < leastPatience {
		return leastPatience, append(opts, linkharbor.NoWait())
	}
	return patience, opts
}

// listedValue returns the first value of key in a header such as "Prefer: return=minimal, wait=5".
// It is empty if there is none.
func listedValue(header http.Header, name, key string) string {
	for _, member := range members(header, name) {
		withoutParameters, _, _ := strings.Cut(member, ";")
		memberKey, value, _ := strings.Cut(withoutParameters, "=")

		if strings.EqualFold(strings.TrimSpace(memberKey), key) {
			return strings.Trim(value, " \t\"")
		}
	}
	return ""
}

// members returns the items of a header that is a list with commas, on one line or several.
func members(header http.Header, name string) []string {
	var items []string
	for _, line := range header.Values(name) {
		for item := range strings.SplitSeq(line, ",") {
			items = append(items, strings.TrimSpace(item))
		}
	}
	return items
}
