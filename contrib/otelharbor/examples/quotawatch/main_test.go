package main

import (
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/linkharbor/linkharbor/linkharbortest"
)

func TestTheRulesUseNamesThatAreServed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fake := linkharbortest.New()
		client, metrics, err := instrumentedClient(fake)
		require.NoError(t, err)
		fake.Inject(linkharbortest.Fault{Path: "/v1/token", Status: 503}, linkharbortest.Fault{Status: 429})
		for range 600 {
			_, err = client.ListPages(t.Context())
			require.NoError(t, err)
		}
		page := httptest.NewRecorder()
		metrics.ServeHTTP(page, httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/metrics", nil))

		rules, err := os.ReadFile("../../prometheus/rules.yml")
		require.NoError(t, err)
		names := regexp.MustCompile(`\b(linkharbor|http|error|otel)_\w+`).FindAllString(string(rules), -1)
		require.NotEmpty(t, names)
		for _, name := range names {
			assert.Regexp(t, `(?m)(^|[{,])`+name+`[{= ]`, page.Body.String())
		}
	})
}
