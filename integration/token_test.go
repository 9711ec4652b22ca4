package integration_test

import (
	"context"
	"errors"
	"net/http"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	lh "github.com/linkharbor/linkharbor"
	fake "github.com/linkharbor/linkharbor/linkharbortest"
)

func TestOneExchangeForAllCallers(t *testing.T) {
	bubble(t, "though the first one leaves", func(t *testing.T) {
		server, client := fake.Start(t)
		server.SetLatency(time.Second)
		go func() { assert.ErrorIs(t, listWithin(t, client, 100*time.Millisecond), context.DeadlineExceeded) }()
		synctest.Wait()
		listAtOnce(t, client, 19)
		assert.Equal(t, fake.Stats{Exchanges: 1, Calls: 19}, server.Stats())
	})
	bubble(t, "through a run of 503s and a 429", func(t *testing.T) {
		server, client := fake.Start(t)
		server.SetLatency(50 * time.Millisecond)
		server.Inject(fake.Fault{Path: tokenPath, Status: 503, Times: 4}, fake.Fault{Path: tokenPath, Status: 429, Header: header("Retry-After", "30")})
		assert.Greater(t, listAtOnce(t, client, 20), 30*time.Second)
		assert.Equal(t, 6, server.Stats().Exchanges)
	})
	bubble(t, "after 50 staggered 401s", func(t *testing.T) {
		server := fake.New()
		var sent atomic.Int64
		client := another(t, server, lh.WithMaxInFlight(50), lh.WithHTTPClient(&http.Client{Transport: transportFunc(func(r *http.Request) (*http.Response, error) {
			resp, err := server.Transport().RoundTrip(r)
			if err == nil && resp.StatusCode == http.StatusUnauthorized {
				time.Sleep(time.Duration(sent.Add(1)) * 10 * time.Millisecond)
			}
			return resp, err
		})}))
		mustList(t, client, 1)
		server.ExpireTokens()
		listAtOnce(t, client, 50)
		assert.Equal(t, fake.Stats{Exchanges: 2, Calls: 101, Unauthorized: 50}, server.Stats())
	})
}

func TestA401(t *testing.T) {
	bubble(t, "after the last 429 still gets its new token", func(t *testing.T) {
		server, client := fake.Start(t)
		server.Inject(throttle("1"), throttle("1"), throttle("1"), fake.Fault{Status: 401}, fake.Fault{Status: 201})
		require.NoError(t, client.Do(t.Context(), "POST", "/v1/x", map[string]int{"n": 1}, nil))
		assert.Equal(t, 2, server.Stats().Exchanges)
		for _, r := range apiCalls(server) {
			assert.JSONEq(t, `{"n":1}`, string(r.Body))
		}
	})
	bubble(t, "for every token does not cost an exchange a call", func(t *testing.T) {
		server, client := fake.Start(t)
		server.Inject(fake.Fault{Status: 401, Times: always})
		for range 100 {
			err := list(t, client)
			require.ErrorIs(t, err, lh.ErrUnauthorized)
			require.ErrorContains(t, err, "check the API key")
		}
		assert.Equal(t, 2, server.Stats().Exchanges)
		server.ClearFaults()
		mustList(t, client, 1)
	})
	bubble(t, "is final for a fixed key", func(t *testing.T) {
		server := fake.New()
		client := scripted(t, server.Transport().RoundTrip)
		require.ErrorIs(t, list(t, client), lh.ErrUnauthorized)
		server.AddBearerToken("fixed-key")
		mustList(t, client, 1)
		assert.Equal(t, fake.Stats{Calls: 2, Unauthorized: 1}, server.Stats())
	})
}

func TestAWrongSecretCostsOneExchangeACoolDown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, client := fake.Start(t, lh.WithAPIKey(fake.KeyID, "wrong"))
		for round, coolDown := range []time.Duration{time.Minute, 2 * time.Minute, 4 * time.Minute, 8 * time.Minute, 16 * time.Minute} {
			for range 100 {
				err := list(t, client)
				require.ErrorIs(t, err, lh.ErrUnauthorized)
				require.ErrorContains(t, err, "credentials were refused")
				assertRetryIn(t, err, coolDown)
			}
			assert.Equal(t, round+1, server.Stats().Exchanges)
			time.Sleep(coolDown)
		}
	})
}

