package waitlimit

import (
	"sync"
	"time"
)

// maxEndpoints bounds the memory of a Latencies. One that is full forgets them all.
const maxEndpoints = 512

// Latencies learns how long a client's round trips take, for each endpoint. It is safe for concurrent
// use, and the zero value knows nothing.
type Latencies struct {
	mu         sync.Mutex
	byEndpoint map[uint64]estimate

	// overall stands in for an endpoint that has not been seen.
	overall estimate
}

// Note records a round trip that succeeded, or that a deadline cut off. Without those that were cut off, a
// client would never learn that the service has become slower.
func (l *Latencies) Note(endpoint uint64, took time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()

	if l.byEndpoint == nil || len(l.byEndpoint) >= maxEndpoints {
		l.byEndpoint = map[uint64]estimate{}
	}

	l.byEndpoint[endpoint] = l.byEndpoint[endpoint].with(took)
	l.overall = l.overall.with(took)
}

// Allowance returns a time within which nearly every round trip to endpoint ends. It is 0 if l is nil, or
// knows of none.
func (l *Latencies) Allowance(endpoint uint64) time.Duration {
	if l == nil {
		return 0
	}

	l.mu.Lock()
	defer l.mu.Unlock()

	e, isKnown := l.byEndpoint[endpoint]
	if !isKnown {
		e = l.overall
	}
	return 2*e.mean + 4*e.deviation
}

// estimate is a running mean, and the running mean of the distance from it.
type estimate struct {
	mean      time.Duration
	deviation time.Duration
}

// with returns e after one more round trip.
func (e estimate) with(took time.Duration) estimate {
	// Each round trip counts for one part in this many.
	const parts = 8

	if e.mean == 0 {
		return estimate{mean: took}
	}

	distance := took - e.mean
	return estimate{
		mean:      e.mean + distance/parts,
		deviation: e.deviation + (distance.Abs()-e.deviation)/parts,
	}
}
