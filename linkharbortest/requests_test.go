package linkharbortest_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	fake "github.com/linkharbor/linkharbor/linkharbortest"
)

func TestOnlyTheLatestRequestsAreKept(t *testing.T) {
	server := fake.New()
	server.SetRequestsKept(2)

	for _, request := range []string{"GET /a", "GET /b", "GET /c"} {
		knock(t, server, request)
	}
	require.Len(t, server.Requests(), 2)
	assert.Equal(t, "/b", server.Requests()[0].URI)

	server.SetRequestsKept(0)
	assert.Empty(t, server.Requests())
	assert.Equal(t, 3, server.Stats().Calls)
}
