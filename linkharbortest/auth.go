package linkharbortest

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"maps"
	"net/http"
	"strings"
	"time"
)

const (
	tokenPath = "/v1/token"
	tokenLife = 15 * time.Minute
	// The vendor does not say how many failures bring a lock, how long it lasts or
	// which status it has. The fake locks for ten minutes after five in ten minutes.
	failuresToLock = 5
	lockLength     = 10 * time.Minute
)

type auth struct {
	secrets     map[string]string
	tokens      map[string]issued
	failures    []time.Time
	lockedUntil time.Time
}

type issued struct {
	keyID   string
	expires time.Time // zero for a fixed key
}

// AddKey lets another key into the workspace. All keys share its limit.
func (s *Server) AddKey(id, secret string) { s.locked(func() { s.auth.secrets[id] = secret }) }

// AddBearerToken accepts a fixed key as a bearer, with no exchange.
func (s *Server) AddBearerToken(token string) { s.locked(func() { s.auth.tokens[token] = issued{} }) }

// RevokeKey refuses a key and its tokens from now on.
func (s *Server) RevokeKey(id string) {
	s.locked(func() {
		delete(s.auth.secrets, id)
		maps.DeleteFunc(s.auth.tokens, func(_ string, t issued) bool { return t.keyID == id })
	})
}

// ExpireTokens ends every token that has been issued.
func (s *Server) ExpireTokens() {
	s.locked(func() { maps.DeleteFunc(s.auth.tokens, func(_ string, t issued) bool { return !t.expires.IsZero() }) })
}

func (s *Server) exchange(w http.ResponseWriter, body []byte) {
	a, now := &s.auth, time.Now()
	if left := a.lockedUntil.Sub(now); left > 0 {
		fail(w, http.StatusForbidden, errorBody{Code: "api_key_locked", Message: "Locked", Details: map[string]int{"retry_after_sec": wholeSeconds(left)}})
		return
	}
	var key struct {
		ID     string `json:"key_id"`
		Secret string `json:"key_secret"`
	}
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.DisallowUnknownFields()
	if decoder.Decode(&key) != nil {
		fail(w, http.StatusUnprocessableEntity, errorBody{Code: "validation_failed", Message: "Expected key_id and key_secret"})
		return
	}
	if secret, ok := a.secrets[key.ID]; !ok || secret != key.Secret {
		a.failures = append(a.failures, now)
		if n := len(a.failures); n >= failuresToLock && now.Sub(a.failures[n-failuresToLock]) < lockLength {
			a.lockedUntil, a.failures = now.Add(lockLength), nil
		}
		fail(w, http.StatusUnauthorized, errorBody{Message: "Unknown key or wrong secret"}) // no code is documented
		return
	}
	token := "token-" + rand.Text()
	a.tokens[token] = issued{key.ID, now.Add(tokenLife)}
	writeJSON(w, http.StatusOK, struct {
		Token     string `json:"token"`
		ExpiresIn int    `json:"expires_in"`
	}{token, wholeSeconds(tokenLife)})
}

func (a *auth) accepts(r *http.Request) bool {
	token, isBearer := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer ")
	t, ok := a.tokens[token]
	return isBearer && ok && (t.expires.IsZero() || time.Now().Before(t.expires))
}

func wholeSeconds(d time.Duration) int { return int((d + time.Second - 1) / time.Second) }
