package integration_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	lh "github.com/linkharbor/linkharbor"
	fake "github.com/linkharbor/linkharbor/linkharbortest"
)

func TestMaxAge(t *testing.T) {
	fresh := lh.MaxAge(time.Minute)
	start := func(t *testing.T, opts ...lh.Option) (*fake.Server, *lh.Client) {
		server, client := fake.Start(t, opts...)
		server.SetLatency(100 * time.Millisecond)
		server.SetPages(lh.Page{ID: "1"})
		server.Handle("/v1/x", func(w http.ResponseWriter, r *http.Request) {
			n, _ := strconv.Atoi(r.FormValue("bytes"))
			_, _ = w.Write(make([]byte, n))
		})
		return server, client
	}
	bubble(t, "makes one request of a thousand, until it is old", func(t *testing.T) {
		server, client := start(t)
		listAtOnce(t, client, 1000, fresh)
		time.Sleep(59 * time.Second)
		var resp lh.Response
		assert.Zero(t, mustList(t, client, 1, fresh, lh.Capture(&resp)))
		assert.Equal(t, []int{1, 200, 0}, []int{server.Stats().Calls, resp.StatusCode, resp.Attempts})
		mustList(t, client, 1, lh.MaxAge(time.Second))
		mustList(t, client, 2)
		assert.Equal(t, 4, server.Stats().Calls, "a stricter caller, and those without it, ask again")
	})
	bubble(t, "tells requests apart by path, query and headers", func(t *testing.T) {
		server, client := start(t)
		for range 2 {
			for _, opt := range []lh.CallOption{lh.Cost(1), lh.Query("a", "1"), lh.Query("a", "2"), lh.Header("A", "1"), lh.Header("A", "2")} {
				mustList(t, client, 1, fresh, opt)
			}
			require.NoError(t, client.Do(t.Context(), "GET", "/v1/x", nil, nil, fresh))
		}
		assert.Equal(t, 6, server.Stats().Calls)
	})
	bubble(t, "gives each caller its own copy", func(t *testing.T) {
		_, client := start(t)
		for range 3 {
			var raw []byte
			var resp lh.Response
			require.NoError(t, client.Do(t.Context(), "GET", "/v1/pages", nil, &raw, fresh, lh.Capture(&resp)))
			require.True(t, json.Valid(raw) && len(resp.Header) > 0)
			clear(raw)
			clear(resp.Header)
		}
	})
	for name, fault := range map[string]fake.Fault{"done": {Status: 204}, "of unknown outcome": {}} {
		bubble(t, "ends with a write that is "+name, func(t *testing.T) {
			server, client := start(t)
			mustList(t, client, 1, fresh)
			fault.Method = "POST"
			server.Inject(fault)
			var overlapping sync.WaitGroup
			overlapping.Go(func() {
				time.Sleep(20 * time.Millisecond)
				mustList(t, client, 1, fresh, lh.Query("q", "slow"))
			})
			_ = client.Do(t.Context(), "POST", "/v1/x", nil, nil) // either way
			mustList(t, client, 1, fresh, lh.Query("q", "slow"))
			overlapping.Wait()
			mustList(t, client, 2, fresh)
			assert.Equal(t, 5, server.Stats().Calls)
		})
	}
	bubble(t, "keeps no error, and asks again for JSON that was cut short", func(t *testing.T) {
		server, client := start(t)
		server.Inject(fake.Fault{Status: 404}, fake.GatewayPage(200), fake.Fault{Status: 200, Body: `{"items":[`})
		require.Error(t, list(t, client, fresh))
		require.Error(t, list(t, client, fresh))
		mustList(t, client, 2, fresh)
		assert.Equal(t, 4, server.Stats().Calls)
	})
	bubble(t, "outlives the caller that began it, but not all", func(t *testing.T) {
		server, client := start(t)
		leave := func() {
			ctx, cancel := context.WithTimeout(t.Context(), 150*time.Millisecond)
			defer cancel()
			_, err := client.ListPages(ctx, lh.MaxAge(0))
			assert.ErrorIs(t, err, context.DeadlineExceeded)
		}
		go leave()
		synctest.Wait()
		listAtOnce(t, client, 10, fresh)
		assert.Equal(t, 1, server.Stats().Calls)
		server.Inject(fake.Fault{Hang: true})
		leave() // a request that went on would fail the bubble
	})
	bubble(t, "refuses a short deadline at once, and no patient caller with it", func(t *testing.T) {
		server, client := start(t)
		server.Inject(throttle("30"))
		go func() {
			ctx, cancel := context.WithTimeout(t.Context(), 2*time.Second)
			defer cancel()
			_, err := client.ListPages(ctx, fresh)
			assertRetryIn(t, err, 30*time.Second)
		}()
		synctest.Wait()
		assert.Greater(t, mustList(t, client, 1, fresh), 30*time.Second)
	})
	bubble(t, "is bounded", func(t *testing.T) {
		for _, c := range []struct{ replies, bytes int }{{1025, 1}, {17, 1 << 20}} {
			server, client := start(t)
			get := func(i int) {
				require.NoError(t, client.Do(t.Context(), "GET", fmt.Sprint("/v1/x?bytes=", c.bytes, "&i=", i), nil, nil, lh.MaxAge(time.Hour)))
			}
			for i := range c.replies {
				get(i)
			}
			get(c.replies - 1)
			assert.Equal(t, c.replies, server.Stats().Calls)
			get(0)
			assert.Equal(t, c.replies+1, server.Stats().Calls)
		}
	})
	bubble(t, "turns a hook's panic into an error", func(t *testing.T) {
		_, client := start(t, lh.WithHooks(lh.Hooks{Attempt: func(context.Context, lh.Attempt) { panic("hook") }}))
		assert.ErrorContains(t, list(t, client, fresh), "panic: hook")
	})
	bubble(t, "is for GET, which HTTPClient picks out", func(t *testing.T) {
		server, client := start(t)
		require.ErrorContains(t, client.Do(t.Context(), "POST", "/v1/x", nil, nil, fresh), "GET only")
		require.ErrorContains(t, list(t, client, lh.MaxAge(-1)), "negative")
		for range 2 {
			got, err := post(t, client.HTTPClient(fresh), fake.BaseURL+"/v1/x")
			require.NoError(t, errors.Join(err, got.checked))
		}
		assert.Equal(t, 2, server.Stats().Calls)
	})
}
