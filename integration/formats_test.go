package integration_test

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	lh "github.com/linkharbor/linkharbor"
	fake "github.com/linkharbor/linkharbor/linkharbortest"
)

// Release 31e0420 wrote each folder of testdata/format1, at the start of virtual time.
func TestTokenStoreFormat1(t *testing.T) {
	for name, c := range map[string]struct {
		answer fake.Fault
		want   error
		lasts  time.Duration
	}{
		"token":   {answer: fake.Fault{Status: 200, Body: `{"token":"stored-token","expires_in":900}`}},
		"refusal": {fake.Fault{Status: 401, Body: `{"message":"no","request_id":"r-1"}`}, lh.ErrUnauthorized, time.Minute},
		"lock":    {fake.Fault{Status: 403, Body: `{"error":"api_key_locked","details":{"retry_after_sec":600}}`}, lh.ErrKeyLocked, 10 * time.Minute},
	} {
		released := filepath.Join("testdata", "format1", name)
		bubble(t, name+" is read", func(t *testing.T) {
			job := newCron(t)
			job.AddBearerToken("stored-token")
			require.NoError(t, os.CopyFS(job.dir, os.DirFS(released)))
			err := job.job()
			if require.ErrorIs(t, err, c.want); c.want != nil {
				assertRetryIn(t, err, c.lasts)
			}
			assert.Zero(t, job.Stats().Exchanges)
		})
		bubble(t, name+" is still written so", func(t *testing.T) {
			job := newCron(t)
			job.AddBearerToken("stored-token")
			c.answer.Path = tokenPath
			job.Inject(c.answer)
			require.ErrorIs(t, job.job(), c.want)
			files, err := os.ReadDir(released)
			require.NoError(t, err)
			want, err := os.ReadFile(filepath.Join(released, files[0].Name()))
			require.NoError(t, err)
			got, err := os.ReadFile(filepath.Join(job.dir, files[0].Name()))
			require.NoError(t, err)
			assert.JSONEq(t, string(want), inUTC(t, got))
		})
	}
}

// inUTC rewrites the times of an entry, which are stored in the machine's zone.
func inUTC(t *testing.T, entry []byte) string {
	return regexp.MustCompile(`\d{4}-[^"]+`).ReplaceAllStringFunc(string(entry), func(text string) string {
		at, err := time.Parse(time.RFC3339, text)
		require.NoError(t, err)
		return at.UTC().Format(time.RFC3339Nano)
	})
}
