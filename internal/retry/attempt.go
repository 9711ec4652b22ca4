// Package retry holds the settings for retries, and computes the backoff.
//
// The stages of a call describe each try as an [Attempt], whose [Kind] says how it failed. A [Policy] says
// how many retries each Kind gets, and how long to pause before one. It reads no clock and changes nothing.
package retry

import "time"

// Kind sorts attempts by how they are retried. Each Kind has its own limit on retries, and its own pause.
type Kind int

const (
	// Final is a success, or a failure that another attempt would not cure.
	Final Kind = iota

	// Throttled is a 429. The retry waits for as long as the server said.
	Throttled

	// Unauthorized is a 401. The retry goes at once, with a new token.
	Unauthorized

	// Transient is a failure that may go away, such as a 503 or a timeout. The retries wait
	// longer each time.
	Transient

	// Stale is a request that was put on a kept connection which had died. The retry goes
	// almost at once, on another connection.
	Stale

	kindCount
)

// Counts holds a number for each Kind.
type Counts [kindCount]int

// Attempt holds the facts about one attempt that decide whether it is retried.
type Attempt struct {
	Kind Kind

	// Sent says that the call's request was handed to the transport. It is false if the
	// attempt failed before that, for example for want of a token.
	Sent bool

	// MayHaveRun says that the server may have acted on the request.
	MayHaveRun bool

	// Wait is how long the server said to wait. After a 429 that did not say, it is the
	// Policy's DefaultWait.
	Wait time.Duration
}
