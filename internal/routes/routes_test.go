package routes

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestRoutesIgnoreIDs(t *testing.T) {
	assert.Equal(t, Of("GET", "/v1/pages/1/links"), Of("GET", "/v1/pages/pg_9F/links"))
	assert.NotEqual(t, Of("GET", "/v1/pages/1/links"), Of("GET", "/v1/pages/1/stats"))
	assert.NotEqual(t, Of("GET", "/v1/pages"), Of("POST", "/v1/pages"))
}

func TestASlugFindsTheBucketOfItsKind(t *testing.T) {
	var table Table[string]
	table.Learn(Of("GET", "/gw/v1/pages/home/links"), "links")
	table.Learn(Of("GET", "/gw/v1/pages/home/stats"), "stats")
	table.Learn(Of("GET", "/gw/v1/pages/export"), "export")
	table.Learn(Of("GET", "/gw/v1/pages/home"), "page")
	for path, want := range map[string]string{
		"/gw/v1/pages/shop/links": "links", "/gw/v1/pages/7/stats": "stats", "/gw/v1/pages/export": "export", "/gw/v1/pages/shop": "page",
		"/gw/v1/pages": "", "/gw/v1/links/home": "", "": "",
	} {
		got, _ := table.Find(Of("GET", path))
		assert.Equal(t, want, got, path)
	}
}
