package retry

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

type statuses []int

func (s *statuses) Next() (status int, wait time.Duration, again bool) {
	status, *s = (*s)[0], (*s)[1:]
	return status, time.Second, len(*s) > 0
}

func TestLoopGoesByTheAttemptsAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		require.NoError(t, Loop(t.Context(), 200, time.Second, &statuses{302, 0, 429, 0}))
		assert.Equal(t, 4*time.Second, time.Since(start))

		ctx, cancel := context.WithTimeout(t.Context(), time.Second/2)
		defer cancel()
		assert.ErrorIs(t, Loop(ctx, 503, time.Second, &statuses{200}), context.DeadlineExceeded)
	})
}
