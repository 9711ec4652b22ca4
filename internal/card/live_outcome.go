package card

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
