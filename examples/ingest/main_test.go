package main

import (
	"bytes"
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/linkharbor/linkharbor/linkharbortest"
)

func TestTheCardGoesOfflineWhenTheGameStops(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := linkharbortest.New()
		client, err := server.IngestClient()
		require.NoError(t, err)

		ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
		defer cancel()
		var out bytes.Buffer
		require.NoError(t, run(ctx, &out, client))

		events := server.IngestedEvents()
		require.Len(t, events, 5)
		assert.Contains(t, string(events[3].State), `"players_online":3`)
		assert.Contains(t, string(server.IngestedState()), `"online":false`)
		assert.Contains(t, out.String(), "the server is offline")
	})
}
