package redisbudget_test

import (
	"encoding/json"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/linkharbor/linkharbor/contrib/redisbudget"
	"github.com/linkharbor/linkharbor/internal/redistest"
)

// Release 31e0420 wrote testdata/format1.json, for the claims that are made here.
func TestKeysOfFormat1(t *testing.T) {
	var released struct {
		Hashes  map[string]map[string]string
		Strings map[string]string
	}
	data, err := os.ReadFile("testdata/format1.json")
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(data, &released))

	t.Run("are read", func(t *testing.T) {
		rdb := connect(t, redistest.Start(t))
		for key, fields := range released.Hashes {
			require.NoError(t, rdb.HSet(t.Context(), key, fields).Err())
		}
		ask := claimer(t, rdb, "My Workspace")
		assert.Equal(t, grant{Next: minute.Add(15 * time.Second)}, ask(11, claim{SkipQueue: true}), "the hold")
		assert.Equal(t, grant{Ticket: 60, Room: 28}, ask(16, claim{SkipQueue: true}), "the count and the reading")

		require.Len(t, released.Strings, 1)
		for key, value := range released.Strings {
			require.NoError(t, rdb.Set(t.Context(), key, value, time.Minute).Err())
			got, err := redisbudget.TokenStore(rdb).Load(t.Context(), key[strings.LastIndex(key, ":")+1:])
			require.NoError(t, err)
			assert.Equal(t, value, string(got))
		}
	})
	t.Run("are still written so", func(t *testing.T) {
		rdb := connect(t, redistest.Start(t))
		ask := claimer(t, rdb, "My Workspace")
		for i := range 60 {
			ask(10, claim{SkipQueue: i < 58})
		}
		ask(10, claim{ReportOnly: true, SeenAt: minute.Add(10 * time.Second), SeenTicket: 58, SeenRemaining: 30, HoldUntil: minute.Add(15 * time.Second)})
		written := map[string]map[string]string{}
		for _, key := range rdb.Keys(t.Context(), "*").Val() {
			written[key] = rdb.HGetAll(t.Context(), key).Val()
		}
		assert.Equal(t, released.Hashes, written)
	})
}
