package linkharbor

import (
	"context"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/linkharbor/linkharbor/internal/card"
	"github.com/linkharbor/linkharbor/internal/job"
	"github.com/linkharbor/linkharbor/internal/outage"
	"github.com/linkharbor/linkharbor/internal/pacer/rule"
	"github.com/linkharbor/linkharbor/internal/patience"
	"github.com/linkharbor/linkharbor/internal/roundtrip"
	"github.com/linkharbor/linkharbor/internal/routes"
)

// stage is one link of the chain that a call goes through. It does its own part of the work, and
// leaves the rest to the next stage. It knows nothing of the stages above it. chain.go has their order.
type stage interface {
	do(context.Context, *request) result
}

// request is what a call asks for. The same request goes down the chain on every attempt. It belongs
// to the call's goroutine, so it needs no lock.
type request struct {
	http     roundtrip.Request  // what goes on the wire
	route    routes.Route       // its endpoint
	atGate   outage.Call        // what the outage gate knows of the call, across its attempts
	pace     rule.Request       // what the pacer needs to know of the attempt
	patience *patience.Patience // how long the call may wait
	attempt  attempt            // what the retry stage says of the attempt

	// item is the item of a bulk job that makes the call. It is nil outside a job.
	item job.Item

	// eventIDIsRandom says that this is an ingest event whose id the client made up. The call's own
	// attempts share that id, but a second call would get another, and take effect again.
	eventIDIsRandom bool

	// noRetries says that the caller spaces its own tries. Only a Stale attempt is then repeated.
	noRetries bool

	noWait  bool      // from NoWait
	decode  decoder   // reads a success; if it is nil, any success will do
	capture *Response // from Capture; may be nil

	// check is nil, unless the client sends this GET by itself.
	check *check

	// progress and joiners are nil, unless this is a GET that calls with MaxAge share. joiners counts
	// the calls that have joined the one that began it.
	progress *sharedProgress
	joiners  func() int

	reuses bool          // MaxAge was given
	maxAge time.Duration // from MaxAge

	// secret is the key secret in the body of a token exchange, and is empty for other requests.
	// It must be struck out of any answer that echoes it.
	secret string

	// state is nil unless this is an ingest event with a State.
	state *card.Event
}

// attempt is what the retry stage tells the stages below it. They do not change it.
type attempt struct {
	// number is the number that the request will have if it is sent. The first is 1.
	number int

	// isReplay says that the attempt repeats one that got a 401. isLastReplay says that another
	// 401 would not be repeated.
	isReplay     bool
	isLastReplay bool

	// isOftenThrottled says that a call of a job has had all the 429s that its retries allow.
	isOftenThrottled bool
}

// unsentFate says, for an error's text, what became of the call if this attempt does not leave.
func (a *attempt) unsentFate() string {
	if a.number > 1 {
		return "not repeated"
	}
	return "not sent"
}

// decoder reads a successful reply into the caller's value.
type decoder interface {
	decodeReply(*roundtrip.Reply) error
}

// locate works out the route of r, which must be complete, and describes the call to the outage gate.
func (r *request) locate() {
	r.route = routes.Of(r.http.Method, r.http.URL.Path)
	r.atGate = outage.Call{
		Route:      r.route,
		Write:      !roundtrip.IsRead(r.http.Method),
		Repeatable: r.http.Repeatable,
		Urgent:     r.pace.Urgent,
		InJob:      r.item != nil,
		CanMakeWay: r.item != nil && r.item.CanBeSetAside(),
	}
}

// setHeader sets a header of r, in place of any value that it had.
func (r *request) setHeader(name, value string) {
	if r.http.Header == nil {
		r.http.Header = http.Header{}
	}
	r.http.Header.Set(name, value)
}

// errorFor returns a reply to r as an error, with none of r's secrets in it.
func (r *request) errorFor(reply *roundtrip.Reply, resetAt time.Time) *APIError {
	apiErr := newAPIError(reply, r.secrets())
	apiErr.Attempts = r.attempt.number
	apiErr.Quota = newSnapshot(reply.Figures, reply.Received, resetAt)

	// Nothing is struck out of the raw reply, so that of a token exchange is not kept.
	if r.secret == "" {
		apiErr.reply = reply
	}
	return apiErr
}

// secrets returns the parts of r that no error may show. The query is one, because callers put
// keys and personal data there. A server may echo it escaped or unescaped.
func (r *request) secrets() []string {
	bearer := strings.TrimPrefix(r.http.Authorization, "Bearer ")
	query := r.http.URL.RawQuery
	unescapedQuery, _ := url.QueryUnescape(query) // A malformed query has no unescaped form to hide.

	return []string{r.secret, bearer, query, unescapedQuery}
}
