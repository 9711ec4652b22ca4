package linkharbor

import (
	"context"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/linkharbor/linkharbor/internal/job"
	"github.com/linkharbor/linkharbor/internal/outage"
	"github.com/linkharbor/linkharbor/internal/pacer/rule"
	"github.com/linkharbor/linkharbor/internal/retry"
	"github.com/linkharbor/linkharbor/internal/roundtrip"
)

// stage is one link of the chain that a call goes through. It does its own part of the work, and
// leaves the rest to the next stage. It knows nothing of the stages above it. chain.go has their order.
type stage interface {
	do(context.Context, *request) result
}

// request is what a call asks for. The same request goes down the chain on every attempt, and the
// stages write to it. It belongs to the call's goroutine, so it needs no lock.
type request struct {
	http    roundtrip.Request // what goes on the wire
	atGate  outage.Call       // what the outage gate knows of the call, across its attempts
	pace    rule.Request      // what the pacer needs to know of the attempt
	attempt attempt           // where the call stands in its retries

	// item is the item of a bulk job that makes the call. It is nil outside a job.
	item job.Item

	// eventIDIsRandom says that this is an ingest event whose id the client made up. The call's own
	// attempts share that id, but a second call would get another, and take effect again.
	eventIDIsRandom bool

	decode  decoder   // reads a success; if it is nil, any success will do
	capture *Response // from Capture; may be nil

	reuses bool          // MaxAge was given
	maxAge time.Duration // from MaxAge

	// secret is the key secret in the body of a token exchange, and is empty for other requests.
	// It must be struck out of any answer that echoes it.
	secret string

	// state is nil unless this is an ingest event with a State.
	state *eventState
}

// attempt is what the retry stage tells the stages below it about the current attempt.
type attempt struct {
	// number is the number that the request will have if it is sent. The first is 1.
	number int

	// callBegan is when the call's first attempt began.
	callBegan time.Time

	// replay says that the call has already been repeated after a 401.
	replay bool

	// lastReplay says that the call has no repeat left for a 401.
	lastReplay bool
}

// decoder reads a successful reply into the caller's value.
type decoder interface {
	decodeReply(*roundtrip.Reply) error
}

// result is what came of one attempt. Above the retry stage, it is what came of the whole call.
type result struct {
	// Outcome holds what the retry rule decides by, such as whether the request was sent.
	retry.Outcome

	// err is nil for a success.
	err error

	// apiErr is the server's answer that err is about, if there is one. Above the retry stage,
	// it is the last answer that err tells of.
	apiErr *APIError

	// reply is nil if nothing was sent. Its Status is 0 if a request left and got no answer.
	reply *roundtrip.Reply

	// resetAt is when the rate limit's minute that counted reply ends. The admit stage sets it.
	resetAt time.Time

	// attempts is how many requests the call has sent. The retry stage sets it.
	attempts int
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

// snapshot returns a new copy of the figures on r's reply, which must not be nil.
func (r *result) snapshot() QuotaSnapshot {
	return newSnapshot(r.reply.Figures, r.reply.Received, r.resetAt)
}
