package proxy

// This file reads the headers with which a caller says how its call is to wait.

import (
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/linkharbor/linkharbor"
	"github.com/linkharbor/linkharbor/internal/wire"
)

// shortestWait is what a call that will not wait still gets. It may need a token, or the reply that
// shows whether there is budget, and without those it could never be the first to be sent.
const shortestWait = time.Second

// preferences says how a call is to wait.
type preferences struct {
	maxWait time.Duration
	opts    []linkharbor.CallOption

	// isAskingAgain says that the call's patience has run out before, and its caller has come back.
	isAskingAgain bool
}

// takePreferences reads a call's header, and removes the preferences that are meant for the proxy alone.
func takePreferences(header http.Header, maxWait time.Duration) preferences {
	w := preferences{maxWait: maxWait}

	var forService []string
	for _, preference := range members(header, "Prefer") {
		switch name, value := splitMember(preference); name {
		case "wait":
			w.shortenPatience(value)
		case wire.PreferAgain:
			w.isAskingAgain = true
		default:
			forService = append(forService, preference)
		}
	}

	header.Del("Prefer")
	if len(forService) > 0 {
		header.Set("Prefer", strings.Join(forService, ", "))
	}

	if slices.ContainsFunc(members(header, "Priority"), isTopPriority) {
		w.opts = append(w.opts, linkharbor.Urgent())
	}
	if w.maxWait < shortestWait {
		w.maxWait = shortestWait
		w.opts = append(w.opts, linkharbor.NoWait())
	}
	return w
}

// shortenPatience ignores a wait that it cannot read, as RFC 7240 asks.
func (w *preferences) shortenPatience(text string) {
	seconds, err := strconv.ParseFloat(text, 64)
	if err == nil && seconds >= 0 && seconds < w.maxWait.Seconds() {
		w.maxWait = time.Duration(seconds * float64(time.Second))
	}
}

func isTopPriority(member string) bool {
	name, value := splitMember(member)
	return name == "u" && value == "0"
}

// splitMember reads a member such as `Wait = "5"; x=y`. The name is in lower case.
func splitMember(member string) (name, value string) {
	withoutParameters, _, _ := strings.Cut(member, ";")
	name, value, _ = strings.Cut(withoutParameters, "=")

	return strings.ToLower(strings.TrimSpace(name)), strings.Trim(value, " \t\"")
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
