package integration_test

import (
	"errors"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	lh "github.com/linkharbor/linkharbor"
	fake "github.com/linkharbor/linkharbor/linkharbortest"
)

func TestOnlyTheServicesOwn404IsNotFound(t *testing.T) {
	for name, c := range map[string]struct {
		fault fake.Fault
		want  bool
	}{
		"the service's error form":         {fake.Fault{Body: `{"error":"some_code","message":"Nicht gefunden"}`}, true},
		"JSON that the service counted":    {fake.Fault{Header: rate(500), Body: `{"message":"gone"}`}, true},
		"a gateway's page":                 {fake.GatewayPage(404), false},
		"a page with the service's quota":  {fake.Fault{Header: rate(500), Body: "<p>404"}, false},
		"a gateway's JSON":                 {fake.Fault{Body: `{"message":"no route matched"}`}, false},
		"a gateway's JSON, with its words": {fake.Fault{Body: `{"status":404,"error":"Not Found"}`}, false},
		"a gateway's JSON, with a number":  {fake.Fault{Body: `{"error":{"code":"404"}}`}, false},
		"the token exchange's":             {fake.Fault{Path: "/v1/token", Body: `{"error":"not_found"}`}, false},
		"no body":                          {fake.Fault{}, false},
	} {
		bubble(t, name, func(t *testing.T) {
			server, client := fake.Start(t)
			c.fault.Status = 404
			server.Inject(c.fault)

			err := callRow(t.Context(), client, "GET", 1)
			assert.Equal(t, 404, asAPIError(t, err).StatusCode)
			assert.Equal(t, c.want, errors.Is(err, lh.ErrNotFound))
		})
	}
}

func TestADeleteWhoseRepeatFindsNothingLeavesNoDoubt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, client := fake.Start(t)
		server.AddCollection("/v1/rows")
		require.NoError(t, client.Do(t.Context(), "POST", "/v1/rows", map[string]string{"name": "a"}, nil))
		server.Inject(fake.Fault{AfterHandling: true})

		err := callRow(t.Context(), client, "DELETE", 1)
		require.ErrorIs(t, err, lh.ErrNotFound)
		assert.NotErrorIs(t, err, lh.ErrOutcomeUnknown)
		assert.NotErrorIs(t, err, lh.ErrNotSent)
	})
}
