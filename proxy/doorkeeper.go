package proxy

import (
	"crypto/hmac"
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
	// tokenLife is that of the service's tokens, which callers may have built in.
	tokenLife = 15 * time.Minute

	maxExchangeBytes = 16 << 10
	byteOrderMark    = "\ufeff"
)

// doorkeeper gives tokens to callers who have the proxy's key, and knows those tokens again.
type doorkeeper struct {
	baseURL string

	// keyDigest stands for the key, and signs the tokens.
	keyDigest []byte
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

func newDoorkeeper(keyID, keySecret, baseURL string) *doorkeeper {
	return &doorkeeper{baseURL: baseURL, keyDigest: sign([]byte(keySecret), keyID)}
}

func (k *doorkeeper) serveExchange(w http.ResponseWriter, r *http.Request) {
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
	if json.Unmarshal([]byte(tidy(string(body))), &key) != nil {
		newAnswer(http.StatusBadRequest, "invalid_json", "The body must be JSON with key_id and key_secret.").write(w)
		return
	}

	// Digests have one length, so the time that this takes tells nothing about the key.
	digest := sign([]byte(tidy(key.KeySecret)), tidy(key.KeyID))
	if !hmac.Equal(digest, k.keyDigest) {
		unauthorized("This is not the key that the proxy was started with.").write(w)
		return
	}

	expiry := time.Now().Add(tokenLife).UnixMilli()
	writeJSON(w, http.StatusOK, exchangeReply{Token: k.tokenUntil(expiry), ExpiresIn: int(tokenLife / time.Second)})
}

// admits reports whether r has a token of this proxy that has not ended.
func (k *doorkeeper) admits(r *http.Request) bool {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return false
	}
	token = strings.TrimSpace(token)

	expiryText, _, _ := strings.Cut(strings.TrimPrefix(token, wire.ProxyTokenPrefix), "_")
	expiry, err := strconv.ParseInt(expiryText, 10, 64)
	if err != nil || expiry <= time.Now().UnixMilli() {
		return false
	}
	return hmac.Equal([]byte(token), []byte(k.tokenUntil(expiry)))
}

// tokenUntil returns the token that ends at expiry, in Unix milliseconds.
func (k *doorkeeper) tokenUntil(expiry int64) string {
	claim := wire.ProxyTokenPrefix + strconv.FormatInt(expiry, 10)
	signature := sign(k.keyDigest, claim+" "+k.baseURL)
	return claim + "_" + hex.EncodeToString(signature)
}

func sign(key []byte, text string) []byte {
	mac := hmac.New(sha256.New, key)
	mac.Write([]byte(text))
	return mac.Sum(nil)
}

// tidy drops what an editor or a shell may have left around a value.
func tidy(value string) string {
	return strings.TrimSpace(strings.TrimPrefix(value, byteOrderMark))
}
