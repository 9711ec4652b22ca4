package call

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
		type told struct {
			number   int
			isReplay bool
		}
		var attempts []told

		unsent := result{failure: failure{err: io.EOF}, Attempt: retry.Attempt{Kind: retry.Transient}}
		below := script(answered(401, ""), unsent, answered(503, ""), result{failure: failure{err: io.ErrClosedPipe}})
		stage := retryStage{
			policy: retry.Default(),
			waits:  waitReporter{activity: new(activity)},
			next: stageFunc(func(ctx context.Context, req *attempt) result {
				attempts = append(attempts, told{req.number, req.replay.isReplay})
				return below(ctx, req)
			}),
		}

		res := stage.run(t.Context(), callTo("GET"), nil)
		assert.Equal(t, []told{{1, false}, {2, true}, {2, true}, {3, false}}, attempts)
		assert.Equal(t, []int{2, 503}, []int{res.attempts, res.reply.Status})
		require.ErrorIs(t, res.err, io.ErrClosedPipe)
		var earlier *testError
		require.ErrorAs(t, res.err, &earlier)
		assert.Same(t, res.answer, earlier.answer)
	})
}
