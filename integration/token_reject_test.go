package integration_test

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	lh "github.com/linkharbor/linkharbor"
	fake "github.com/linkharbor/linkharbor/linkharbortest"
)

func TestARouteThatRefusesEveryTokenDoesNotStopRenewalForOthers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, client := fake.Start(t)
		server.Inject(fake.Fault{Path: "/v1/closed/{id}", Status: 401, Times: always})

		for i := range 10 {
			err := client.Do(t.Context(), "GET", fmt.Sprint("/v1/closed/", i), nil, nil)
			require.ErrorIs(t, err, lh.ErrUnauthorized)
		}
		assert.Equal(t, 2, server.Stats().Exchanges)

		server.ExpireTokens()
		mustList(t, client, 1)
		assert.Equal(t, 3, server.Stats().Exchanges)
	})
}

func TestManyRoutesThatRefuseEveryTokenCostFewExchanges(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, client := fake.Start(t)
		server.Inject(fake.Fault{Status: 401, Times: always})

		const minutes = 3
		for i := range minutes * 60 {
			err := client.Do(t.Context(), "GET", fmt.Sprint("/v1/resource", i), nil, nil)
			require.ErrorIs(t, err, lh.ErrUnauthorized)
			time.Sleep(time.Second)
		}

		assert.LessOrEqual(t, server.Stats().Exchanges, 1+4*minutes)
	})
}

func TestSteadyCallsDoNotKeepADeadTokenPastAMinute(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, client := fake.Start(t, lh.WithAuthRetries(0))

		// Two tokens in a row are refused, and the second is dead from then on.
		server.Inject(fake.Fault{Status: 401, Times: 2})
		require.ErrorIs(t, list(t, client), lh.ErrUnauthorized)
		require.ErrorIs(t, list(t, client), lh.ErrUnauthorized)
		server.ExpireTokens()

		for range 60 {
			time.Sleep(time.Second)
			require.ErrorIs(t, list(t, client), lh.ErrUnauthorized)
		}

		mustList(t, client, 1)
	})
}

func TestATokenFromARoutineRenewalIsAlwaysReplacedAfterA401(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, client := fake.Start(t, lh.WithAuthRetries(0))
		server.Inject(fake.Fault{Status: 401})
		require.ErrorIs(t, list(t, client), lh.ErrUnauthorized)
		mustList(t, client, 1)

		// This call starts a renewal in the background, and no call uses the token that it brings.
		time.Sleep(14*time.Minute + 10*time.Second)
		mustList(t, client, 1)
		time.Sleep(5 * time.Minute)

		server.ExpireTokens()
		require.ErrorIs(t, list(t, client), lh.ErrUnauthorized)
		mustList(t, client, 1)
	})
}

func TestA401UsesUpARetryWhateverItsCode(t *testing.T) {
	for _, code := range []string{"unauthorized", "insufficient_scope", "feature_not_available"} {
		bubble(t, "code "+code, func(t *testing.T) {
			server, client := fake.Start(t, lh.WithAuthRetries(2))
			server.Inject(fake.Fault{Status: 401, Body: `{"error": "` + code + `"}`, Times: 10})

			require.Error(t, list(t, client))
			assert.LessOrEqual(t, len(apiCalls(server)), 3)
		})
	}
}

func TestHealthForgetsThe401OfOneRoute(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, client := fake.Start(t)
		server.Inject(fake.Fault{Path: "/v1/pages", Status: 401, Times: 2})

		require.ErrorIs(t, list(t, client), lh.ErrUnauthorized)
		require.ErrorIs(t, client.Health().Err, lh.ErrUnauthorized)

		time.Sleep(5 * time.Minute)
		assert.NoError(t, client.Health().Err, "the key has got its tokens")
	})
}
