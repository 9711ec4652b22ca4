package proxy_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/linkharbor/linkharbor/linkharbortest"
	"github.com/linkharbor/linkharbor/proxy"
)

var secondKey = proxy.Key{ID: "second-key-id", Secret: "second-key-secret"}

func withKeys(keys ...proxy.Key) func(*proxy.Config) {
	return func(config *proxy.Config) { config.Keys = keys }
}

// withSecondKey runs test with a caller of each of the proxy's two keys.
func withSecondKey(t *testing.T, test func(t *testing.T, first, second *rig)) {
	inVirtualTime(t, func(t *testing.T, r *rig) {
		r.fake.AddKey(secondKey.ID, secondKey.Secret)
		test(t, r, r.program(secondKey))
	}, withKeys(firstKey, secondKey))
}

func TestACallIsMadeWithItsCallersOwnKey(t *testing.T) {
	withSecondKey(t, func(t *testing.T, first, second *rig) {
		// The token shows which key was exchanged, and so whose scopes apply.
		for _, key := range []proxy.Key{firstKey, secondKey} {
			first.fake.AddBearerToken("token-of-" + key.ID)
			first.fake.Inject(linkharbortest.Fault{Path: "/v1/token", Status: 200, Body: `{"token":"token-of-` + key.ID + `"}`})
		}

		for _, caller := range []*rig{first, second, second, first} {
			require.Equal(t, http.StatusOK, caller.list().status)
		}

		var seen []string
		for _, req := range first.fake.Requests() {
			var exchange struct {
				KeyID string `json:"key_id"`
			}
			_ = json.Unmarshal(req.Body, &exchange) // A GET has no body.
			seen = append(seen, exchange.KeyID+strings.TrimPrefix(req.Header.Get("Authorization"), "Bearer "))
		}
		assert.Equal(t, []string{
			firstKey.ID, "token-of-" + firstKey.ID,
			secondKey.ID, "token-of-" + secondKey.ID, "token-of-" + secondKey.ID,
			"token-of-" + firstKey.ID,
		}, seen)
	})
}

func TestAnyOtherKeyReachesNothing(t *testing.T) {
	withSecondKey(t, func(t *testing.T, r, _ *rig) {
		r.fake.AddKey("third-key-id", "third-key-secret")

		for _, key := range []proxy.Key{
			{ID: "third-key-id", Secret: "third-key-secret"},
			{ID: firstKey.ID, Secret: secondKey.Secret},
			{ID: secondKey.ID, Secret: firstKey.Secret},
		} {
			stranger := r.program(key)
			assert.Empty(t, stranger.token)
			assert.Equal(t, http.StatusUnauthorized, stranger.list().status)
		}
		assert.Empty(t, r.fake.Requests())
	})
}

func TestOneRevokedKeyDoesNotDisturbTheOther(t *testing.T) {
	withSecondKey(t, func(t *testing.T, first, second *rig) {
		require.Equal(t, http.StatusOK, second.list().status)
		first.fake.RevokeKey(secondKey.ID)

		// This outlasts several tokens, for which a lock on the address would show.
		for range 120 {
			first.renewToken()
			require.Equal(t, http.StatusUnauthorized, first.program(secondKey).list().status)
			require.Equal(t, http.StatusOK, first.list().status)
			time.Sleep(30 * time.Second)
		}

		health := first.health()
		assert.Equal(t, http.StatusOK, health.status)
		assert.True(t, health.Keys[0].Health.OK)
		assert.False(t, health.Keys[1].Health.OK)
		assert.Contains(t, first.page(), "The service refuses key 2, but no other.")
		assert.Len(t, first.logs.after("WARN msg=alert key=2 kind=key_refused"), 1)
	})
}

func TestAnOutageThatOneKeyMeetsIsTheProxysUntilAnyKeyGetsThrough(t *testing.T) {
	withSecondKey(t, func(t *testing.T, first, second *rig) {
		first.fake.Inject(linkharbortest.Outage(time.Hour, 503))
		together(8, func() reply { return second.list() })

		assert.Equal(t, http.StatusServiceUnavailable, first.health().status)

		time.Sleep(time.Second)
		first.fake.ClearFaults()
		first.list()
		assert.Equal(t, http.StatusOK, first.health().status)
	})
}

func TestCheckKeysSpendsNothingAndItsTokensAreUsed(t *testing.T) {
	withSecondKey(t, func(t *testing.T, first, second *rig) {
		first.fake.SetLatency(80 * time.Millisecond)

		first.handler.CheckKeys(t.Context())
		assert.Equal(t, linkharbortest.Stats{Exchanges: 2}, first.fake.Stats())

		first.list()
		second.list()
		assert.Equal(t, linkharbortest.Stats{Exchanges: 2, Calls: 2}, first.fake.Stats())
	})
}

func TestAWrongSecretShowsAtOnceAndUntilTheKeyWorks(t *testing.T) {
	inVirtualTime(t, func(t *testing.T, r *rig) {
		r.fake.AddKey(firstKey.ID, "another-secret")

		r.handler.CheckKeys(t.Context())
		assert.Len(t, r.logs.after("check the key id and secret"), 1)
		assert.Equal(t, http.StatusServiceUnavailable, r.health().status)

		time.Sleep(10 * time.Minute)
		assert.Equal(t, http.StatusServiceUnavailable, r.health().status)
		assert.Contains(t, r.page(), "The service refuses the proxy's key.")

		r.fake.AddKey(firstKey.ID, firstKey.Secret)
		assert.Equal(t, http.StatusOK, r.list().status)
		assert.Equal(t, http.StatusOK, r.health().status)
	})
}

func TestCheckKeysDoesNotGetTheAddressLocked(t *testing.T) {
	var keys []proxy.Key
	for i := range 8 {
		keys = append(keys, proxy.Key{ID: fmt.Sprint("unknown-", i), Secret: "secret"})
	}

	inVirtualTime(t, func(t *testing.T, r *rig) {
		r.handler.CheckKeys(t.Context())

		assert.Equal(t, http.StatusOK, r.list().status)
	}, withKeys(append(keys, firstKey)...))
}

func TestCheckKeysDoesNotWaitForAServiceThatHangs(t *testing.T) {
	inVirtualTime(t, func(t *testing.T, r *rig) {
		r.fake.Inject(linkharbortest.Fault{Path: "/v1/token", Hang: true})

		began := time.Now()
		r.handler.CheckKeys(t.Context())

		assert.LessOrEqual(t, time.Since(began), 5*time.Second)
	})
}

func TestNewRefusesBadKeysByTheirPlace(t *testing.T) {
	for want, config := range map[string]proxy.Config{
		"the secret of key 2 is empty": {Keys: []proxy.Key{firstKey, {ID: "id"}}},
		"key 3 repeats":                {Keys: []proxy.Key{firstKey, secondKey, {ID: firstKey.ID, Secret: "older"}}},
		"either KeyID and KeySecret":   {Keys: []proxy.Key{firstKey}, KeyID: "id", KeySecret: "secret"},
	} {
		config.BaseURL = linkharbortest.BaseURL

		_, err := proxy.New(config)
		assert.ErrorContains(t, err, want)
	}
}
