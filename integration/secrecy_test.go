package integration_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"log/slog"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	lh "github.com/linkharbor/linkharbor"
	fake "github.com/linkharbor/linkharbor/linkharbortest"
)

func TestNothingPrintsASecret(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const query = "email=private-address"
		var out bytes.Buffer
		logger := slog.New(slog.NewTextHandler(&out, &slog.HandlerOptions{Level: slog.LevelDebug}))
		server, client := fake.Start(t, lh.WithLogger(logger), lh.WithRetries(0, 0))
		mustList(t, client, 1)
		token := strings.TrimPrefix(apiCalls(server)[0].Header.Get("Authorization"), "Bearer ")
		ingest, err := server.IngestClient(lh.WithSigningKey(fake.KeySecret))
		require.NoError(t, err)

		values := []any{
			client, *client, client.HTTPClient(lh.Query("email", "private-address")), ingest, *ingest,
			lh.WithAPIKey("id", fake.KeySecret), lh.WithBearerToken(token), lh.WithIngest(fake.BaseURL, fake.IngestSecret),
			scripted(t, server.Transport().RoundTrip, lh.WithBearerToken(token)),
		}
		for _, fault := range []fake.Fault{
			{}, // a dropped line
			{Status: 400, Body: `{"message":"bad ` + token + `","details":{"url":"/v1/x?` + query + `"}}`},
			{Status: 404, Body: "<p>no /v1/x?" + query},
			{Status: 302, Header: header("Location", "/login?next="+query)},
			{Status: 302, Header: header("Location", "http://%zz/?"+query)},
		} {
			server.Inject(fault)
			err := client.Do(t.Context(), "GET", "/v1/x?"+query, nil, nil)
			require.Error(t, err)
			values = append(values, err)
		}
		server.Inject(fake.Fault{Path: tokenPath, Status: 422, Body: `{"details":{"key_secret":"` + fake.KeySecret + `"}}`},
			fake.Fault{Path: tokenPath, Status: 200, Body: `{"access_token":"` + token + `"}`})
		err = list(t, another(t, server, lh.WithLogger(logger)))
		values = append(values, err, asAPIError(t, err), asAPIError(t, list(t, another(t, server))))

		for _, value := range values {
			fmt.Fprintf(&out, "%v %+[1]v %#[1]v %[1]s\n", value)
			logger.Info("value", "value", value)
			encoded, _ := json.Marshal(value) // some cannot be encoded at all
			out.Write(encoded)
		}
		for _, secret := range []string{fake.KeySecret, fake.IngestSecret, token, "private-address"} {
			assert.NotContains(t, out.String(), secret)
		}
	})
}

func TestTheClientIsSilentByDefault(t *testing.T) {
	if os.Getenv("SILENCE_CHILD") == "" {
		child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
		var stderr bytes.Buffer
		child.Env, child.Stderr = append(os.Environ(), "SILENCE_CHILD=1"), &stderr
		require.NoError(t, child.Run())
		assert.Empty(t, stderr.String())
		return
	}
	log.SetOutput(os.Stderr)
	synctest.Test(t, func(t *testing.T) {
		server, client := fake.Start(t)
		server.Inject(fake.Fault{}, fake.Fault{Status: 503}, throttle("1"), fake.Fault{Status: 401})
		mustList(t, client, 1)
	})
}

func TestRedirectsCarryNoSecretAway(t *testing.T) {
	for _, path := range []string{tokenPath, "/v1/pages"} {
		server := fake.New()
		server.Inject(fake.Fault{Path: path, Status: 307, Header: header("Location", "https://other.test/")})
		client := another(t, server, lh.WithHTTPClient(&http.Client{Transport: transportFunc(func(r *http.Request) (*http.Response, error) {
			if !assert.Equal(t, "linkharbor.test", r.URL.Host) {
				return nil, io.EOF
			}
			return server.Transport().RoundTrip(r)
		})}))
		assert.Equal(t, 307, asAPIError(t, list(t, client)).StatusCode)
	}
}
