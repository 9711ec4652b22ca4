package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/linkharbor/linkharbor"
)

// observations is all that check saw.
type observations struct {
	requests  int
	gotToken  bool
	tokenLife float64 // seconds; 0 if not given
	replies   []listing
	err       error // of the call that failed, if one did
}

// listing is one reply to a request for the page list.
type listing struct {
	linkharbor.Response
	pages          *linkharbor.PageList // nil if the call failed
	sent, received time.Time
}

const holds, fails, untested = "ok", "FAIL", "skip"

const pleaseReport = "please report this, with the output of linkharbor check --json"

// finding holds no text of a reply's but its status, its code and the names of its fields.
type finding struct {
	Name   string `json:"name"`
	Result string `json:"result"`
	Detail string `json:"detail"`
	Advice string `json:"advice,omitempty"`
}

func (f finding) String() string {
	return strings.TrimSuffix(fmt.Sprintf("%-4s  %-14s %s; %s", f.Result, f.Name, f.Detail, f.Advice), "; ")
}

func held(detail string) finding { return finding{Result: holds, Detail: detail} }

func failed(detail, advice string) finding {
	return finding{Result: fails, Detail: detail, Advice: advice}
}

func findings(seen observations) (all []finding) {
	served := len(seen.replies) > 0 && seen.replies[0].StatusCode/100 == 2
	for _, c := range []struct {
		name     string
		possible bool
		judge    func(observations) finding
	}{
		{"exchange", true, judgeExchange},
		{"token life", seen.gotToken, judgeTokenLife},
		{"page list", seen.gotToken, judgePageList},
		{"quota headers", served, judgeQuota},
		{"date", served, judgeDate},
	} {
		f := finding{Result: untested, Detail: "it needs a reply that did not come"}
		if c.possible {
			f = c.judge(seen)
		}
		f.Name = c.name
		all = append(all, f)
	}
	return all
}

func judgeExchange(seen observations) finding {
	if !seen.gotToken {
		return judgeError(seen.err)
	}
	return held("the key was exchanged for a token")
}

func judgeTokenLife(seen observations) finding {
	const documented, tolerance = 900, 60
	switch {
	case seen.tokenLife <= 0:
		return failed("the reply gives no usable expires_in", "the SDK takes it as 15 minutes; "+pleaseReport)
	case math.Abs(seen.tokenLife-documented) > tolerance:
		return failed(fmt.Sprintf("%.0f s, and not the documented 15 minutes", seen.tokenLife), "the SDK goes by what is sent; "+pleaseReport)
	}
	return held(fmt.Sprintf("%.0f s", seen.tokenLife))
}

func judgePageList(seen observations) finding {
	const maxNames = 8
	if seen.err != nil {
		return judgeError(seen.err)
	}
	list := seen.replies[0].pages
	if slices.ContainsFunc(list.Items, func(p linkharbor.Page) bool { return p.ID == "" }) {
		return failed(`not every item has an "id"`, "read pages with Page.Decode; "+pleaseReport)
	}
	var fields map[string]json.RawMessage
	_ = json.Unmarshal(list.Raw, &fields) // ListPages has read it as an object
	delete(fields, "items")
	detail := fmt.Sprintf(`"items" is a list of %d`, len(list.Items))
	if names := slices.Sorted(maps.Keys(fields)); len(names) > 0 {
		detail += fmt.Sprintf(", beside %.40q; if those are for paging, ListPages gives only the first part", names[:min(len(names), maxNames)])
	}
	return held(detail)
}

func judgeQuota(seen observations) finding {
	first, last := seen.replies[0].Quota, seen.replies[len(seen.replies)-1].Quota
	if first.Rate == nil || last.Rate == nil {
		return failed("X-RateLimit-Limit or X-RateLimit-Remaining is missing", "the SDK cannot pace without them; see whether a proxy removes them")
	}
	detail := fmt.Sprintf("%d of %d left this minute, in bucket %q", last.Rate.Remaining, last.Rate.Limit, last.Rate.Bucket)
	if last.Daily != nil {
		detail += fmt.Sprintf(", and %d of %d today", last.Daily.FreeRemaining, last.Daily.Limit)
	}
	// A Date is cut to the second, so a reading near the minute's turn may be from either side.
	const margin = 2 * time.Second
	left := first.Rate.ResetAt.Sub(seen.replies[len(seen.replies)-1].received)
	switch {
	case last.Rate.Bucket != "user":
		return failed(detail, `the SDK expects "user", and Quota shows no other; `+pleaseReport)
	case len(seen.replies) > 1 && left > margin && left < time.Minute-margin && last.Rate.Remaining >= first.Rate.Remaining:
		return failed("Remaining did not fall between two calls", "a cache may be answering; if there is none, "+pleaseReport)
	}
	return held(detail)
}

func judgeDate(seen observations) finding {
	l := seen.replies[len(seen.replies)-1]
	date, err := http.ParseTime(l.Header.Get("Date"))
	if err != nil {
		return failed("the reply has no readable Date", "the SDK will need a 429 to find the server's minute; see whether a proxy removes it")
	}
	trip := l.received.Sub(l.sent)
	offset := date.Add(time.Second / 2).Sub(l.sent.Add(trip / 2))
	return held(fmt.Sprintf("the server's clock is offset from yours by %+.1f s, give or take %.1f, which the SDK allows for", offset.Seconds(), (time.Second+trip).Seconds()/2))
}

func judgeError(err error) finding {
	var answer *linkharbor.APIError
	if !errors.As(err, &answer) {
		return failed(strings.ReplaceAll(err.Error(), "linkharbor: ", ""), "check the network, any proxy, and LH_BASE_URL")
	}
	detail := fmt.Sprint("status ", answer.StatusCode)
	if answer.Code != "" {
		detail += fmt.Sprintf(", code %.60q", answer.Code)
	}
	switch is := func(target error) bool { return errors.Is(err, target) }; {
	case is(linkharbor.ErrKeyLocked):
		return failed(detail, "failed exchanges have locked the key and this address: wait, and stop any program with a wrong secret")
	case is(linkharbor.ErrUnauthorized):
		return failed(detail, "check LH_KEY_ID and LH_KEY_SECRET before you try again, as repeated failures lock the key")
	case is(linkharbor.ErrInsufficientScope), is(linkharbor.ErrFeatureNotAvailable):
		return failed(detail, "use a key and a plan that may read pages")
	case is(linkharbor.ErrRateLimited), is(linkharbor.ErrQuotaExhausted), answer.StatusCode >= 500:
		return failed(detail, "the service is busy or down: try again later")
	case answer.StatusCode/100 == 2:
		return failed(detail+", but not the documented JSON", "check LH_BASE_URL and any proxy; if they are right, "+pleaseReport)
	}
	return failed(detail, "check LH_BASE_URL and any proxy")
}
