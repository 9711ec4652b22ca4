package bulk

// This file keeps a journal in step with the API key of the job's client.

import (
	"context"
	"fmt"
	"time"

	"github.com/linkharbor/linkharbor/internal/job"
	"github.com/linkharbor/linkharbor/internal/keywatch"
)

// awaitKey returns the fingerprint of the client's key. If the user's function for the credentials fails, it
// keeps trying for a while, as the job's calls would.
func awaitKey(ctx context.Context, watch *keywatch.Watch, longestPause time.Duration) (keywatch.Fingerprint, error) {
	giveUpAt := time.Now().Add(min(job.SetupWait, longestPause))

	for {
		err := watch.Refresh(ctx)
		if err == nil {
			return watch.Latest(), nil
		}

		nextTry := time.Now().Add(job.PauseUntil(time.Time{}))
		if ctx.Err() != nil || nextTry.After(giveUpAt) {
			return "", fmt.Errorf("bulk: no item was run, because the journal must know the API key: getting the credentials: %w", err)
		}
		sleepUntil(ctx, nextTry)
	}
}

// catchUpWithKey asks for the key once more when a job has ended. A client asks only when it needs a
// token, so it may not have seen a key that was rotated while the job ran.
func catchUpWithKey(ctx context.Context, watch *keywatch.Watch, grace time.Duration) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), grace)
	defer cancel()

	// If this fails, the worst that can follow is that the next run is refused, with an error that says what
	// to do.
	_ = watch.Refresh(ctx)
}
