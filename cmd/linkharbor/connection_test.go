//go:build unix

package main

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestPlainHTTPBeyondLoopbackNeedsTheFlag(t *testing.T) {
	if testing.Short() {
		t.Skip("it starts processes")
	}

	for _, name := range []string{"api", "bulk", "check"} {
		t.Run(name, func(t *testing.T) {
			file := newBatchFile(t, post("a"))
			args := map[string][]string{"api": {"api", "/v1/pages"}, "bulk": {"bulk", file.path}, "check": {"check"}}[name]

			// This address is not loopback to the client, but it leads to the test's own server.
			t.Setenv("LH_BASE_URL", strings.Replace(os.Getenv("LH_BASE_URL"), "127.0.0.1", "0.0.0.0", 1))
			t.Setenv("NO_PROXY", "*")

			refused := command(t, "", args...)

			assert.Equal(t, exitUsage, refused.code)
			assert.Contains(t, refused.err, "-allow-unencrypted")
			assert.NotContains(t, refused.err, "WithInsecureHTTP")
			assert.Empty(t, file.server.Requests())

			// A process reads NO_PROXY only once, so this run needs one of its own.
			allowed := newProcess(t, append(args, "-allow-unencrypted")...)
			require.NoError(t, allowed.Start())

			assert.Equal(t, "exit status 0", allowed.wait(t), allowed.err.String())
			assert.Positive(t, file.server.Stats().Calls)
		})
	}
}
