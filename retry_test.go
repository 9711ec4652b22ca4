package linkharbor

import (
	"context"
	"io"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/linkharbor/linkharbor/internal/retry"
)

func TestTheRetryStageNumbersRequestsAndKeepsTheLastReply(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var told []attempt
		unsent := result{err: io.EOF, Outcome: retry.Outcome{Class: retry.Transient}}
		below := script(answered(401, ""), unsent, answered(503, ""), result{err: io.ErrClosedPipe})
		stage := retryStage{policy: retry.Default(), next: stageFunc(func(ctx context.Context, req *request) result {
			told = append(told, attempt{number: req.attempt.number, replay: req.attempt.replay, lastReplay: req.attempt.lastReplay})
			return below(ctx, req)
		})}
		res := stage.do(t.Context(), requestTo("GET"))
		replay := func(number int) attempt { return attempt{number: number, replay: true, lastReplay: true} }
		assert.Equal(t, []attempt{{number: 1}, replay(2), replay(2), replay(3)}, told)
		assert.Equal(t, []int{2, 503}, []int{res.attempts, res.reply.Status})
		require.ErrorIs(t, res.err, io.ErrClosedPipe)
		assert.ErrorIs(t, res.err, res.apiErr)
	})
}
