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
