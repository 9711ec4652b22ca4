// Package outage tells an outage from a bad request, and holds calls, unsent, while it lasts.
//
// A 5xx or a network failure does not say whose fault it is. The service may be down, or this one
// request may always fail. Sending the same request again cannot tell the two apart, and each write
// that is sent into an outage is one more whose outcome is unknown. So the [Gate] asks with a request
// that is known to work, which is called a check. It is the route's last cheap GET that worked, or
// else the page list.
//
// The gate keeps one phase for each route:
//
//	open       Calls go. Several failures in a row close the route (streak.go).
//	checking   Calls wait for the first check. If that fails, the route is down. If it works, a
//	           read route opens again, and its failures belong to the requests. A write route is
//	           on trial as a rule, because a read cannot show that writing works.
//	down       Calls wait, and checks go on, up to 5 s apart. The first that works opens the route.
//	onTrial    Calls wait, and go one at a time, ever further apart.
//
// A waiting call that is let through to see whether the route works is called a trial. A route that
// is down has a trial now and then too, because the check may be the only request that is broken.
// A client with no GET to check with, such as one for ingest, has only trials. Any answer to
// a request that left after a route closed opens it again.
//
// A request is a bad one if it fails again although a later request on its route has got through.
// Such a call uses up its own retries. It neither puts its route on trial nor waits for a trial.
//
// A 503 with a Retry-After is an order to the whole client, and holds the calls of every route,
// unless retries are turned off.
//
// A read route that has never worked cannot be told from bad requests, so its calls fail. A call that
// its own context cuts off is no evidence, so requests that hang behind short deadlines close nothing.
//
// The gate has no goroutine and no timer of its own. Each waiting call sleeps until the next check
// or trial is due, and the first to wake is given it.
package outage
