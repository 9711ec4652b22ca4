package linkharbortest_test

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	fake "github.com/linkharbor/linkharbor/linkharbortest"
)

// postEvent sends body to the ingest URL, with headers given as names and values in turn.
func postEvent(server *fake.Server, body string, headers ...string) *httptest.ResponseRecorder {
	req := httptest.NewRequest(http.MethodPost, fake.IngestPath, strings.NewReader(body))
	for i := 0; i < len(headers); i += 2 {
		req.Header.Set(headers[i], headers[i+1])
	}

	reply := httptest.NewRecorder()
	server.ServeHTTP(reply, req)
	return reply
}

func TestIngestTakesItsSecretFromEitherHeader(t *testing.T) {
	const event = `{"event":"e"}`
	server := fake.New()

	assert.Equal(t, 200, postEvent(server, event, "Authorization", "Bearer "+fake.IngestSecret).Code)
	assert.Equal(t, 200, postEvent(server, event, "X-LinkHarbor-Secret", fake.IngestSecret).Code)
	assert.Equal(t, 401, postEvent(server, event, "X-LinkHarbor-Secret", "wrong").Code)
	assert.Equal(t, 401, postEvent(server, event).Code)
}

func TestIngestAcceptsAnUnsignedEventUnlessAskedNotTo(t *testing.T) {
	const event = `{"event":"e"}`
	server := fake.New()
	server.SetSigningKey("key")

	assert.Equal(t, 200, postEvent(server, event, "X-LinkHarbor-Secret", fake.IngestSecret).Code)

	badlySigned := postEvent(server, event, "X-LinkHarbor-Secret", fake.IngestSecret, "X-LinkHarbor-Signature", "sha256=00")
	assert.Contains(t, badlySigned.Body.String(), "signature_invalid")

	server.RequireSignature(true)
	unsigned := postEvent(server, event, "X-LinkHarbor-Secret", fake.IngestSecret)
	assert.Equal(t, 401, unsigned.Code)
	assert.Contains(t, unsigned.Body.String(), "signature_invalid")
}

func sign(key, body string) string {
	mac := hmac.New(sha256.New, []byte(key))
	mac.Write([]byte(body))
	return "sha256=" + hex.EncodeToString(mac.Sum(nil))
}

func TestIngestTakesASignatureInPlaceOfTheSecret(t *testing.T) {
	const event = `{"event":"e"}`
	const header = "X-LinkHarbor-Signature"
	good := sign("key", event)
	server := fake.New()

	withNoKeySet := postEvent(server, event, header, sign("", event))
	assert.Contains(t, withNoKeySet.Body.String(), "invalid_secret")

	server.SetSigningKey("key")
	assert.Equal(t, 200, postEvent(server, event, header, good).Code)

	assert.Contains(t, postEvent(server, event).Body.String(), "invalid_secret")
	assert.Contains(t, postEvent(server, event, header, sign("other", event)).Body.String(), "signature_invalid")
	assert.Contains(t, postEvent(server, `{"event":"f"}`, header, good).Body.String(), "signature_invalid")
	assert.Contains(t, postEvent(server, event, header, good, "Authorization", "Bearer wrong").Body.String(), "invalid_secret")
	assert.Contains(t, postEvent(server, event, header, good, "X-LinkHarbor-Secret", "wrong").Body.String(), "invalid_secret")

	toAnotherURL := httptest.NewRequest(http.MethodPost, "/v1/ingest/other", strings.NewReader(event))
	toAnotherURL.Header.Set(header, good)
	server.ServeHTTP(httptest.NewRecorder(), toAnotherURL)

	assert.Len(t, server.IngestedEvents(), 1)
}

func TestIngestWantsAnObject(t *testing.T) {
	server := fake.New()

	for _, body := range []string{`[]`, ` [{"event":"e"}]`, `null`, `"e"`, `1`, ``} {
		reply := postEvent(server, body, "X-LinkHarbor-Secret", fake.IngestSecret)
		assert.Equal(t, 400, reply.Code, body)
		assert.Contains(t, reply.Body.String(), "invalid_json", body)
	}

	assert.Equal(t, 422, postEvent(server, `{"state":null}`, "X-LinkHarbor-Secret", fake.IngestSecret).Code)
	assert.Equal(t, 200, postEvent(server, "\r\n {\"event\":\"e\"}", "X-LinkHarbor-Secret", fake.IngestSecret).Code)
}
