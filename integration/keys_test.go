package integration_test

import (
	"context"
	"fmt"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	lh "github.com/linkharbor/linkharbor"
	fake "github.com/linkharbor/linkharbor/linkharbortest"
)

// lockAddress has wrong keys fail until the fake locks the address.
func lockAddress(t *testing.T, server *fake.Server) {
	for range 5 {
		require.Error(t, list(t, another(t, server, lh.WithAPIKey("stranger", "wrong-secret"))))
	}
}

// refusedUntil makes a call that fails for its key, and returns when the key will be tried again.
func refusedUntil(t *testing.T, client *lh.Client, want error) time.Time {
	err := list(t, client)
	require.ErrorIs(t, err, want)

	at, known := lh.RetryAt(err)
	require.True(t, known)
	return at
}

// assertUnwellUntil waits until the given time, and checks that Health turns well just then.
func assertUnwellUntil(t *testing.T, client *lh.Client, at time.Time) {
	time.Sleep(time.Until(at) - time.Second)
	assert.Error(t, client.Health().Err)

	time.Sleep(time.Second)
	assert.NoError(t, client.Health().Err)
}

func TestOnlyTheRevokedKeysOfManyAreRefused(t *testing.T) {
	for _, sharesStore := range []bool{false, true} {
		bubble(t, fmt.Sprint("one token store: ", sharesStore), func(t *testing.T) {
			server := fake.New()
			store, err := lh.FileTokenStore(t.TempDir())
			require.NoError(t, err)

			clients := map[int]*lh.Client{}
			var lockAlerts recorder[bool]
			for n := range 40 {
				keyID := fmt.Sprint("key-", n)
				if isRevoked := n < 5; !isRevoked {
					server.AddKey(keyID, "secret")
				}

				opts := []lh.Option{lh.WithAPIKey(keyID, "secret")}
				if sharesStore {
					opts = append(opts, lh.WithTokenStore(store))
				}
				clients[n] = another(t, server, opts...)

				clients[n].OnAlert(func(a lh.Alert) {
					if a.Kind == lh.AlertKeyLocked {
						lockAlerts.add(a.Active)
					}
					if a.Kind == lh.AlertKeyRefused && a.Active {
						delete(clients, n)
					}
				})
			}

			for n := range 40 {
				require.Error(t, list(t, clients[n]))
			}
			require.Len(t, clients, 35)
			assert.Len(t, lockAlerts.take(), 35)

			time.Sleep(11 * time.Minute)
			for _, client := range clients {
				mustList(t, client, 1)
			}
			assert.Equal(t, make([]bool, 35), lockAlerts.take(), "each alert has cleared")
		})
	}
}

func TestALockAlertSaysWhenTheLockEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, client := fake.Start(t)
		var alerts recorder[lh.Alert]
		client.OnAlert(alerts.add)
		lockAddress(t, server)

		until := refusedUntil(t, client, lh.ErrKeyLocked)

		raised := alerts.take()
		require.Len(t, raised, 1)
		require.ErrorIs(t, raised[0].Err, lh.ErrKeyLocked)
		assertRetryIn(t, raised[0].Err, 10*time.Minute)
		assertUnwellUntil(t, client, until)
	})
}

func TestALockDoesNotClearARefusal(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, client := fake.Start(t)
		alerts := watchAlerts(client)
		server.RevokeKey(fake.KeyID)
		time.Sleep(time.Until(refusedUntil(t, client, lh.ErrUnauthorized)))

		lockAddress(t, server)
		time.Sleep(time.Until(refusedUntil(t, client, lh.ErrKeyLocked)))
		require.ErrorIs(t, list(t, client), lh.ErrUnauthorized)

		assert.Equal(t, []string{"+key_refused", "+key_locked", "-key_locked"}, alerts.take())
	})
}

func TestThe401OfOneRouteIsNoRefusalOfTheKey(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, client := fake.Start(t)
		alerts := watchAlerts(client)
		server.Inject(fake.Fault{Path: "/v1/pages", Status: 401, Times: always})

		require.ErrorIs(t, list(t, client), lh.ErrUnauthorized)
		assert.Empty(t, alerts.take())
	})
}

func TestHealthIsWellOnceARefusedKeyWouldBeTriedAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, client := fake.Start(t)
		alerts := watchAlerts(client)
		server.RevokeKey(fake.KeyID)

		// Each pause is longer than the one before.
		for range 3 {
			assertUnwellUntil(t, client, refusedUntil(t, client, lh.ErrUnauthorized))
		}

		server.AddKey(fake.KeyID, fake.KeySecret)
		server.Inject(fake.Fault{Path: tokenPath, Status: 503})
		client.OnQuota(func(lh.QuotaSnapshot) { alerts.add("a reply") })
		mustList(t, client, 1)
		assert.Equal(t, []string{"+key_refused", "a reply", "-key_refused"}, alerts.take())
	})
}

func TestHealthDoesNotSitOutThePauseOfAKeyThatMayBeReplaced(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := fake.New()
		secret := "wrong-secret"
		client, err := lh.NewClient(
			lh.WithBaseURL(fake.BaseURL),
			lh.WithHTTPClient(&http.Client{Transport: server.Transport()}),
			lh.WithCredentials(func(context.Context) (string, string, error) { return fake.KeyID, secret, nil }),
		)
		require.NoError(t, err)

		for range 3 {
			time.Sleep(time.Until(refusedUntil(t, client, lh.ErrUnauthorized)))
		}
		require.Greater(t, time.Until(refusedUntil(t, client, lh.ErrUnauthorized)), 5*time.Minute)

		secret = fake.KeySecret
		assertUnwellUntil(t, client, time.Now().Add(time.Minute))
		mustList(t, client, 1)
	})
}

func TestHealthForgetsTheRefusalOfAFixedKey(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client := scripted(t, fake.New().Transport().RoundTrip)
		alerts := watchAlerts(client)

		require.ErrorIs(t, list(t, client), lh.ErrUnauthorized)

		assertUnwellUntil(t, client, time.Now().Add(time.Minute))
		assert.Equal(t, []string{"+key_refused"}, alerts.take())
	})
}

func TestHealthKeepsTheRefusalOfALiveCardsSecret(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newLiveRig(t)
		r.Inject(fake.Fault{Status: 401, Body: `{"error":"invalid_secret"}`, For: time.Hour})
		r.set(1)

		for range 100 {
			letPass(30 * time.Second)
			require.ErrorIs(t, r.client.Health().Err, lh.ErrUnauthorized)
		}

		letPass(time.Hour)
		assert.NoError(t, r.client.Health().Err)
	})
}
