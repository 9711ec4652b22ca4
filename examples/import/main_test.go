package main

import (
	"strings"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestRun(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out strings.Builder
		require.NoError(t, run(t.Context(), &out, 20))
		assert.Equal(t, 20, strings.Count(out.String(), " is page "))
		assert.Contains(t, out.String(), "The fake holds 20 pages and 60 links.")

		assert.ErrorContains(t, run(t.Context(), &out, 0), "-rows")
	})
}
