package bench

import (
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/go-resty/resty/v2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/linkharbor/linkharbor"
	"github.com/linkharbor/linkharbor/linkharbortest"
)

// This lives here to keep resty out of users' go.mod.
func TestAThirdPartyClientGetsTheWholePipeline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fake, client := linkharbortest.Start(t)
		fake.SetLimit(10)
		fake.SetPages(linkharbor.Page{ID: "1", Slug: "home"})
		fake.Handle("POST /v1/upload", func(w http.ResponseWriter, r *http.Request) {
			if file, _, err := r.FormFile("file"); assert.NoError(t, err) {
				_, _ = io.Copy(w, file)
			}
		})
		api := resty.NewWithClient(client.HTTPClient()).SetBaseURL(linkharbortest.BaseURL)
		for range 25 {
			var pages linkharbor.PageList
			_, err := api.R().SetResult(&pages).Get("/v1/pages")
			require.NoError(t, err)
			require.Equal(t, "home", pages.Items[0].Slug)
		}
		assert.Equal(t, linkharbortest.Stats{Exchanges: 1, Calls: 25}, fake.Stats())

		fake.Inject(linkharbortest.Fault{Status: 429})
		fake.ExpireTokens()
		resp, err := api.R().SetFileReader("file", "a.txt", strings.NewReader("contents")).Post("/v1/upload")
		require.NoError(t, err)
		assert.Equal(t, "contents", resp.String())

		fake.Inject(linkharbortest.Fault{Status: 403, Body: `{"error":"insufficient_scope"}`})
		resp, err = api.R().SetDoNotParseResponse(true).Get("/v1/pages")
		require.NoError(t, err)
		require.ErrorIs(t, linkharbor.CheckResponse(resp.RawResponse), linkharbor.ErrInsufficientScope)
		require.NoError(t, resp.RawBody().Close())
	})
}
