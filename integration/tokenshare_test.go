package integration_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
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

func TestJobsThatStartAtOnceMakeOneExchange(t *testing.T) {
	for secret, want := range map[string]error{fake.KeySecret: nil, "wrong": lh.ErrUnauthorized} {
		bubble(t, secret, func(t *testing.T) {
			c := newCron(t)
			c.SetLatency(time.Second)
			var jobs sync.WaitGroup
			for range 20 {
				jobs.Go(func() { assert.ErrorIs(t, c.job(lh.WithAPIKey(fake.KeyID, secret)), want) })
			}
			jobs.Wait()
			assert.Equal(t, 1, c.Stats().Exchanges)
		})
	}
	bubble(t, "and a waiter can leave", func(t *testing.T) {
		c := newCron(t)
		c.SetLatency(10 * time.Second)
		go func() { assert.NoError(t, c.job()) }()
		synctest.Wait()
		store, err := lh.FileTokenStore(c.dir)
		require.NoError(t, err)
		start := time.Now()
		require.ErrorIs(t, listWithin(t, another(t, c.Server, lh.WithTokenStore(store)), time.Second), context.DeadlineExceeded)
		assert.Equal(t, time.Second, time.Since(start))
		time.Sleep(time.Minute)
		assert.Equal(t, 1, c.Stats().Exchanges)
	})
}

func TestAKilledHolderBlocksNobody(t *testing.T) {
	job := func(dir string, opts ...lh.Option) error {
		return cron{fake.New(), t, dir}.job(opts...)
	}
	if dir := os.Getenv("HOLDER_DIR"); dir != "" {
		require.NoError(t, job(dir, lh.WithHTTPClient(&http.Client{Transport: transportFunc(func(r *http.Request) (*http.Response, error) {
			fmt.Println("exchanging")
			<-r.Context().Done()
			return nil, r.Context().Err()
		})})))
		return
	}
	dir := t.TempDir()
	holder := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	holder.Env = append(os.Environ(), "HOLDER_DIR="+dir)
	output, err := holder.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, holder.Start())
	_, err = bufio.NewReader(output).ReadString('\n')
	require.NoError(t, err)
	took := func() (d time.Duration) {
		synctest.Test(t, func(t *testing.T) {
			start := time.Now()
			c := cron{fake.New(), t, dir}
			require.NoError(t, c.job())
			d = time.Since(start)
			entries, err := filepath.Glob(filepath.Join(dir, "*.json"))
			require.NoError(t, errors.Join(err, os.Remove(entries[0])))
		})
		return d
	}
	assert.Equal(t, 35*time.Second, took(), "a live holder is waited for, but not for ever")
	require.NoError(t, holder.Process.Kill())
	require.Error(t, holder.Wait())
	assert.Zero(t, took())
}

// memoryStore has no locks.
type memoryStore struct{ values sync.Map }

func (s *memoryStore) Load(_ context.Context, key string) ([]byte, error) {
	value, _ := s.values.Load(key)
	data, _ := value.([]byte)
	return data, nil
}

func (s *memoryStore) Save(_ context.Context, key string, value []byte, _ time.Duration) error {
	s.values.Store(key, value)
	return nil
}

func TestRevokedKeysDoNotLockOutTheOthers(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes a second or more")
	}

	for revoked := 1; revoked <= 4; revoked++ {
		for _, kind := range []string{"files", "memory"} {
			bubble(t, fmt.Sprint(revoked, " in ", kind), func(t *testing.T) {
				server := fake.New()
				store, err := lh.FileTokenStore(t.TempDir())
				require.NoError(t, err)
				if kind == "memory" {
					store = new(memoryStore)
				}
				var workspaces sync.WaitGroup
				for i := range 8 {
					id := fmt.Sprint("key-", i)
					client := another(t, server, lh.WithAPIKey(id, "secret"), lh.WithTokenStore(store))
					workspaces.Go(func() {
						for minute := range 240 {
							if i >= revoked || i == 0 && minute == 90 {
								server.AddKey(id, "secret")
							}
							if err := list(t, client); i >= revoked || i == 0 && minute == 239 {
								assert.NoError(t, err)
							} else {
								assert.NotErrorIs(t, err, lh.ErrKeyLocked)
							}
							time.Sleep(time.Minute)
						}
					})
				}
				workspaces.Wait()
			})
		}
	}
}

func TestARestoredKeyIsNotCrowdedOutByRevokedOnes(t *testing.T) {
	const revokedKeys = 3
	const longestWait = time.Hour + revokedKeys*11*time.Minute

	for _, restoredAt := range []time.Duration{10 * time.Minute, time.Hour, 90 * time.Minute, 5 * time.Hour} {
		bubble(t, restoredAt.String(), func(t *testing.T) {
			server := fake.New()
			store := lh.WithTokenStore(new(memoryStore))

			// The restored key is used last in each minute, so it loses every race.
			var clients []*lh.Client
			for i := range revokedKeys {
				key := lh.WithAPIKey(fmt.Sprint("revoked-", i), "secret")
				clients = append(clients, another(t, server, key, store))
			}
			restored := another(t, server, lh.WithAPIKey("restored", "secret"), store)
			clients = append(clients, restored)

			callEachMinute := func(d time.Duration) {
				for range d / time.Minute {
					for _, client := range clients {
						require.NotErrorIs(t, list(t, client), lh.ErrKeyLocked)
					}
					time.Sleep(time.Minute)
				}
			}

			callEachMinute(restoredAt)
			require.ErrorIs(t, list(t, restored), lh.ErrUnauthorized)

			server.AddKey("restored", "secret")
			callEachMinute(longestWait)
			assert.NoError(t, list(t, restored))
		})
	}
}

func TestLongExpiredEntriesAreRemoved(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCron(t)
		require.NoError(t, c.job())
		retired := c.onlyFile()
		kept := map[string]string{"notes.json": `{"v":1}`, strings.Repeat("a", 64) + ".json": `{"v":2}`}
		for name, value := range kept {
			require.NoError(t, os.WriteFile(filepath.Join(c.dir, name), []byte(value), 0o600))
		}
		c.AddKey("next", "secret")
		time.Sleep(23 * time.Hour)
		require.NoError(t, c.job(lh.WithAPIKey("next", "secret")))
		assert.FileExists(t, retired)
		time.Sleep(2 * time.Hour)
		require.NoError(t, c.job(lh.WithAPIKey("next", "secret")))
		assert.NoFileExists(t, retired)
		assert.Len(t, c.files(), len(kept)+1)
	})
}

func TestATildeIsNotAFolder(t *testing.T) {
	t.Chdir(t.TempDir())
	_, err := lh.FileTokenStore(" ~/tokens")
	require.ErrorContains(t, err, "not expanded")
	assert.NoDirExists(t, "~")
}
