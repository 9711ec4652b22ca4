package main

// This file compares the observations of "linkharbor check" with what the SDK assumes.
// Each assumption has a function that judges it. None of them makes a request.

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"net/http"
	"slices"
	"time"

	"github.com/linkharbor/linkharbor"
)

// The values of a finding's Result. They are printed as they are.
const (
	holds    = "ok"
	fails    = "FAIL"
	untested = "skip" // an earlier failure left nothing to judge
)

const pleaseReport = "please report this, with the output of linkharbor check --json"

// finding is the verdict on one assumption, and one line of the report.
//
// Users are asked to paste findings into bug reports. So a finding may give a reply's
// status, error code, quota headers and field names, but never a message or a page.
type finding struct {
	Name   string `json:"name"`
	Result string `json:"result"`
	Detail string `json:"detail"`           // what was seen
	Advice string `json:"advice,omitempty"` // what to do, if the assumption fails
}

// String returns the finding as a line with three columns.
func (f finding) String() string {
	line := fmt.Sprintf("%-4s  %-14s %s", f.Result, f.Name, f.Detail)
	if f.Advice != "" {
		line += "; " + f.Advice
	}
	return line
}

func held(detail string) finding {
	return finding{Result: holds, Detail: detail}
}

func failed(detail, advice string) finding {
	return finding{Result: fails, Detail: detail, Advice: advice}
}

// assumption is one thing that the SDK takes to be true of the service.
type assumption struct {
	name     string
	testable bool // the observations hold what judge needs
	judge    func(observations) finding
}

// judgeAll returns one finding for each assumption, always in the same order.
func judgeAll(seen observations) []finding {
	// An error may come from a gateway, whose headers say nothing about the service.
	gotSuccess := len(seen.listings) > 0 && seen.listings[0].response.StatusCode/100 == 2

	assumptions := []assumption{
		{name: "exchange", testable: true, judge: judgeExchange},
		{name: "token life", testable: seen.gotToken, judge: judgeTokenLife},
		{name: "page list", testable: seen.gotToken, judge: judgePageList},
		{name: "quota headers", testable: gotSuccess, judge: judgeQuotaHeaders},
		{name: "date", testable: gotSuccess, judge: judgeDate},
	}

	var findings []finding
	for _, a := range assumptions {
		f := finding{Result: untested, Detail: "it needs a reply that did not come"}
		if a.testable {
			f = a.judge(seen)
		}
		f.Name = a.name
		findings = append(findings, f)
	}
	return findings
}

// judgeExchange tests that the key can be exchanged for a token.
func judgeExchange(seen observations) finding {
	if !seen.gotToken {
		return explainError(seen.callErr)
	}
	return held("the key was exchanged for a token")
}

// judgeTokenLife tests that a token lives about 15 minutes, as documented.
func judgeTokenLife(seen observations) finding {
	const (
		documentedSeconds = 900
		toleranceSeconds  = 60
	)

	if seen.tokenSeconds <= 0 {
		return failed("the reply gives no usable expires_in", "the SDK takes it as 15 minutes; "+pleaseReport)
	}

	life := fmt.Sprintf("%.0f s", seen.tokenSeconds)
	if math.Abs(seen.tokenSeconds-documentedSeconds) > toleranceSeconds {
		return failed(life+", and not the documented 15 minutes", "the SDK goes by what is sent; "+pleaseReport)
	}
	return held(life)
}

// judgePageList tests that the pages can be listed in one reply, and that each has an id.
func judgePageList(seen observations) finding {
	if seen.callErr != nil {
		return explainError(seen.callErr)
	}

	list := seen.listings[0].pages
	for _, page := range list.Items {
		if page.ID == "" {
			return failed(`not every item has an "id"`, "read pages with Page.Decode; "+pleaseReport)
		}
	}

	detail := fmt.Sprintf(`"items" is a list of %d`, len(list.Items))

	// A bug report needs the names of any other fields. The %.40q cuts each to 40 characters.
	if names := fieldsBesideItems(list); len(names) > 0 {
		detail += fmt.Sprintf(", beside %.40q", names)
	}

	if partial := seen.listings[0].partial; partial != nil {
		return failed(detail+" ("+messageOf(partial)+")", "the SDK follows no cursor, and gives ErrPartialList; "+pleaseReport)
	}
	return held(detail)
}

// fieldsBesideItems returns the first few names of the reply's other fields, sorted.
func fieldsBesideItems(list *linkharbor.PageList) []string {
	const maxNames = 8

	// This cannot fail, since ListPages has already read the reply as an object.
	var fields map[string]json.RawMessage
	_ = json.Unmarshal(list.Raw, &fields)
	delete(fields, "items")

	names := slices.Sorted(maps.Keys(fields))
	return names[:min(len(names), maxNames)]
}

