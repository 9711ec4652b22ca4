package linkharbortest_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	fake "github.com/linkharbor/linkharbor/linkharbortest"
)

// raw talks to the fake without the SDK.
type raw struct {
	*fake.Server
	t *testing.T
}

type reply struct {
	status int
	header http.Header
	body   string
}

func (r raw) send(method, path, bearer, body string) reply {
	req, err := http.NewRequestWithContext(r.t.Context(), method, fake.BaseURL+path, strings.NewReader(body))
	require.NoError(r.t, err)
	req.Header.Set("Authorization", "Bearer "+bearer)
	resp, err := r.Transport().RoundTrip(req)
	require.NoError(r.t, err)
	data, err := io.ReadAll(resp.Body)
	require.NoError(r.t, err)
	require.NoError(r.t, resp.Body.Close())
	return reply{resp.StatusCode, resp.Header, string(data)}
}

func (r raw) exchange(id, secret string) (string, reply) {
	got := r.send("POST", "/v1/token", "", fmt.Sprintf(`{"key_id":%q,"key_secret":%q}`, id, secret))
	var body struct{ Token string }
	require.NoError(r.t, json.Unmarshal([]byte(got.body), &body))
	return body.Token, got
}

func (r raw) token() string {
	token, _ := r.exchange(fake.KeyID, fake.KeySecret)
	return token
}

func TestKeysShareTheServersWholeMinutes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := raw{fake.New(), t}
		r.SetClockSkew(42500 * time.Millisecond)
		r.AddKey("second", "secret")
		second, _ := r.exchange("second", "secret")
		assert.Equal(t, 598, r.Spend(598))
		assert.Equal(t, "1", r.send("GET", "/v1/pages", r.token(), "").header.Get("X-RateLimit-Remaining"))
		assert.Equal(t, 200, r.send("GET", "/v1/pages", second, "").status)

		got := r.send("GET", "/v1/pages", second, "")
		assert.Equal(t, 429, got.status)
		assert.Equal(t, "18", got.header.Get("Retry-After"))
		assert.Equal(t, "Sat, 01 Jan 2000 00:00:42 GMT", got.header.Get("Date"))
		assert.JSONEq(t, `{"error":"rate_limited","message":"Too many requests","retry_after_sec":18}`, got.body)
		time.Sleep(17500 * time.Millisecond)
		assert.Equal(t, 600, r.Remaining())
	})
}

func TestTokensEndAndFailuresLock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := raw{fake.New(), t}
		token := r.token()
		time.Sleep(15 * time.Minute)
		assert.Equal(t, 401, r.send("GET", "/v1/pages", token, "").status)
		assert.Equal(t, 600, r.Remaining())
		for range 5 {
			r.exchange("other", "wrong")
		}
		_, got := r.exchange(fake.KeyID, fake.KeySecret)
		assert.JSONEq(t, `{"error":"api_key_locked","message":"Locked","details":{"retry_after_sec":600}}`, got.body)
		assert.Empty(t, got.header.Get("Retry-After"))
		time.Sleep(10 * time.Minute)
		assert.NotEmpty(t, r.token())
	})
}

func TestWhichFailuresCount(t *testing.T) {
	for _, c := range []struct {
		status          int
		code, remaining string
	}{
		{400, "", "600"}, {403, "insufficient_scope", "600"}, {422, "validation_failed", "600"},
		{403, "feature_not_available", "599"}, {500, "", "599"},
	} {
		r := raw{fake.New(), t}
		r.Handle("GET /v1/pages", func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(c.status)
			_, _ = fmt.Fprintf(w, `{"error":%q}`, c.code)
		})
		got := r.send("GET", "/v1/pages", r.token(), "")
		assert.Equal(t, c.status, got.status)
		assert.Equal(t, c.remaining, got.header.Get("X-RateLimit-Remaining"), c.code)
	}
}

func TestSizeLimits(t *testing.T) {
	r := raw{fake.New(), t}
	r.SetMaxBodyBytes(1024)
	assert.Contains(t, r.send("POST", "/v1/x", r.token(), strings.Repeat("a", 1025)).body, `"max_bytes":1024,"max_kb":1`)
	assert.Equal(t, 414, r.send("GET", "/v1/pages?q="+strings.Repeat("a", 16<<10), r.token(), "").status)
}

func TestIngestChecksItsInput(t *testing.T) {
	r := raw{fake.New(), t}
	assert.Contains(t, r.send("POST", fake.IngestPath, r.token(), `{"event":"e"}`).body, "invalid_secret")
	for body, want := range map[string]string{
		`{`: "invalid_json", `{}`: "validation_failed", strings.Repeat(" ", 70_000): "payload_too_large",
		`{"event":"A b","data":{"a":1,"b":{}},"state":{"type":"other"}}`: `"event_type":"a_b"`,
	} {
		assert.Contains(t, r.send("POST", fake.IngestPath, fake.IngestSecret, body).body, want)
	}
	assert.Len(t, r.IngestedEvents()[0].Data, 1)
	assert.Nil(t, r.IngestedState())
}
