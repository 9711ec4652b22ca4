package integration_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"net/http"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	lh "github.com/linkharbor/linkharbor"
	fake "github.com/linkharbor/linkharbor/linkharbortest"
)

func TestHealthSaysWhatIsWrongAndClearsByItself(t *testing.T) {
	for name, c := range map[string]struct {
		stage func(*fake.Server)
		call  func(context.Context, *lh.Client) error
		want  error
		text  string
	}{
		"an outage": {
			stage: func(s *fake.Server) { s.Inject(fake.Outage(time.Hour, 502)) },
			want:  lh.ErrUnavailable,
			text:  "502",
		},
		"a route that is down": {
			stage: func(s *fake.Server) { s.Inject(fake.Fault{Path: "/v1/rows/{id}", Status: 502, Times: always}) },
			call: func(ctx context.Context, client *lh.Client) error {
				return callRow(ctx, client, "POST", 7, lh.Query("key", "private"))
			},
			want: lh.ErrUnavailable,
			text: "POST /v1/rows/7",
		},
		"a refused key": {
			stage: func(s *fake.Server) {
				s.RevokeKey(fake.KeyID)
				s.ExpireTokens()
			},
			want: lh.ErrUnauthorized,
			text: "credentials were refused",
		},
		"a locked key": {
			stage: func(s *fake.Server) {
				s.Inject(fake.Fault{Status: 403, Body: `{"error":"api_key_locked","details":{"retry_after_sec":100}}`, Times: always})
			},
			want: lh.ErrKeyLocked,
			text: "api_key_locked",
		},
		"silence, with callers that give up first": {
			stage: func(s *fake.Server) { s.Inject(fake.Fault{Hang: true, Times: always}) },
			call: func(ctx context.Context, c *lh.Client) error {
				ctx, cancel := context.WithTimeout(ctx, time.Second/2)
				defer cancel()

				_, err := c.ListPages(ctx)
				return err
			},
			want: lh.ErrUnavailable,
			text: "no request has been answered",
		},
	} {
		bubble(t, name, func(t *testing.T) {
			server, client := fake.Start(t)
			mustList(t, client, 1)
			require.NoError(t, client.Health().Err)

			c.stage(server)
			for range 8 {
				ctx, cancel := context.WithTimeout(t.Context(), time.Second)
				if c.call != nil {
					require.Error(t, c.call(ctx, client))
				} else {
					require.Error(t, listWithin(t, client, time.Second))
				}
				cancel()
				time.Sleep(time.Second)
			}

			requests := len(server.Requests())
			health := client.Health()
			require.ErrorIs(t, health.Err, c.want)
			assert.Contains(t, health.String(), c.text)
			assert.NotContains(t, health.String(), "private")
			assert.NotContains(t, health.String(), fake.KeySecret)

			time.Sleep(3*time.Minute + time.Second)
			require.NoError(t, client.Health().Err)
			assert.Len(t, server.Requests(), requests, "it sends nothing")
		})
	}
}

func TestWhatIsNoTroubleForHealth(t *testing.T) {
	bubble(t, "a routine 401", func(t *testing.T) {
		var client *lh.Client
		look := func(context.Context, lh.Attempt) { assert.NoError(t, client.Health().Err) }
		server, client := fake.Start(t, lh.WithHooks(lh.Hooks{Attempt: look}))

		mustList(t, client, 1)
		server.ExpireTokens()
		mustList(t, client, 1)
	})

	bubble(t, "one slow request among answered ones", func(t *testing.T) {
		server, client := fake.Start(t)
		server.Inject(fake.Fault{Path: "/v1/rows/{id}", Hang: true})

		var slow sync.WaitGroup
		slow.Go(func() { assert.Error(t, callRow(t.Context(), client, "POST", 1)) })
		for range 5 {
			time.Sleep(5 * time.Second)
			require.NoError(t, client.Health().Err)
			mustList(t, client, 1)
		}
		slow.Wait()
	})

	bubble(t, "one call that gave up, and then nothing", func(t *testing.T) {
		server, client := fake.Start(t)
		server.Inject(fake.Fault{Hang: true})
		require.Error(t, listWithin(t, client, time.Second))

		time.Sleep(15 * time.Second)
		require.NoError(t, client.Health().Err)

		server.SetLatency(2 * time.Second)
		time.AfterFunc(time.Second, func() { assert.NoError(t, client.Health().Err, "the rest is no silence") })
		mustList(t, client, 1)
	})

	bubble(t, "a route that no call has used since an outage ended", func(t *testing.T) {
		server, client := fake.Start(t)
		mustList(t, client, 1)
		server.Inject(fake.Outage(5*time.Second, 502))
		for row := range 3 {
			require.Error(t, callRow(t.Context(), client, "POST", row))
		}
		require.Error(t, client.Health().Err)

		time.Sleep(31 * time.Second)
		mustList(t, client, 1)
		assert.NoError(t, client.Health().Err)
	})
}

