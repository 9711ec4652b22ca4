package integration_test

import (
	"context"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	lh "github.com/linkharbor/linkharbor"
	fake "github.com/linkharbor/linkharbor/linkharbortest"
)

// cron starts a new client for each job, all on one folder.
type cron struct {
	*fake.Server
	t   *testing.T
	dir string
}

func newCron(t *testing.T) cron { return cron{fake.New(), t, filepath.Join(t.TempDir(), "tokens")} }

func (c cron) job(opts ...lh.Option) error {
	store, err := lh.FileTokenStore(c.dir)
	require.NoError(c.t, err)
	return list(c.t, another(c.t, c.Server, append(opts, lh.WithTokenStore(store))...))
}

func (c cron) files() []string {
	files, err := filepath.Glob(filepath.Join(c.dir, "*"))
	require.NoError(c.t, err)
	return files
}

func (c cron) onlyFile() string {
	require.Len(c.t, c.files(), 1)
	return c.files()[0]
}

func TestAJobEveryMinuteForADay(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes a second or more")
	}

	bubble(t, "makes about a hundred exchanges", func(t *testing.T) {
		c := newCron(t)
		for range 1440 {
			require.NoError(t, c.job())
			time.Sleep(time.Minute)
		}
		assert.Equal(t, fake.Stats{Exchanges: 103, Calls: 1440}, c.Stats())
	})
	bubble(t, "with a revoked key never locks the address", func(t *testing.T) {
		c := newCron(t)
		c.RevokeKey(fake.KeyID)
		for range 1440 {
			require.ErrorIs(t, c.job(), lh.ErrUnauthorized)
			time.Sleep(time.Minute)
		}
		assert.LessOrEqual(t, c.Stats().Exchanges, 30)
		c.AddKey(fake.KeyID, "new")
		assert.NoError(t, c.job(lh.WithAPIKey(fake.KeyID, "new")))
	})
}

func TestStoredEntries(t *testing.T) {
	bubble(t, "are private, and hold no key secret", func(t *testing.T) {
		c := newCron(t)
		require.NoError(t, c.job())
		data, err := os.ReadFile(c.onlyFile())
		require.NoError(t, err)
		assert.NotContains(t, c.onlyFile()+string(data), fake.KeySecret)
		if info, err := os.Stat(c.onlyFile()); assert.NoError(t, err) && runtime.GOOS != "windows" {
			assert.Equal(t, os.FileMode(0o600), info.Mode())
		}
	})
	bubble(t, "of format 1 are read, under the same name", func(t *testing.T) {
		const name = "1e221fb5a244298ef21e851b4be7517d11f9b2485ba9e80a4d48287e1dce87cd.json"
		c := newCron(t)
		c.AddBearerToken("stored-token")
		require.NoError(t, os.Mkdir(c.dir, 0o700))
		write := func(entry string) { require.NoError(t, os.WriteFile(filepath.Join(c.dir, name), []byte(entry), 0o600)) }
		write(`{"v":1,"token":"stored-token","refresh_at":"2000-01-01T00:14:00Z","expires_at":"2000-01-01T00:15:00Z"}`)
		require.NoError(t, c.job())
		write(`{"v":1,"refusal":{"until":"2000-01-01T00:02:00Z","repeats":1,"status":401}}`)
		assertRetryIn(t, c.job(), 2*time.Minute)
		assert.Zero(t, c.Stats().Exchanges)
	})
	bubble(t, "cost one exchange if they are of no use", func(t *testing.T) {
		c := newCron(t)
		require.NoError(t, c.job())
		for i, entry := range []string{
			``, `{"v":1,"tok`, `{"v":2,"token":"future"}`, `{"v":1,"refusal":{"until":"2999-01-01T00:00:00Z","status":401}}`,
			`{"v":1,"token":"revoked","refresh_at":"2999-01-01T00:00:00Z","expires_at":"2999-01-01T00:00:00Z"}`,
			`{"v":1,"refusal":{"until":"2000-01-01T01:00:00Z"}}`,
			`{"v":1,"token":"` + strings.Repeat("x", 2<<20) + `","refresh_at":"2999-01-01T00:00:00Z","expires_at":"2999-01-01T00:00:00Z"}`,
		} {
			require.NoError(t, os.WriteFile(c.onlyFile(), []byte(entry), 0o600))
			require.NoError(t, c.job())
			require.NoError(t, c.job())
			assert.Equal(t, i+2, c.Stats().Exchanges, "%.80s", entry)
		}
		assert.Equal(t, 1, c.Stats().Unauthorized, "only the revoked token was tried")
	})
	bubble(t, "serve to their end if renewal fails", func(t *testing.T) {
		c := newCron(t)
		require.NoError(t, c.job())
		time.Sleep(14*time.Minute + 30*time.Second)
		c.Inject(fake.Fault{Path: tokenPath, Status: 503, Times: always})
		assert.NoError(t, c.job())
	})
	bubble(t, "keep a lock for every key of that host, and no other", func(t *testing.T) {
		c := newCron(t)
		c.AddKey("second", "secret")
		c.Inject(fake.Fault{Path: tokenPath, Status: 403, Body: `{"error":"api_key_locked","details":{"retry_after_sec":600}}`})
		require.ErrorIs(t, c.job(), lh.ErrKeyLocked)
		require.ErrorIs(t, c.job(lh.WithAPIKey("second", "secret")), lh.ErrKeyLocked)
		assert.Equal(t, 1, c.Stats().Exchanges)
		require.NoError(t, c.job(lh.WithBaseURL("https://staging.test")))
		time.Sleep(10 * time.Minute)
		assert.NoError(t, c.job())
	})
}

type hungStore struct{}

func (hungStore) Load(ctx context.Context, _ string) ([]byte, error) {
	<-ctx.Done()
	return nil, ctx.Err()
}

func (s hungStore) Save(ctx context.Context, key string, _ []byte, _ time.Duration) error {
	_, err := s.Load(ctx, key)
	return err
}

func TestAHungStoreFailsNoCall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, client := fake.Start(t, lh.WithTokenStore(hungStore{}))
		assert.LessOrEqual(t, mustList(t, client, 5), 1500*time.Millisecond)
	})
}

func TestReadersNeverSeeHalfAFile(t *testing.T) {
	dir := t.TempDir()
	var writers sync.WaitGroup
	for _, letter := range []string{"a", "b", "c"} {
		writers.Go(func() {
			store, err := lh.FileTokenStore(dir)
			assert.NoError(t, err)
			for range 100 {
				assert.NoError(t, store.Save(t.Context(), "key", []byte(strings.Repeat(letter, 10_000)), time.Minute))
				data, err := store.Load(t.Context(), "key")
				if assert.NoError(t, err) && assert.Len(t, data, 10_000) {
					assert.Equal(t, data[0], data[9999])
				}
			}
		})
	}
	writers.Wait()
}
