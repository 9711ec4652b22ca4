package linkharbortest

import (
	"net/http"
	"time"
)

// defaultRequestsKept bounds the memory of a fake that runs for a long time.
const defaultRequestsKept = 10_000

// Request is one request that reached the [Server]. See [Server.Requests].
type Request struct {
	// At is when the request arrived, on the local clock.
	At time.Time
	// Method is the HTTP method.
	Method string
	// URI is the path and the query, as they were sent.
	URI string
	// Header holds the request's headers, Authorization included.
	Header http.Header
	// Body is the request's body.
	Body []byte

	// Status is the status of the reply. It is 0 if a [Fault] dropped the connection,
	// refused it or let it hang.
	Status int
	// Applied says that the service handled the request with a 2xx. That can be true
	// although the client saw a failure, if a Fault with AfterHandling replaced the reply.
	Applied bool
}

// Stats counts the requests that reached the [Server], those that met a [Fault] included.
type Stats struct {
	// Exchanges counts the requests for a token, whether or not they got one.
	Exchanges int
	// Calls counts all other requests. A call that the client tries twice counts twice.
	Calls int
	// RateLimited counts those of Calls that were answered with a 429.
	RateLimited int
	// Unauthorized counts those of Calls that were answered with a 401.
	Unauthorized int
}

// requestLog keeps the latest requests, and counts all of them.
type requestLog struct {
	limit    int       // how many requests are kept
	requests []Request // oldest first
	stats    Stats
}

// add stores and counts a request. If the log is full, it forgets the oldest one.
func (l *requestLog) add(request Request) {
	l.requests = append(l.requests, request)
	l.trim()

	if request.URI == tokenPath {
		l.stats.Exchanges++
		return
	}

	l.stats.Calls++
	switch request.Status {
	case http.StatusTooManyRequests:
		l.stats.RateLimited++
	case http.StatusUnauthorized:
		l.stats.Unauthorized++
	}
}

// trim forgets the oldest requests, until no more than the limit are left.
func (l *requestLog) trim() {
	excess := max(len(l.requests)-l.limit, 0)

	// Without this, the slice's array would still hold on to their bodies.
	clear(l.requests[:excess])
	l.requests = l.requests[excess:]
}
