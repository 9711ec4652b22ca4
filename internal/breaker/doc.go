// Package breaker has a circuit breaker for each endpoint. It holds calls, unsent, while that is down.
//
// A failure is a 5xx or a network failure, such as a timeout. It does not say whether the service is down
// or the request is bad, so a breaker asks with a health check. That is the endpoint's last cheap GET that
// worked, or else the page list. A GET is forgotten when a call fails with it.
//
//	State      Calls                                    Ends
//
//	closed     go                                       checking, after 3 failures in a row. A call
//	                                                    counts once, unless it has CountsEachAttempt
//
//	checking   wait for a health check                  open, if that fails. If it works: half-open
//	                                                    if 3 writes in a row have failed, or else closed
//
//	open       wait, and their failures use up no       closed, when a health check works
//	           retries. Health checks go on, at most
//	           5 s apart. One call goes as a trial
//	           after a minute, and then at gaps of
//	           half the time so far
//
//	half-open  retries go, on their own count. New      checking, after 3 more failures, which does
//	           writes go as trials, one at a time and   not put off the next trial
//	           newest first, at gaps of a quarter of
//	           the time so far: at least 2 s, and at
//	           most a minute, or 10 s for writes that
//	           can be repeated
//
// Any answer to a call closes its breaker, unless the request had left before that tripped. A 503 with
// a Retry-After holds the calls of all endpoints. Apart from that an urgent call never waits, but it
// sends the health check if one is due.
//
// A client that has no GET, such as one for ingest, opens at once, and its trials take the place of
// health checks. Nothing else can show it that a request is bad, so there a 500 does use up a retry.
//
// The package has no goroutine and no timer of its own: the waiting calls send the health checks.
package breaker