// rotating is a key that a test can swap.
type rotating struct {
	mu     sync.Mutex
	secret string
	err    error
}

func (r *rotating) set(secret string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.secret, r.err = secret, nil
}

func (r *rotating) client(t *testing.T, server *fake.Server) *lh.Client {
	return another(t, server, lh.WithCredentials(func(context.Context) (string, string, error) {
		r.mu.Lock()
		defer r.mu.Unlock()
		return fake.KeyID, r.secret, r.err
	}))
}

func TestRotatingCredentials(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, key := fake.New(), &rotating{err: errors.ErrUnsupported}
		client := key.client(t, server)
		require.ErrorIs(t, list(t, client), errors.ErrUnsupported)
		key.set("'quoted'")
		require.ErrorContains(t, list(t, client), "inside quotes")
		assert.Empty(t, server.Requests())

		key.set("wrong")
		require.ErrorIs(t, list(t, client), lh.ErrUnauthorized)
		key.set(fake.KeySecret + "\r\n")
		assert.Zero(t, mustList(t, client, 1), "new credentials clear a refusal")

		server.RevokeKey(fake.KeyID)
		server.AddKey(fake.KeyID, "next")
		key.set("next")
		assert.Zero(t, mustList(t, client, 1))
	})
}

func TestALockIsWaitedOutWhateverItsStatus(t *testing.T) {
	for _, status := range []int{200, 401, 403, 423, 429, 503} {
		bubble(t, strconv.Itoa(status), func(t *testing.T) {
			server, key := fake.New(), &rotating{secret: "old"}
			client := key.client(t, server)
			server.Inject(fake.Fault{Path: tokenPath, Status: status, Body: `{"error":"api_key_locked","details":{"retry_after_sec":600}}`})
			for left := 600 * time.Second; left > 0; left -= 100 * time.Second {
				err := list(t, client)
				require.ErrorIs(t, err, lh.ErrKeyLocked)
				assertRetryIn(t, err, left)
				key.set(fake.KeySecret) // clears no lock
				time.Sleep(100 * time.Second)
			}
			assert.Equal(t, 1, server.Stats().Exchanges)
			mustList(t, client, 1)
		})
	}
}

func TestOddTokenReplies(t *testing.T) {
	for field, exchanges := range map[string]int{
		``: 1, `,"expires_in":0`: 1, `,"expires_in":-5`: 1, `,"expires_in":"900"`: 1, `,"expires_in":1e99`: 1, `,"expires_in":30`: 7,
	} {
		bubble(t, field, func(t *testing.T) {
			server, client := fake.Start(t)
			server.AddBearerToken("odd-token")
			server.Inject(fake.Fault{Path: tokenPath, Status: 200, Body: `{"token":"odd-token"` + field + `}`, Times: always})
			for range 100 {
				mustList(t, client, 1)
				time.Sleep(time.Second)
			}
			assert.Equal(t, exchanges, server.Stats().Exchanges)
		})
	}
	bubble(t, "an empty token is an error, and is not kept", func(t *testing.T) {
		server, client := fake.Start(t)
		server.Inject(fake.Fault{Path: tokenPath, Status: 200, Body: `{"token":"","expires_in":900}`})
		require.ErrorContains(t, list(t, client), "holds no token")
		mustList(t, client, 1)
		assert.Equal(t, fake.Stats{Exchanges: 2, Calls: 1}, server.Stats())
	})
	bubble(t, "a long 429 fails this call and later ones at once", func(t *testing.T) {
		server, client := fake.Start(t)
		server.Inject(fake.Fault{Path: tokenPath, Status: 429, Header: header("Retry-After", "37")})
		for range 2 {
			assertRetryIn(t, listWithin(t, client, 2*time.Second), 37*time.Second)
		}
		assert.Equal(t, fake.Stats{Exchanges: 1}, server.Stats())
	})
	bubble(t, "endless 503s end, and a POST was not sent", func(t *testing.T) {
		server, client := fake.Start(t)
		server.Inject(fake.Fault{Path: tokenPath, Status: 503, Times: 6})
		err := client.Do(t.Context(), "POST", "/v1/x", nil, nil)
		assert.Equal(t, 6, asAPIError(t, err).Attempts)
		require.NotErrorIs(t, err, lh.ErrOutcomeUnknown)
		mustList(t, client, 1)
	})
}

