package job

import (
	"sync"
	"time"
)

// Memory is what the calls of one item pass on to each other, across all its starts in one run. It
// is safe for concurrent use, and the zero value is empty.
type Memory struct {
	mu       sync.Mutex
	failures map[uint64]Failures

	// deadline is the latest that a call has had, and began is when the first call with it was made.
	deadline time.Time
	began    time.Time
}

// Failures is what an item's calls on one endpoint have met since the last that succeeded. A call that
// is not repeated fails only once, so it takes several calls to show that the request is a bad one.
type Failures struct {
	// First is the outage gate's mark of the first failure, or 0.
	First uint64

	// Throttles counts the 429s.
	Throttles int

	// SetupSince is when the client's set-up was first found at fault, or zero.
	SetupSince time.Time
}

// Failures returns what SetFailures was last given for endpoint.
func (m *Memory) Failures(endpoint uint64) Failures {
	m.mu.Lock()
	defer m.mu.Unlock()

	return m.failures[endpoint]
}

// SetFailures keeps f for the item's next call on endpoint.
func (m *Memory) SetFailures(endpoint uint64, f Failures) {
	m.mu.Lock()
	defer m.mu.Unlock()

	if f == (Failures{}) {
		delete(m.failures, endpoint)
		return
	}

	if m.failures == nil {
		m.failures = map[uint64]Failures{}
	}
	m.failures[endpoint] = f
}

// Began returns when the item made its first call with this deadline. The last of several calls
// under one timeout may have only a moment left, and must not take that for its whole time.
func (m *Memory) Began(deadline time.Time) time.Time {
	m.mu.Lock()
	defer m.mu.Unlock()

	if !deadline.Equal(m.deadline) {
		m.deadline = deadline
		m.began = time.Now()
	}
	return m.began
}
