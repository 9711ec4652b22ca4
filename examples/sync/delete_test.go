package main

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/linkharbor/linkharbor/linkharbortest"
)

func slugsIn(t *testing.T, collection *linkharbortest.Collection) []string {
	var slugs []string
	for _, item := range collection.Items() {
		var p page
		require.NoError(t, json.Unmarshal(item.Body, &p))
		slugs = append(slugs, p.Slug)
	}
	return slugs
}

func TestWithoutDeleteTheExtraThingsAreNamedAndKept(t *testing.T) {
	things := []string{`{"slug":"a"}`, `{"slug":"a"}`, `{"slug":"b"}`, `{"slug":"c"}`}

	withAccount(t, things, func(t *testing.T, a *account) {
		a.mayDelete = false
		var out strings.Builder

		err := syncFile(t.Context(), a.client, a.settings, []byte(`[{"slug":"a"},{"slug":"d"}]`), &out)

		require.NoError(t, err)
		assert.Equal(t, []string{"a", "a", "b", "c", "d"}, slugsIn(t, a.collection))
		assert.Contains(t, out.String(), `create "d"
keep "a", id "2"
keep "b", id "3"
keep "c", id "4"
Plan: 1 to create, 0 to update, 0 to delete.
Kept: 3 that no row stands for. To delete them, add -delete.
`)
	})
}

func TestDeletesComeLastAndOnlyIfAllElseWorked(t *testing.T) {
	const file = `[{"slug":"new"},{"slug":"a","n":2}]`

	for name, fault := range map[string]linkharbortest.Fault{
		"a refused create":  {Method: "POST", Status: http.StatusUnprocessableEntity},
		"a refused update":  {Method: "PATCH", Status: http.StatusUnprocessableEntity},
		"a create in doubt": {Method: "POST", Status: http.StatusGatewayTimeout},
	} {
		t.Run(name, func(t *testing.T) {
			withAccount(t, []string{`{"slug":"old"}`, `{"slug":"a","n":1}`}, func(t *testing.T, a *account) {
				a.fake.Inject(fault)

				_, err := a.sync(file)

				require.ErrorContains(t, err, "nothing was deleted")
				assert.Contains(t, slugsIn(t, a.collection), "old")

				writes, err := a.sync(file)

				require.NoError(t, err)
				require.Len(t, writes, 2)
				assert.Equal(t, "DELETE /v1/example/1", writes[1])
				assert.Equal(t, []string{"a", "new"}, slugsIn(t, a.collection))
			})
		})
	}
}
