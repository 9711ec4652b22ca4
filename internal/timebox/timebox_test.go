package timebox_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/linkharbor/linkharbor/internal/timebox"
)

func TestRunSaysWhyItStoppedWaiting(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		release := make(chan struct{})
		defer close(release)
		hang := func(context.Context) (int, error) {
			<-release
			return 0, nil
		}

		_, err := timebox.Run(t.Context(), time.Minute, hang)
		require.ErrorIs(t, err, context.DeadlineExceeded)
		require.ErrorContains(t, err, "no answer within 1m0s")

		cancelled, cancel := context.WithCancel(t.Context())
		time.AfterFunc(time.Second, cancel)
		_, err = timebox.Run(cancelled, time.Minute, hang)
		require.ErrorIs(t, err, context.Canceled)
		assert.NotContains(t, err.Error(), "within")

		hurried, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		_, err = timebox.Run(hurried, time.Minute, hang)
		require.ErrorIs(t, err, context.DeadlineExceeded)
		assert.NotContains(t, err.Error(), "within")
	})
}
