package integration_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	lh "github.com/linkharbor/linkharbor"
)

func TestNotSentIsBelievedOnlyFromOurProxy(t *testing.T) {
	const proxyToken = "lhproxy_1_abc"

	for name, c := range map[string]struct {
		token    string
		status   int
		want     error
		requests int
	}{
		"another server's 500":    {"fixed-key", 500, lh.ErrOutcomeUnknown, 1},
		"another server's 503":    {"fixed-key", 503, lh.ErrOutcomeUnknown, 1},
		"a 500 through the proxy": {proxyToken, 500, lh.ErrOutcomeUnknown, 1},
		"the proxy's own 503":     {proxyToken, 503, nil, 2},
	} {
		bubble(t, name, func(t *testing.T) {
			requests := 0
			client := scripted(t, func(*http.Request) (*http.Response, error) {
				requests++
				if requests > 1 {
					return respond(204, nil, "")
				}
				return respond(c.status, nil, `{"error":"not_sent"}`)
			}, lh.WithBearerToken(c.token))

			err := client.Do(t.Context(), "POST", "/v1/links", nil, nil)

			require.ErrorIs(t, err, c.want)
			assert.NotErrorIs(t, err, lh.ErrNotSent)
			assert.Equal(t, c.requests, requests)
		})
	}
}

func TestCheckResponseDoesNotBelieveAnotherServersNotSent(t *testing.T) {
	resp, err := respond(503, nil, `{"error":"not_sent"}`)
	require.NoError(t, err)
	defer func() { assert.NoError(t, resp.Body.Close()) }()

	resp.Request, err = http.NewRequestWithContext(t.Context(), "POST", "https://other.test/v1/links", nil)
	require.NoError(t, err)

	assert.ErrorIs(t, lh.CheckResponse(resp), lh.ErrOutcomeUnknown)
}
