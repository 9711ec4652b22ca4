package main

import (
	"bytes"
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestRun(t *testing.T) {
	t.Setenv("LH_KEY_ID", "")
	t.Setenv("LH_KEY_SECRET", "")
	var out bytes.Buffer
	require.NoError(t, run(t.Context(), &out, false, 20, 8))
	assert.Regexp(t, `(?s)using the fake service.*calls: 20 of 20  time: \S+  429s: 0  token exchanges: 1\n$`, out.String())

	interrupted, cancel := context.WithCancel(t.Context())
	cancel()
	require.NoError(t, run(interrupted, &out, false, 20, 8))
	assert.Regexp(t, `calls: 0 of 20 .*\ninterrupted\n$`, out.String())

	require.ErrorContains(t, run(t.Context(), &out, false, 20, 0), "at least 1")
	t.Setenv("LH_KEY_ID", "half-a-key")
	assert.ErrorContains(t, run(t.Context(), &out, false, 20, 8), "LH_KEY_SECRET is empty")
}
