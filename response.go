package linkharbor

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/linkharbor/linkharbor/internal/call"
)

// MaxAge lets a GET reuse the reply of an equal GET that also had MaxAge. That is a success
// younger than d, or else the reply to a request that is still under way. Two GETs are equal if
// they have the same path, query and headers. By default no reply is reused.
//
// A write through this client ends the reuse of all that was asked for before the write finished.
// Each caller gets its own copy of a reply, and errors are not kept. A client keeps at most 1,024
// replies and 16 MiB. Calls that differ in [Urgent], [NoWait], [AttemptTimeout] or in being part of
// a job reuse the replies that are kept, but do not wait for each other's requests.
//
// d must not be negative. [Client.Do] returns an error if the method is not GET.
func MaxAge(d time.Duration) CallOption {
	return CallOption{apply: func(req *request) error {
		if d < 0 {
			return errors.New("linkharbor: MaxAge takes no negative time")
		}

		req.Reuse.IsAllowed = true
		req.Reuse.MaxAge = d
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

// run carries out a call on chain, and fills in the caller's Response if the call has Capture.
func (req *request) run(ctx context.Context, chain *call.Chain) call.Result {
	res := chain.Run(ctx, &req.Call)

	if req.capture != nil && res.Reply != nil {
		*req.capture = Response{
			StatusCode: res.Reply.Status,
			Header:     res.Reply.Header,
			Attempts:   res.Attempts,
			Quota:      newSnapshot(res.Reading),
		}
	}
	return res
}
