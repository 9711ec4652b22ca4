package proxy

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/linkharbor/linkharbor/internal/wire"
)

const (
	// tokenLife is the same as for the service's tokens, since callers may have hard-coded that.
	tokenLife = 15 * time.Minute

	maxExchangeBytes = 16 << 10
	byteOrderMark    = "\ufeff"
)

// authenticator gives tokens to callers who have one of the proxy's keys, and checks those tokens.
type authenticator struct {
	baseURL   string
	upstreams []*upstream
}

// caller is who has sent a request with a good token.
type caller struct {
	upstream *upstream

	// programID is different for each token. The proxy takes each token to be one program.
	programID string
}

// exchangeRequest and exchangeReply are the bodies of POST /v1/token.
type exchangeRequest struct {
	KeyID     string `json:"key_id"`
	KeySecret string `json:"key_secret"`
}

type exchangeReply struct {
	Token     string `json:"token"`
	ExpiresIn int    `json:"expires_in"`
}

func (a *authenticator) serveExchange(w http.ResponseWriter, r *http.Request) {
	if methodOf(r) != http.MethodPost {
		refuse(w, r, wrongMethod(http.MethodPost))
		return
	}

	body, err := io.ReadAll(http.MaxBytesReader(nil, r.Body, maxExchangeBytes))
	if err != nil {
		refuse(w, r, unreadBody(err))
		return
	}

	var key exchangeRequest
	if json.Unmarshal([]byte(trimValue(string(body))), &key) != nil {
		newAnswer(http.StatusBadRequest, "invalid_json", "The body must be JSON with key_id and key_secret.").write(w)
		return
	}

	up := a.upstreamOf(Key{ID: trimValue(key.KeyID), Secret: trimValue(key.KeySecret)})
	if up == nil {
		unauthorized("This is not a key that the proxy was started with.").write(w)
		return
	}

	token := a.token(up, time.Now().Add(tokenLife).UnixMilli(), rand.Text())
	writeJSON(w, http.StatusOK, exchangeReply{Token: token, ExpiresIn: int(tokenLife / time.Second)})
}

// upstreamOf returns nil if the proxy does not have key.
func (a *authenticator) upstreamOf(key Key) *upstream {
	// Digests have one length, so the time that this takes tells nothing about a key.
	digest := digestOf(key)
	for _, up := range a.upstreams {
		if hmac.Equal(digest, up.keyDigest) {
			return up
		}
	}
	return nil
}

// identify says who has sent r. It reports false unless r has a token of this proxy that has not expired.
func (a *authenticator) identify(r *http.Request) (caller, bool) {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return caller{}, false
	}
	token = strings.TrimSpace(token)

	expiryText, rest, _ := strings.Cut(strings.TrimPrefix(token, wire.ProxyTokenPrefix), "_")
	programID, _, _ := strings.Cut(rest, "_")

	expiry, err := strconv.ParseInt(expiryText, 10, 64)
	if err != nil || expiry <= time.Now().UnixMilli() {
		return caller{}, false
	}

	for _, up := range a.upstreams {
		if hmac.Equal([]byte(token), []byte(a.token(up, expiry, programID))) {
			return caller{upstream: up, programID: programID}, true
		}
	}
	return caller{}, false
}

// token returns a program's token for the key of up. expiry is in Unix milliseconds.
func (a *authenticator) token(up *upstream, expiry int64, programID string) string {
	claim := wire.ProxyTokenPrefix + strconv.FormatInt(expiry, 10) + "_" + programID
	signature := sign(up.keyDigest, claim+" "+a.baseURL)
	return claim + "_" + hex.EncodeToString(signature)
}

func digestOf(key Key) []byte {
	return sign([]byte(key.Secret), key.ID)
}

func sign(key []byte, text string) []byte {
	mac := hmac.New(sha256.New, key)
	mac.Write([]byte(text))
	return mac.Sum(nil)
}

// trimValue drops what an editor or a shell may have left around a value.
func trimValue(value string) string {
	return strings.TrimSpace(strings.TrimPrefix(value, byteOrderMark))
}