// judgeQuotaHeaders tests that replies carry the headers by which the client paces
// itself, that those name the bucket "user", and that a request lowers the count.
func judgeQuotaHeaders(seen observations) finding {
	// If only one call got a reply, these are the same.
	first := seen.listings[0]
	last := seen.listings[len(seen.listings)-1]

	firstRate := first.response.Quota.Rate
	lastRate := last.response.Quota.Rate
	if firstRate == nil || lastRate == nil {
		return failed(
			"X-RateLimit-Limit or X-RateLimit-Remaining is missing",
			"the SDK cannot pace without them; see whether a proxy removes them",
		)
	}

	detail := fmt.Sprintf("%d of %d left this minute, in bucket %q",
		lastRate.Remaining, lastRate.Limit, lastRate.Bucket)
	if daily := last.response.Quota.Daily; daily != nil {
		detail += fmt.Sprintf(", and %d of %d today", daily.FreeRemaining, daily.Limit)
	}

	if lastRate.Bucket != "user" {
		return failed(detail, `the SDK expects "user", and Quota shows no other; `+pleaseReport)
	}

	// A new minute raises Remaining, so only two replies of one minute can be compared.
	canCompare := len(seen.listings) > 1 && surelyInMinute(last.received, firstRate.ResetAt)
	if canCompare && lastRate.Remaining >= firstRate.Remaining {
		return failed(
			"Remaining did not fall between two calls",
			"a cache may be answering; if there is none, "+pleaseReport,
		)
	}
	return held(detail)
}

// surelyInMinute reports whether t is well within the server's minute that ends at resetAt.
// The client estimates resetAt from the Date header, which has only whole seconds. So a
// time close to either end of the minute may really lie outside it.
func surelyInMinute(t, resetAt time.Time) bool {
	const margin = 2 * time.Second

	untilReset := resetAt.Sub(t)
	return untilReset > margin && untilReset < time.Minute-margin
}

// judgeDate tests that replies have a Date header, from which the client learns when the
// server's minute begins. It also tells how far the clocks differ, which is no failure.
func judgeDate(seen observations) finding {
	// The last call is the better one to time, since the first includes the exchange.
	last := seen.listings[len(seen.listings)-1]

	date, err := http.ParseTime(last.response.Header.Get("Date"))
	if err != nil {
		return failed(
			"the reply has no readable Date",
			"the SDK will need a 429 to find the server's minute; see whether a proxy removes it",
		)
	}

	// The server read its clock at some time in the second that Date names, and at some
	// time during the round trip. Taking the middle of each is wrong by at most half of each.
	roundTrip := last.received.Sub(last.sent)
	serverTime := date.Add(time.Second / 2)
	localTime := last.sent.Add(roundTrip / 2)
	offsetSeconds := serverTime.Sub(localTime).Seconds()
	errorSeconds := (time.Second + roundTrip).Seconds() / 2

	return held(fmt.Sprintf(
		"the server's clock is offset from yours by %+.1f s, give or take %.1f, which the SDK allows for",
		offsetSeconds, errorSeconds,
	))
}

// explainError returns the finding for a call that failed with err.
func explainError(err error) finding {
	var apiErr *linkharbor.APIError
	if !errors.As(err, &apiErr) {
		// No reply came, so the error's text cannot quote one.
		return failed(messageOf(err), "check the network, any proxy, and LH_BASE_URL")
	}

	// The %.60q cuts the code to 60 characters.
	detail := fmt.Sprintf("status %d", apiErr.StatusCode)
	if apiErr.Code != "" {
		detail += fmt.Sprintf(", code %.60q", apiErr.Code)
	}

	notAllowed := errors.Is(err, linkharbor.ErrInsufficientScope) || errors.Is(err, linkharbor.ErrFeatureNotAvailable)
	outOfBudget := errors.Is(err, linkharbor.ErrRateLimited) || errors.Is(err, linkharbor.ErrQuotaExhausted)
	serviceDown := apiErr.StatusCode >= http.StatusInternalServerError
	unreadableSuccess := apiErr.StatusCode/100 == 2

	var advice string
	switch {
	case errors.Is(err, linkharbor.ErrKeyLocked):
		advice = "failed exchanges have locked the key and this address: wait, and stop any program with a wrong secret"
	case errors.Is(err, linkharbor.ErrUnauthorized):
		advice = "check LH_KEY_ID and LH_KEY_SECRET before you try again, as repeated failures lock the key"
	case notAllowed:
		advice = "use a key and a plan that may read pages"
	case outOfBudget, serviceDown:
		advice = "the service is busy or down: try again later"
	case unreadableSuccess:
		detail += ", but not the documented JSON"
		advice = "check LH_BASE_URL and any proxy; if they are right, " + pleaseReport
	default:
		advice = "check LH_BASE_URL and any proxy"
	}
	return failed(detail, advice)
}
