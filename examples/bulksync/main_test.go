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
	require.NoError(t, run(t.Context(), &out, 20, 8))
	assert.Regexp(t, `(?s)using the fake service.*20/20 done, took \S+\n429s: 0  token exchanges: 1\n$`, out.String())

	interrupted, cancel := context.WithCancel(t.Context())
	cancel()
	require.ErrorIs(t, run(interrupted, &out, 20, 8), context.Canceled)
	assert.Regexp(t, `\n0/20 done, .*\n429s: 0  token exchanges: 0\n$`, out.String())

	require.ErrorContains(t, run(t.Context(), &out, 20, 0), "at least 1")
	t.Setenv("LH_KEY_ID", "half-a-key")
	assert.ErrorContains(t, run(t.Context(), &out, 20, 8), "LH_KEY_SECRET is empty")
}