func TestAFailedEarlyRefreshFailsNobody(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, client := fake.Start(t)
		mustList(t, client, 1)
		server.Inject(fake.Fault{Path: tokenPath, Status: 503, Times: 3})
		time.Sleep(14 * time.Minute)
		for range 120 {
			assert.Zero(t, mustList(t, client, 1))
			time.Sleep(time.Second)
		}
		assert.Equal(t, fake.Stats{Exchanges: 5, Calls: 121}, server.Stats())
	})
}

func TestATokenThatEndsDuringAWaitIsReplaced(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, client := fake.Start(t)
		server.SetLimit(1)
		listAtOnce(t, client, 1)
		time.Sleep(13*time.Minute + 30*time.Second)
		server.Inject(throttle("110"))
		listAtOnce(t, client, 3)
		assert.Zero(t, server.Stats().Unauthorized)
	})
}

func TestAGatewaysAnswerIsNotHeldAgainstTheKey(t *testing.T) {
	for _, status := range []int{400, 401, 403, 404} {
		bubble(t, strconv.Itoa(status), func(t *testing.T) {
			c := newCron(t)
			store, err := lh.FileTokenStore(c.dir)
			require.NoError(t, err)
			client := another(t, c.Server, lh.WithTokenStore(store))
			page := fake.GatewayPage(status)
			page.Path = tokenPath
			c.Inject(page)
			for range 20 {
				err := list(t, client)
				require.ErrorContains(t, err, "a gateway answered")
				require.NotErrorIs(t, err, lh.ErrUnauthorized)
				assertRetryIn(t, err, 2*time.Second)
			}
			assert.Empty(t, c.files())
			time.Sleep(10 * time.Second)
			mustList(t, client, 1)
			assert.Equal(t, 2, c.Stats().Exchanges)
		})
	}
}

func TestWithoutAuthRetries(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, client := fake.Start(t, lh.WithAuthRetries(0))
		for range 3 { // a token that has worked is always replaced
			mustList(t, client, 1)
			server.ExpireTokens()
			require.ErrorIs(t, list(t, client), lh.ErrUnauthorized)
		}
		server.Inject(fake.Fault{Status: 401, Times: always})
		for range 100 {
			require.ErrorIs(t, list(t, client), lh.ErrUnauthorized)
		}
		assert.Equal(t, 4, server.Stats().Exchanges)
	})
}

func TestAPanicDuringAnExchangeIsTheWaitersError(t *testing.T) {
	for name, option := range map[string]func(*fake.Server, func()) lh.Option{
		"credentials": func(_ *fake.Server, trip func()) lh.Option {
			return lh.WithCredentials(func(context.Context) (string, string, error) { trip(); return fake.KeyID, fake.KeySecret, nil })
		},
		"transport": func(s *fake.Server, trip func()) lh.Option {
			return lh.WithHTTPClient(&http.Client{Transport: transportFunc(func(r *http.Request) (*http.Response, error) { trip(); return s.Transport().RoundTrip(r) })})
		},
	} {
		bubble(t, name, func(t *testing.T) {
			server, tripped := fake.New(), false
			client := another(t, server, option(server, func() {
				if !tripped {
					tripped = true
					panic("vault")
				}
			}))
			require.ErrorContains(t, list(t, client), "panic: vault")
			mustList(t, client, 1)
		})
	}
}
