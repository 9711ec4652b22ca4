package linkharbor

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/linkharbor/linkharbor/internal/roundtrip"
	"github.com/linkharbor/linkharbor/internal/wire"
)

// maxCost is the most units of the daily quota that one call may say it uses.
const maxCost = 1_000_000

// CallOption configures one call. If an option is invalid, the call sends nothing and returns an
// error that matches [ErrNotSent]. The zero CallOption is invalid.
type CallOption struct {
	apply func(*request) error
}

// isCallOption reports whether the in or out of Client.Do is in fact an option. Both take any
// type, so a call that leaves one of them out still compiles.
func isCallOption(argument any) bool {
	switch argument.(type) {
	case CallOption, *CallOption, []CallOption:
		return true
	default:
		return false
	}
}

// Idempotent says that this POST or PATCH does no harm if it takes effect twice, so it may be
// repeated after a 5xx or a network failure. By default such a call is not repeated, and fails
// with [ErrOutcomeUnknown].
func Idempotent() CallOption {
	return CallOption{apply: func(req *request) error {
		req.http.Repeatable = true
		return nil
	}}
}

// Urgent puts a call ahead of those that are waiting, and exempts it from slowing down. It may use
// what [WithReserve] leaves, and is sent even during an outage.
//
// The call still waits for a token, while the minute's budget is empty, and for as long as the
// server has ordered.
func Urgent() CallOption {
	return CallOption{apply: func(req *request) error {
		req.pace.Urgent = true
		return nil
	}}
}

// NoWait makes a call fail at once where it would wait for budget, or after a 429. The error
// matches [ErrRateLimited], and [RetryAt] says when to come back. Where the call would wait for an
// outage to end, it fails with [ErrUnavailable].
//
// The call still waits for a token, for replies that are under way, and before it is repeated
// after a 5xx or a network failure.
func NoWait() CallOption {
	return CallOption{apply: func(req *request) error {
		req.noWait = true
		return nil
	}}
}

// Cost says how many units of the daily quota a call uses, for a batch that uses several.
// The default is 1, and units must be from 1 to 1,000,000.
func Cost(units int) CallOption {
	return CallOption{apply: func(req *request) error {
		if units < 1 || units > maxCost {
			return fmt.Errorf("linkharbor: Cost needs 1 to 1,000,000 units, not %d", units)
		}

		req.pace.Cost = units
		return nil
	}}
}

// MaxAge lets a GET reuse the reply of an equal GET that also had MaxAge. That is a success
// younger than d, or else the reply to a request that is still under way. Two GETs are equal if
// they have the same path, query and headers. By default no reply is reused.
//
// A write through this client ends the reuse of all that was asked for before the write finished.
// Each caller gets its own copy of a reply, and errors are not kept. A client keeps at most 1,024
// replies and 16 MiB. Calls that differ in [Urgent] or [NoWait] reuse the replies that are kept,
// but do not wait for each other's requests.
//
// d must not be negative. [Client.Do] returns an error if the method is not GET.
func MaxAge(d time.Duration) CallOption {
	return CallOption{apply: func(req *request) error {
		if d < 0 {
			return errors.New("linkharbor: MaxAge takes no negative time")
		}

		req.reuses = true
		req.maxAge = d
		return nil
	}}
}

// Query adds a parameter to the query, and escapes its key and value. It may be given several
// times, also with the same key. The key must not be empty.
func Query(key, value string) CallOption {
	return CallOption{apply: func(req *request) error {
		if key == "" {
			return errors.New("linkharbor: Query needs a key")
		}

		if req.http.URL.RawQuery != "" {
			req.http.URL.RawQuery += "&"
		}
		req.http.URL.RawQuery += url.QueryEscape(key) + "=" + url.QueryEscape(value)
		return nil
	}}
}

// Header sets a header of the request, in place of any value that it had.
//
// A malformed name, or a value that holds a control character, is an error. So are the headers
// that the client manages: Authorization, Host, Content-Length, Transfer-Encoding and
// Accept-Encoding.
func Header(name, value string) CallOption {
	name = http.CanonicalHeaderKey(strings.TrimSpace(name))
	value = strings.TrimSpace(value)

	return CallOption{apply: func(req *request) error {
		if !wire.IsToken(name) {
			return errors.New("linkharbor: a header needs a name that is one word of letters, digits, dashes and the like")
		}
		if wire.HasControl(value) {
			return fmt.Errorf("linkharbor: the value of header %s holds a control character", name)
		}
		if slices.Contains(roundtrip.ManagedHeaders(), name) {
			return fmt.Errorf("linkharbor: header %s is set by the client", name)
		}

		req.setHeader(name, value)
		return nil
	}}
}

// AttemptTimeout sets the time limit of each attempt of a call. The default is the Timeout of the
// client given to [WithHTTPClient], or else 30 s. d must be above 0.
//
// The limit does not cover the waits before an attempt. To limit the whole call, give its context
// a deadline.
func AttemptTimeout(d time.Duration) CallOption {
	return CallOption{apply: func(req *request) error {
		if d <= 0 {
			return errors.New("linkharbor: AttemptTimeout needs a time above 0")
		}

		req.http.Timeout = d
		return nil
	}}
}

// Capture has a call describe its last reply in resp, whether or not the call fails.
// resp must not be nil, and concurrent calls each need their own.
func Capture(resp *Response) CallOption {
	return CallOption{apply: func(req *request) error {
		if resp == nil {
			return errors.New("linkharbor: Capture needs a Response to fill in")
		}

		// resp may still describe an earlier call, and this one may get no reply.
		*resp = Response{}
		req.capture = resp
		return nil
	}}
}

// Response describes the last reply of a call. See [Capture].
type Response struct {
	// StatusCode is the reply's HTTP status. It is 0 if nothing was sent, or if the last request
	// got no reply.
	StatusCode int

	// Header holds the reply's headers.
	Header http.Header

	// Attempts is how many requests the call sent. It is 0 if [MaxAge] reused a reply that was kept.
	Attempts int

	// Quota holds the figures on the reply.
	Quota QuotaSnapshot
}
