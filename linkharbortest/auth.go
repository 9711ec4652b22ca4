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
)

// Failed exchanges lock out further ones. The vendor does not say how many it takes, how
// long the lock lasts or which status it has, so those are the fake's choice.
const (
	failuresToLock = 5
	failureWindow  = 10 * time.Minute // the time within which those failures must fall
	lockLength     = 10 * time.Minute
	lockStatus     = http.StatusForbidden
)

// authority exchanges keys for tokens, and knows which tokens are valid. Its times are on
// the local clock, so that a change of the clock skew ends no token and no lock.
type authority struct {
	secrets map[string]string    // the secret of each key, by the key's id
	tokens  map[string]tokenInfo // by the token's text

	// The service locks the IP address as well as the key. The fake takes all clients to
	// be at one address, so there is one lock for all keys.
	failedAt    []time.Time // the failed exchanges since the last lock, oldest first
	lockedUntil time.Time
}

// tokenInfo is what the authority knows of a token. It is the zero value for a fixed
// token, which is one from AddBearerToken.
type tokenInfo struct {
	keyID   string
	expires time.Time
}

func (t tokenInfo) isFixed() bool {
	return t.expires.IsZero()
}

// exchangeRequest is the body of POST /v1/token.
type exchangeRequest struct {
	KeyID     string `json:"key_id"`
	KeySecret string `json:"key_secret"`
}

// exchangeReply is the reply to an exchange that succeeds.
type exchangeReply struct {
	Token     string `json:"token"`
	ExpiresIn int    `json:"expires_in"`
}

func newAuthority() authority {
	return authority{
		secrets: map[string]string{KeyID: KeySecret},
		tokens:  map[string]tokenInfo{},
	}
}

func (a *authority) addKey(id, secret string) {
	a.secrets[id] = secret
}

func (a *authority) addFixedToken(token string) {
	a.tokens[token] = tokenInfo{}
}

// revokeKey forgets a key, and the tokens that were issued for it.
func (a *authority) revokeKey(id string) {
	delete(a.secrets, id)
	maps.DeleteFunc(a.tokens, func(_ string, info tokenInfo) bool {
		return info.keyID == id
	})
}

// expireTokens forgets all tokens but the fixed ones.
func (a *authority) expireTokens() {
	maps.DeleteFunc(a.tokens, func(_ string, info tokenInfo) bool {
		return !info.isFixed()
	})
}

// exchange answers POST /v1/token. It stores the token that it issues, and counts a wrong
// key toward a lock.
func (a *authority) exchange(w http.ResponseWriter, body []byte) {
	now := time.Now()

	if now.Before(a.lockedUntil) {
		writeError(w, lockStatus, errorBody{
			Code:    "api_key_locked",
			Message: "Locked",
			Details: map[string]int{"retry_after_sec": secondsRoundedUp(a.lockedUntil.Sub(now))},
		})
		return
	}

	var request exchangeRequest
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&request); err != nil {
		writeError(w, http.StatusUnprocessableEntity, errorBody{
			Code:    "validation_failed",
			Message: "Expected key_id and key_secret",
		})
		return
	}

	secret, isKnown := a.secrets[request.KeyID]
	if !isKnown || secret != request.KeySecret {
		a.countFailure(now)
		// The vendor documents no error code for this.
		writeError(w, http.StatusUnauthorized, errorBody{Message: "Unknown key or wrong secret"})
		return
	}

	token := "token-" + rand.Text()
	a.tokens[token] = tokenInfo{keyID: request.KeyID, expires: now.Add(tokenLife)}
	writeJSON(w, http.StatusOK, exchangeReply{Token: token, ExpiresIn: secondsRoundedUp(tokenLife)})
}

// countFailure records a failed exchange, and starts a lock if there have been too many.
func (a *authority) countFailure(now time.Time) {
	a.failedAt = append(a.failedAt, now)
	if len(a.failedAt) < failuresToLock {
		return
	}

	latest := a.failedAt[len(a.failedAt)-failuresToLock:]
	if now.Sub(latest[0]) < failureWindow {
		a.lockedUntil = now.Add(lockLength)
		a.failedAt = nil
	}
}

// accepts reports whether r carries a valid token.
func (a *authority) accepts(r *http.Request) bool {
	token, isBearer := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer ")
	if !isBearer {
		return false
	}

	info, isKnown := a.tokens[token]
	if !isKnown {
		return false
	}
	return info.isFixed() || time.Now().Before(info.expires)
}
