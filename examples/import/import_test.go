package main

import (
	"io"
	"net/http"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/linkharbor/linkharbor/linkharbortest"
)

func TestALookupThatGetsNoAnswerDoublesNothing(t *testing.T) {
	nonAnswers := map[string]linkharbortest.Fault{
		"a gateway's page":   linkharbortest.GatewayPage(http.StatusNotFound),
		"a gateway's JSON":   {Status: http.StatusNotFound, Body: `{"message":"no Route matched"}`},
		"a reply of no list": {Status: http.StatusOK, Body: `{}`},
		"a partial list":     {Status: http.StatusOK, Body: `{"items":[],"has_more":true}`},
	}

	for name, nonAnswer := range nonAnswers {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				fake, client := linkharbortest.Start(t)
				pages := fake.AddCollection(pagesPath)
				rows := []row{{Slug: "shop"}}
				journal := filepath.Join(t.TempDir(), "journal")

				nonAnswer.Method = "GET"
				nonAnswer.For = time.Hour
				fake.Inject(linkharbortest.Fault{Method: "POST", AfterHandling: true}, nonAnswer)
				_, err := importRows(t.Context(), client, rows, journal, io.Discard)
				require.ErrorContains(t, err, "1 unknown")

				fake.ClearFaults()
				ids, err := importRows(t.Context(), client, rows, journal, io.Discard)
				require.NoError(t, err)
				assert.Equal(t, []string{"1"}, ids)
				assert.Len(t, pages.Items(), 1)
			})
		})
	}
}

func TestTheServicesOwn404ShowsThatAWriteDidNotLand(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fake, client := linkharbortest.Start(t)
		pages := fake.AddCollection(pagesPath)
		fake.Inject(linkharbortest.Fault{Method: "POST"}, linkharbortest.Fault{
			Method:        "GET",
			Times:         -1,
			AfterHandling: true, // This keeps the service's headers.
			Status:        http.StatusNotFound,
			Body:          `{"message":"No such list"}`,
		})

		_, err := importRows(t.Context(), client, []row{{Slug: "shop"}}, filepath.Join(t.TempDir(), "journal"), io.Discard)

		require.NoError(t, err)
		assert.Len(t, pages.Items(), 1)
	})
}
