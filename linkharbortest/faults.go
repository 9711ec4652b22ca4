package linkharbortest

import (
	"fmt"
	"net/http"
	"time"
)

// Fault makes some requests fail. Give it to [Server.Inject]. Its fields answer three
// questions:
//
//   - Which requests does it select? See Path and Method.
//   - Which of those does it affect? See After, Times and For.
//   - What happens to them? See Status, Header, Body, Countdown, Hang, Refuse and
//     AfterHandling.
//
// The zero Fault drops the connection of the next request that is not a token exchange.
// This one lets two writes succeed, and then loses the reply to the third, which has
// taken effect all the same:
//
//	Fault{Method: "POST", After: 2, AfterHandling: true}
//
// Unless AfterHandling is set, an affected request never reaches the service. It does not
// count against the limits, and its reply has no quota headers but those in Header.
// It does show in [Server.Requests] and [Server.Stats].
type Fault struct {
	// Path selects requests by their path. The default selects all requests but token
	// exchanges. It may be:
	//
	//   - an exact path, such as "/v1/links";
	//   - a pattern with wildcards as for [Server.Handle], such as "/v1/links/{id}";
	//   - either of those after a method, such as "POST /v1/links".
	//
	// After a method, a path that ends in a slash selects all paths below it too, as in
	// "POST /v1/".
	Path string

	// Times is how many requests the fault affects. If it is negative, there is no limit.
	// The default of 0 means one request, or no limit if For is set.
	Times int

	// Status is the status of the reply. The default of 0 drops the connection instead.
	Status int

	// Header is added to the headers of the reply.
	Header http.Header

	// Body is the body of the reply. If it is JSON, the Content-Type says so, unless
	// Header gives another.
	Body string

	// Hang holds the request, with no reply, until the client gives up.
	Hang bool

	// AfterHandling lets the service handle the request first, and replaces only the
	// reply, as when a reply is lost on its way back. It has no effect with Refuse.
	AfterHandling bool

	// Method narrows the selection to requests with this method, in upper or lower case.
	// The default is all methods. A method in Path replaces it.
	Method string

	// After is how many of the selected requests are left alone before the fault begins.
	After int

	// For ends the fault after this long, even if Times is not used up. The time runs from
	// [Server.Inject] or, if After is set, from the first request that is affected. The
	// default is no time limit.
	For time.Duration

	// Countdown gives the reply a Retry-After header with the seconds that are left of
	// For. It has no effect without For.
	Countdown bool

	// Refuse fails the request as a closed port does, so the client knows that nothing was
	// sent. Only [Server.Transport] can do that. A real connection is dropped instead.
	Refuse bool
}

// GatewayPage returns a [Fault] that answers one request with status and an HTML page, as
// a gateway in front of the service would. It leaves token exchanges alone.
func GatewayPage(status int) Fault {
	return Fault{
		Status: status,
		Header: http.Header{"Content-Type": {"text/html"}},
		Body:   fmt.Sprintf("<html><body><h1>%d %s</h1></body></html>", status, http.StatusText(status)),
	}
}

// Outage returns a [Fault] that takes the whole service down for d, token exchanges and
// ingest included. Each request gets a [GatewayPage] with status. If status is 0,
// connections are refused instead.
func Outage(d time.Duration, status int) Fault {
	fault := GatewayPage(status)
	fault.Refuse = status == 0

	// An empty Path would leave out token exchanges.
	fault.Path = "/{path...}"

	// With For at 0, the fault would affect one request, however late that came.
	fault.For = max(d, time.Nanosecond)

	return fault
}

// Maintenance returns an [Outage] of length d that answers with 503. The Retry-After
// header of each reply says when the outage will end.
func Maintenance(d time.Duration) Fault {
	fault := Outage(d, http.StatusServiceUnavailable)
	fault.Countdown = true
	return fault
}
