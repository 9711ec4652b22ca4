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

const maxCost = 1_000_000

// CallOption configures one call. The call reports an invalid one, and sends nothing.
type CallOption struct {
	apply func(*request) error
}

// isOption catches the slip of leaving out an argument of Do, which still compiles.
func isOption(argument any) bool {
	switch argument.(type) {
	case CallOption, *CallOption, []CallOption:
		return true
	}
	return false
}

// Response describes the last reply of a call; see [Capture].
type Response struct {
	StatusCode int // 0 if the last attempt got no reply
	Header     http.Header
	Attempts   int // 0 if [MaxAge] reused an earlier reply
	Quota      QuotaSnapshot
}

// Idempotent says that this POST or PATCH may be repeated after a 5xx or a
// network failure.
func Idempotent() CallOption {
	return CallOption{func(r *request) error { r.http.Repeatable = true; return nil }}
}

// Urgent makes a call wait only if the minute's budget is empty or the server has
// ordered a wait. It goes ahead of the queue, and may use the reserve.
func Urgent() CallOption {
	return CallOption{func(r *request) error { r.pace.Urgent = true; return nil }}
}

// NoWait returns [ErrRateLimited], with [RetryAt], in place of any wait for
// budget. The call still waits for a token, and for replies that are under way.
func NoWait() CallOption {
	return CallOption{func(r *request) error { r.pace.NoWait = true; return nil }}
}

// Cost tells the pacer how many units of the daily quota a batch uses. The
// default is 1.
func Cost(units int) CallOption {
	return CallOption{func(r *request) error {
		if units < 1 || units > maxCost {
			return fmt.Errorf("linkharbor: Cost needs 1 to 1,000,000 units, not %d", units)
		}
		r.pace.Cost = units
		return nil
	}}
}

// MaxAge lets a GET reuse a success that is younger than d, and share the request of an
// equal GET with MaxAge that is under way. Equal means the same path, query and headers.
// Any write through this client ends the reuse of all that was asked for before it finished.
//
// Each caller gets its own copy, and errors are not kept. A client keeps at most 1,024
// replies and 16 MiB. Calls that differ in [Urgent] or [NoWait] share replies, but not waits.
func MaxAge(d time.Duration) CallOption {
	return CallOption{func(r *request) error {
		if d < 0 {
			return errors.New("linkharbor: MaxAge takes no negative time")
		}
		r.reuses, r.maxAge = true, d
		return nil
	}}
}

// Query adds a query parameter, escaped.
func Query(key, value string) CallOption {
	return CallOption{func(r *request) error {
		if key == "" {
			return errors.New("linkharbor: Query needs a key")
		}
		if r.http.URL.RawQuery != "" {
			r.http.URL.RawQuery += "&"
		}
		r.http.URL.RawQuery += url.QueryEscape(key) + "=" + url.QueryEscape(value)
		return nil
	}}
}

// Header sets a request header. Those that the client manages are refused.
func Header(name, value string) CallOption {
	name, value = http.CanonicalHeaderKey(strings.TrimSpace(name)), strings.TrimSpace(value)
	return CallOption{func(r *request) error {
		switch {
		case !wire.IsToken(name):
			return errors.New("linkharbor: Header needs a name of letters, digits and dashes")
		case wire.HasControl(value):
			return fmt.Errorf("linkharbor: the value of header %s holds a control character", name)
		case slices.Contains(roundtrip.ManagedHeaders(), name):
			return fmt.Errorf("linkharbor: header %s is set by the client", name)
		}
		r.setHeader(name, value)
		return nil
	}}
}

// AttemptTimeout replaces the time limit of each attempt. It never covers a wait;
// the context's deadline does.
func AttemptTimeout(d time.Duration) CallOption {
	return CallOption{func(r *request) error {
		if d <= 0 {
			return errors.New("linkharbor: AttemptTimeout needs a time above 0")
		}
		r.http.Timeout = d
		return nil
	}}
}

// Capture fills in resp before the call returns, whether or not it fails.
// Concurrent calls each need their own.
func Capture(resp *Response) CallOption {
	return CallOption{func(r *request) error {
		if resp == nil {
			return errors.New("linkharbor: Capture needs a Response to fill in")
		}
		*resp, r.capture = Response{}, resp
		return nil
	}}
}
