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

// briefWait is how long a call that will not wait for budget may still wait for a token, or for the reply
// that shows whether there is budget. Without those, it could never be the first to be sent.
const briefWait = time.Second

// preferences says how a call is to wait.
type preferences struct {
	maxWait time.Duration
	opts    []linkharbor.CallOption

	// isAskingAgain says that the call's time to wait has run out before, and its caller has come back.
	isAskingAgain bool
}

// takePreferences reads a call's header, and removes the preferences that are meant for the proxy alone.
// maxWait is the proxy's own limit.
func takePreferences(header http.Header, maxWait time.Duration) preferences {
	p := preferences{maxWait: max(maxWait, briefWait)}

	var forService []string
	for _, preference := range members(header, "Prefer") {
		switch name, value := splitMember(preference); name {
		case "wait":
			p.shortenWait(value)
		case wire.PreferAgain:
			p.isAskingAgain = true
		default:
			forService = append(forService, preference)
		}
	}

	header.Del("Prefer")
	if len(forService) > 0 {
		header.Set("Prefer", strings.Join(forService, ", "))
	}

	if slices.ContainsFunc(members(header, "Priority"), isTopPriority) {
		p.opts = append(p.opts, linkharbor.Urgent())
	}

	// A limit of under a second, whether the proxy's or the caller's, means not to wait for budget at all.
	if min(maxWait, p.maxWait) < briefWait {
		p.opts = append(p.opts, linkharbor.NoWait())
	}
	if p.maxWait == 0 {
		p.maxWait = briefWait
	}
	return p
}

// shortenWait takes in a wait in seconds. It ignores one that it cannot read, as RFC 7240 asks.
func (p *preferences) shortenWait(text string) {
	seconds, err := strconv.ParseFloat(text, 64)
	if err == nil && seconds >= 0 && seconds < p.maxWait.Seconds() {
		p.maxWait = time.Duration(seconds * float64(time.Second))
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
