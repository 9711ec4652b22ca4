package proxy_test

import (
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/linkharbor/linkharbor/linkharbortest"
	"github.com/linkharbor/linkharbor/proxy"
)

func TestAWrongKeyNeverCountsTowardTheLock(t *testing.T) {
	inVirtualTime(t, func(t *testing.T, r *rig) {
		for _, key := range []string{
			`{"key_id":"test-key-id","key_secret":"wrong"}`,
			`{"key_id":"wrong","key_secret":"test-key-secret"}`,
			`{"key_id":"test-key-idtest-key-secret","key_secret":""}`,
			`{}`,
		} {
			for range 5 {
				got := r.call(http.MethodPost, "/v1/token", key)
				assert.Equal(t, http.StatusUnauthorized, got.status, key)
				assert.Equal(t, "unauthorized", got.Code)
			}
		}

		assert.Equal(t, "invalid_json", r.call(http.MethodPost, "/v1/token", "key_id=a").Code)
		assert.Equal(t, "request_too_large", r.call(http.MethodPost, "/v1/token", strings.Repeat(" ", 16<<10+1)).Code)
		assert.Equal(t, http.StatusMethodNotAllowed, r.call(http.MethodGet, "/v1/token", "").status)
		assert.Empty(t, r.fake.Requests())
	})
}

func TestAKeyWorksAsItWasSaved(t *testing.T) {
	inVirtualTime(t, func(t *testing.T, r *rig) {
		got := r.call(http.MethodPost, "/v1/token", "\ufeff"+`{"key_id":" test-key-id","key_secret":"test-key-secret\r\n"}`)

		assert.Equal(t, 900, got.ExpiresIn)
		assert.Equal(t, http.StatusOK, r.list("Authorization: bearer  "+got.Token).status)
	})
}

func TestOnlyTheProxysOwnTokenIsAdmitted(t *testing.T) {
	inVirtualTime(t, func(t *testing.T, r *rig) {
		r.fake.AddBearerToken("good-at-the-service")
		prolonged := strings.Replace(r.token, "_9", "_19", 1)
		require.NotEqual(t, r.token, prolonged)

		for _, header := range []string{
			"", "Bearer", "Bearer good-at-the-service", "Basic " + r.token, "Bearer " + r.token + "0",
			"Bearer " + prolonged, "Bearer " + linkharbortest.KeySecret,
		} {
			assert.Equal(t, http.StatusUnauthorized, r.list("Authorization: "+header).status, header)
		}
		assert.Empty(t, r.fake.Requests())

		direct := r.request(t.Context(), http.MethodGet, "/v1/pages", nil)
		resp, err := r.fake.Transport().RoundTrip(direct)
		require.NoError(t, err)
		require.NoError(t, resp.Body.Close())
		assert.Equal(t, http.StatusUnauthorized, resp.StatusCode, "the token is no good at the service")
	})
}

func TestATokenLivesFifteenMinutes(t *testing.T) {
	inVirtualTime(t, func(t *testing.T, r *rig) {
		time.Sleep(15*time.Minute - time.Second)
		assert.Equal(t, http.StatusOK, r.list().status)

		time.Sleep(time.Second)
		assert.Equal(t, http.StatusUnauthorized, r.list().status)
	})
}

func TestATokenOutlivesARestartButNotTheKey(t *testing.T) {
	inVirtualTime(t, func(t *testing.T, r *rig) {
		r.fake.AddKey("id", "secret")
		restartWith := func(keyID, keySecret, baseURL string) int {
			config := proxy.Config{KeyID: keyID, KeySecret: keySecret, BaseURL: baseURL}
			withOptions(inMemory(r.fake))(&config)

			var err error
			r.handler, err = proxy.New(config)
			require.NoError(t, err)
			defer r.handler.Close()

			return r.list().status
		}

		assert.Equal(t, 200, restartWith(linkharbortest.KeyID, linkharbortest.KeySecret, linkharbortest.BaseURL))
		assert.Equal(t, 401, restartWith("id", "secret", linkharbortest.BaseURL))
		assert.Equal(t, 401, restartWith(linkharbortest.KeyID, linkharbortest.KeySecret, "https://other.test"))
	})
}

func TestNoSpellingOfTheExchangeReachesTheService(t *testing.T) {
	inVirtualTime(t, func(t *testing.T, r *rig) {
		for _, path := range []string{
			"/v1/token/", "/v1/token?a=b", "/V1/Token", "/v1/%74oken", "/v1%2Ftoken", "/v1/token;a", "/v1/token.json",
			"/v1/token%20", "/v1%5Ctoken", "/v1/%2Ftoken", "/index.php/v1/token", "//v1/token", "/v1//token",
			"/v1/./token", "/v1/pages/../token", "/v1/pages/%2e%2e/token", "/v1/pages/..%2Ftoken", "/v1/pages/..;/token",
		} {
			got := r.call(http.MethodPost, path, `{"key_id":"a","key_secret":"b"}`)
			assert.Contains(t, []int{http.StatusBadRequest, http.StatusUnauthorized}, got.status, path)
		}
		assert.Empty(t, r.fake.Requests())
	})
}

