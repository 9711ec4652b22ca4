// Package breaker has a circuit breaker for each endpoint. It holds calls, unsent, while their endpoint is
// down.
//
// A failure is a 5xx or a network failure, such as a timeout. It does not say whether the service is down
// or the request is bad, so a breaker finds out with a health check. That is the endpoint's last cheap GET
// that worked, or else the page list. A GET is forgotten when a call fails with it. A trial is a waiting
// call whose own request is let through, to see whether the endpoint works again.
//
// # States
//
//   - Closed: calls go.
//   - Checking: calls wait for a health check.
//   - Open: the health check has failed. Calls wait, and their failures use up no retries. Health checks go
//     on, at most 5 s apart. The first trial goes after a minute, and each later one when the outage has
//     lasted twice as long.
//   - Half-open: the health check works, but writes keep failing. Retries go, and count against their call's
//     limit. New writes go as trials, one at a time and newest first. The gap after a trial is a third of the
//     time since the breaker tripped: at least 2 s, and at most a minute, or 10 s for a repeatable write.
//
// # Transitions
//
//	From       When                                                   To
//	closed     3 failures in a row                                    checking
//	checking   the health check fails                                 open
//	checking   it works, and 3 writes in a row have failed            half-open
//	checking   it works, and fewer have                               closed
//	open       a health check works                                   closed
//	half-open  3 more failures, which do not put off the next trial   checking
//	any        a call is answered whose request left after the trip   closed
//
// A call counts as one failure however often it is retried, unless it has CountsEachAttempt.
//
// # Exceptions
//
// A 503 with a Retry-After holds the calls of all endpoints. Apart from that an urgent call never waits, but
// it sends the health check if one is due.
//
// A client that has no GET, such as one for ingest, goes straight from closed to open, and its trials take
// the place of health checks. Nothing else can show it that a request is bad, so there a 500 does use up a
// retry.
//
// The package has no goroutine and no timer of its own: the waiting calls send the health checks.
package breaker
