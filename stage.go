package linkharbor

import (
	"context"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/linkharbor/linkharbor/internal/outage"
	"github.com/linkharbor/linkharbor/internal/pacer/rule"
	"github.com/linkharbor/linkharbor/internal/retry"
	"github.com/linkharbor/linkharbor/internal/roundtrip"
)

// stage is one link of a call's chain. It knows the next one, and none above it.
type stage interface {
	do(context.Context, *request) result
}

// request is what a call asks for. It belongs to that call's goroutine.
type request struct {
	http    roundtrip.Request
	atGate  outage.Call
	pace    rule.Request
	decode  decoder // nil takes any success
	capture *Response
	secret  string // in the body, and to be struck out of answers
	card    *card  // nil but for an ingest event with a state
	reuses  bool
	maxAge  time.Duration
	attempt attempt
}

// card is the state that an ingest event carries.
type card struct {
	number     uint64
	eventAlone []byte // the body without it
	superseded bool
}

// attempt is what the retry stage tells those below it.
type attempt struct {
	number    int // of the request, if it is sent
	callBegan time.Time
	// After a 401: whether this is such a retry, and whether the call has another.
	replay, lastReplay bool
}

// decoder takes in a successful reply.
type decoder interface {
	decodeReply(*roundtrip.Reply) error
}

// result is what came of a request.
type result struct {
	retry.Outcome
	err      error
	apiErr   *APIError        // the answer that err is about; from the retry stage, the last one that it tells of
	reply    *roundtrip.Reply // nil if nothing was sent
	resetAt  time.Time        // when the window of reply ends
	attempts int              // set by the retry stage
}

func (r *request) setHeader(name, value string) {
	if r.http.Header == nil {
		r.http.Header = http.Header{}
	}
	r.http.Header.Set(name, value)
}

// describe returns a reply to r as an error, with none of r's secrets in it.
func (r *request) describe(reply *roundtrip.Reply, resetAt time.Time) *APIError {
	plainQuery, _ := url.QueryUnescape(r.http.URL.RawQuery) // empty if malformed
	e := newAPIError(reply, []string{r.secret, strings.TrimPrefix(r.http.Authorization, "Bearer "), r.http.URL.RawQuery, plainQuery})
	if r.secret == "" {
		e.reply = reply
	}
	e.Attempts, e.Quota = r.attempt.number, newSnapshot(reply.Figures, reply.Received, resetAt)
	return e
}

func (r *result) snapshot() QuotaSnapshot {
	return newSnapshot(r.reply.Figures, r.reply.Received, r.resetAt)
}