func TestABaseURLMayHaveAPath(t *testing.T) {
	for _, basePath := range []string{"/api", "/api/", "/api/v1"} {
		inVirtualTime(t, func(t *testing.T, r *rig) {
			r.fake.AddBearerToken("granted")
			r.fake.Inject(linkharbortest.Fault{Path: "/api/v1/token", Status: 200, Body: `{"token":"granted"}`})
			r.fake.AddCollection("/api" + thingsPath)

			assert.Equal(t, http.StatusCreated, r.create().status, basePath)
			assert.Equal(t, http.StatusBadRequest, r.call(http.MethodGet, "/..%2F..%2Fadmin", "").status)
			assert.Len(t, r.fake.Requests(), 2)
		}, func(config *proxy.Config) { config.BaseURL += basePath })
	}
}

func TestWhatIsNotForwardedIsToldWhatToDo(t *testing.T) {
	inVirtualTime(t, func(t *testing.T, r *rig) {
		for _, c := range []struct {
			method, target string
			status         int
			advice         string
		}{
			{http.MethodConnect, "other.test:443", 405, "base URL"},
			{http.MethodGet, "http://other.test/v1/pages", 400, "base URL"},
			{http.MethodPost, linkharbortest.IngestPath, 400, "straight to the URL"},
			{http.MethodTrace, "/v1/pages", 405, "token"},
			{http.MethodGet, "//other.test/v1/pages", 400, "/v1/pages"},
		} {
			for _, token := range []string{r.token, linkharbortest.IngestSecret} {
				got := r.call(c.method, c.target, "", "Authorization: Bearer "+token)

				assert.Equal(t, c.status, got.status, c.target)
				assert.Equal(t, "not_forwarded", got.Code)
				assert.Contains(t, got.Message, c.advice)
			}
		}
		assert.Empty(t, r.fake.Requests())
	})
}

func TestAWebPageCannotMakeCalls(t *testing.T) {
	inVirtualTime(t, func(t *testing.T, r *rig) {
		fromPage := []string{"Authorization: ", "Origin: https://other.test", "Cookie: token=" + r.token}

		for _, method := range []string{http.MethodGet, http.MethodPost, http.MethodOptions} {
			got := r.call(method, thingsPath, "{}", fromPage...)
			assert.Equal(t, http.StatusUnauthorized, got.status)
			assert.Empty(t, got.header.Get("Access-Control-Allow-Origin"))
		}
		assert.Empty(t, r.fake.Requests())
	})
}

func TestTheServicesTokenNeverLeaves(t *testing.T) {
	r, _ := onLoopback(t)
	r.fake.Handle("/v1/echo/{status}", func(w http.ResponseWriter, req *http.Request) {
		w.Header().Set("X-Seen", req.Header.Get("Authorization"))
		w.WriteHeader(map[string]int{"ok": 200, "refused": 400, "failed": 500}[req.PathValue("status")])
		_, _ = w.Write([]byte(`{"error":"echo","message":"you sent ` + req.Header.Get("Authorization") + `"}`))
	})

	for _, status := range []string{"ok", "refused", "failed"} {
		got := r.call(http.MethodPost, "/v1/echo/"+status, "{}")

		assert.Contains(t, got.body, "you sent Bearer [hidden]")
		assert.NotContains(t, got.header.Get("X-Seen"), "token-")
	}
	assert.Empty(t, r.logs.after("token-"))
}

func TestNewRefusesABaseURLThatLeadsBack(t *testing.T) {
	for _, c := range []struct {
		listening, baseURL string
		leadsBack          bool
	}{
		{"127.0.0.1:8080", "http://127.0.0.1:8080", true},
		{"127.0.0.1:8080", "http://LocalHost:8080/v1/", true},
		{"0.0.0.0:80", "http://127.0.0.1", true},
		{"127.0.0.1:8080", "http://127.0.0.1:8081", false},
		{"127.0.0.1:8080", "http://127.0.0.2:8080", false},
		{"0.0.0.0:443", linkharbortest.BaseURL, false},
	} {
		addr, err := net.ResolveTCPAddr("tcp", c.listening)
		require.NoError(t, err)

		_, err = proxy.New(proxy.Config{KeyID: "id", KeySecret: "secret", BaseURL: c.baseURL, Addr: addr})
		if c.leadsBack {
			assert.ErrorContains(t, err, "own address", c.baseURL)
		} else {
			assert.NoError(t, err, c.baseURL)
		}
	}
}
