package call

import (
	"time"

	"github.com/linkharbor/linkharbor/internal/retry"
)

// attempts is one call's state between its attempts.
type attempts struct {
	policy *retry.Policy
	call   *Call
	began  time.Time

	next    *attempt // what the stages below are given
	history history

	// retries counts the retries that the call has used since the last outage ended.
	retries      retry.Counts
	outagesEnded int

	// throttles counts the 429s to the call's own request, and in a job to the item's earlier ones.
	throttles int

	// setupFailedAt is when the client's set-up was first found at fault.
	setupFailedAt time.Time
}