func TestHealthSaysWhatCallsWaitFor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, client := fake.Start(t)
		assert.Equal(t, "ok; 0 queued, 0 in flight, no answer yet", client.Health().String())

		time.Sleep(20 * time.Second)
		server.Spend(599)
		mustList(t, client, 1)
		start := time.Now()

		var calls sync.WaitGroup
		for range 3 {
			calls.Go(func() { assert.NoError(t, list(t, client)) })
		}
		time.Sleep(8 * time.Second)

		health := client.Health()
		assert.Equal(t, lh.Health{Queued: 3, WaitingFor: lh.WaitBudgetEmpty, WaitingSince: start, LastAnswer: start}, health)
		assert.Equal(t, "ok; 3 queued (budget_empty for 8s), 0 in flight, last answer 8s ago", health.String())
		calls.Wait()

		server.SetLatency(time.Second)
		calls.Go(func() { assert.NoError(t, list(t, client)) })
		synctest.Wait()
		assert.Equal(t, 1, client.Health().InFlight)

		calls.Wait()
		assert.Equal(t, lh.Health{LastAnswer: time.Now()}, client.Health())
	})
}

func TestTheIngestClientHasHealth(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := fake.New()
		client, err := server.IngestClient()
		require.NoError(t, err)

		server.Inject(fake.Fault{Status: 401, Body: `{"error":"invalid_secret"}`})
		_, err = client.Send(t.Context(), lh.Event{Name: "e"})
		require.Error(t, err)
		require.ErrorIs(t, client.Health().Err, lh.ErrUnauthorized)

		_, err = client.Send(t.Context(), lh.Event{Name: "e"})
		require.NoError(t, err)
		assert.NoError(t, client.Health().Err)
	})
}

func TestHealthAsTextAndJSON(t *testing.T) {
	since := time.Date(2030, 1, 2, 3, 4, 5, 0, time.UTC)
	health := lh.Health{Err: errors.New("two\nlines"), Queued: 2, WaitingFor: lh.WaitOutage, WaitingSince: since}
	want := `{"ok":false,"error":"two\nlines","queued":2,"in_flight":0,"waiting_for":"outage","waiting_since":"2030-01-02T03:04:05Z"}`

	assert.NotContains(t, health.String(), "\n")

	encoded, err := json.Marshal(health)
	require.NoError(t, err)
	assert.JSONEq(t, want, string(encoded))

	var logged bytes.Buffer
	slog.New(slog.NewJSONHandler(&logged, nil)).Info("", "health", health)
	assert.Contains(t, logged.String(), want)
}

func TestAnEarlierUploadDoesNotClearARefusedKey(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, client := fake.Start(t)
		server.Handle("POST /v1/rows/{id}", func(http.ResponseWriter, *http.Request) { time.Sleep(8 * time.Second) })

		var upload sync.WaitGroup
		upload.Go(func() { assert.NoError(t, callRow(t.Context(), client, "POST", 1)) })
		time.Sleep(2 * time.Second)

		server.RevokeKey(fake.KeyID)
		server.ExpireTokens()
		require.ErrorIs(t, list(t, client), lh.ErrUnauthorized)

		upload.Wait()
		assert.ErrorIs(t, client.Health().Err, lh.ErrUnauthorized)
	})
}
