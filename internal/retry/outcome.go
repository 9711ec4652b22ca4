// Package retry says whether and when a call makes another attempt, and runs the loop.
//
// The stages of a call describe each attempt as an [Outcome], whose [Class] is the kind of
// failure. [Policy.Decide] is the whole retry rule. It takes that Outcome, any [Orders] and what
// is known of the [Call], and returns a wait or a no. It reads no clock and changes nothing, so
// the caller gives it the time and a random number, and counts the retries.
//
// [Loop] makes the attempts, and has go-retryablehttp serve the waits between them.
package retry

import "time"

// Class is the kind of an attempt's outcome. Each Class has its own limit on retries and
// its own kind of pause.
type Class int

const (
	// Final is a success, or a failure that another attempt would not cure.
	Final Class = iota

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

	classCount
)

// Counts holds a number for each Class.
type Counts [classCount]int

// Outcome holds the facts about one attempt that the retry rule needs.
type Outcome struct {
	Class Class

	// Sent says that the call's request was handed to the transport. It is false if the
	// attempt failed before that, for example for want of a token.
	Sent bool

	// MayHaveRun says that the server may have acted on the request.
	MayHaveRun bool

	// Wait is how long the server said to wait. After a 429 that did not say, it is the
	// Policy's DefaultWait.
	Wait time.Duration
}

// Orders are what other parts of the client ask of the retry rule, for one attempt. The zero
// Orders leave everything to the [Policy].
type Orders struct {
	// NotBefore, if it is set, is the time of the next attempt, in place of a backoff. It is
	// for a failure that many calls have in common, such as a failed exchange.
	NotBefore time.Time

	// Free says that the failure does not use up one of the call's retries.
	Free bool

	// Held says that the outage gate decides when the next attempt goes, so that there is no
	// wait before it.
	Held bool
}

// Call is what the retry rule needs to know of a call.
type Call struct {
	// Retries counts the retries that the call has used, by Class.
	Retries Counts

	// Repeatable says that the request may be sent again even if it has taken effect.
	Repeatable bool

	// NoWait says that the call would rather fail than wait out a 429.
	NoWait bool

	// Deadline is the deadline of the call's context. It is zero if there is none.
	Deadline time.Time
}
