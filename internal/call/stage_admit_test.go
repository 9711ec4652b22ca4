package call

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/linkharbor/linkharbor/internal/breaker"
	"github.com/linkharbor/linkharbor/internal/ratelimit"
	"github.com/linkharbor/linkharbor/internal/serverclock"
	"github.com/linkharbor/linkharbor/internal/token"
	"github.com/linkharbor/linkharbor/internal/waitlimit"
)

// fickleBearer has a token at the looks that it is told to.
type fickleBearer struct {
	fixedBearer
	has    []bool
	awaits int
}

func (b *fickleBearer) current(context.Context) *token.Token {
	has := b.has[0]
	if b.has = b.has[1:]; !has {
		return nil
	}
	return &token.Token{Header: fmt.Sprint("Bearer ", b.awaits)}
}

func (b *fickleBearer) await(context.Context, *attempt) result {
	b.awaits++
	return result{}
}

// admitting returns the check stage and the admit stage above next.
func admitting(tokens bearer, next stage) stage {
	breakers := breaker.New(&requestTo("GET").out)
	oneAtATime := ratelimit.New(ratelimit.Config{MaxInFlight: 1}, new(serverclock.Clock))

	admit := &admitStage{
		waitsInOutage: true,

		next:       next,
		tokens:     tokens,
		breakers:   breakers,
		limiter:    oneAtATime,
		latencies:  new(waitlimit.Latencies),
		waitErrors: waitErrors{breakers: breakers, limiter: oneAtATime},
		waits:      waitReporter{activity: new(activity)},
	}
	return &checkStage{next: admit}
}

func TestTheAdmitStageStartsOverIfItsTokenEndsInTheQueue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		req := requestTo("GET")
		res := admitting(&fickleBearer{has: []bool{true, false, false, true, true}}, script(answered(200, ""))).do(t.Context(), req)
		require.NoError(t, res.err, "the one permit was given back")
		assert.Equal(t, "Bearer 1", req.out.Authorization)
	})
}

func TestTheAdmitStageDrainsNoQueueIntoAnOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var sent atomic.Int32
		stage := admitting(newFixedBearer("key"), stageFunc(func(_ context.Context, req *attempt) result {
			if req.check == nil {
				sent.Add(1)
			}
			time.Sleep(10 * time.Millisecond)
			return answered(502, "")
		}))
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		var calls sync.WaitGroup
		for range 2000 {
			calls.Go(func() { stage.do(ctx, requestTo("POST")) })
		}
		calls.Wait()
		assert.EqualValues(t, 3, sent.Load())
	})
}
