// Package livecard keeps the card on a page up to date in the background.
//
// A [Sender] watches a cardstate.Order. When the page is behind the newest state, or a heartbeat is
// due, it makes one call through the function that it was given. Its schedule reads the [Outcome], and
// says when the next call is due: soon after a success, later with each failure in a row, and much
// later after a refusal.
//
// A [Loop] runs the sender on a goroutine, and a [Reporter] passes its failures to the user without
// holding it up. To close a card, end the loop and then call [Sender.DeliverLast].
package livecard

import (
	"time"
)

// Outcome says how one call ended. It is zero for a success.
type Outcome struct {
	Err     error
	RetryAt time.Time // when the server said to come back; zero if it did not

	// RefusesSender says that Err would be the same for any state, until someone mends the set-up.
	RefusesSender bool

	// RefusesState says that Err is about the state that was sent.
	RefusesState bool
}
