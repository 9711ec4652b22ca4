package main

import (
	"bufio"
	"bytes"
	"context"
	"io"
	"net/http"
	"os"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	lh "github.com/linkharbor/linkharbor"
)

// serveFake runs "linkharbor fake" until the test ends, and points the environment at it.
func serveFake(t *testing.T, flags ...string) {
	t.Setenv("HOME", "")
	t.Setenv("XDG_CACHE_HOME", "")
	t.Setenv("LocalAppData", "")

	printed, out := io.Pipe()
	code := make(chan int)
	go func() {
		code <- run(t.Context(), append([]string{"fake"}, flags...), streams{out: out, err: io.Discard})
	}()

	lines := bufio.NewScanner(printed)
	for _, name := range []string{"LH_BASE_URL", "LH_KEY_ID", "LH_KEY_SECRET"} {
		require.True(t, lines.Scan())
		value, found := strings.CutPrefix(lines.Text(), "export "+name+"=")
		require.True(t, found)
		t.Setenv(name, value)
	}

	t.Cleanup(func() { assert.Equal(t, exitOK, <-code) })
}

func TestFakeServesWhatItPrints(t *testing.T) {
	serveFake(t)
	assert.Equal(t, exitOK, command(t, "", "check").code)
}

func TestFakeServesCollectionsAndLosesAReply(t *testing.T) {
	serveFake(t, "-collection", "v1/example", "-collection", "/v1/example/{id}/links", "-lose-reply", "2")

	assert.Equal(t, runResult{out: `{"id":"1"}` + "\n"}, command(t, "", "api", "-d", "{}", "/v1/example"))
	assert.Equal(t, exitUnknown, command(t, "", "api", "-d", "{}", "/v1/example/1/links").code)
	assert.Equal(t, runResult{out: `{"items":[{"id":"1"}]}` + "\n"}, command(t, "", "api", "/v1/example/1/links"))
}

func TestFakeStagesAnOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		staged := scenario{outage: time.Minute, outageAfter: 2, latency: time.Second}
		server, err := staged.newFake()
		require.NoError(t, err)
		client, err := server.Client(lh.WithRetries(0, 0))
		require.NoError(t, err)
		list := func() error {
			_, err := client.ListPages(t.Context())
			return err
		}

		// The outage waits for the first two requests, however late they come.
		time.Sleep(time.Hour)
		start := time.Now()
		require.NoError(t, list())
		assert.Equal(t, 2*time.Second, time.Since(start))

		require.ErrorContains(t, list(), "502")
		time.Sleep(time.Minute)
		require.NoError(t, list())
	})
}

func TestFakeRefusesBadFlags(t *testing.T) {
	// If a flag were accepted, this context would stop the fake again.
	ctx, stop := context.WithCancel(t.Context())
	stop()

	for args, want := range map[string]string{
		"-collection /":                       "such as /v1/example",
		"-collection /v1/token":               "taken",
		"-collection /v1/a -collection v1/a/": "taken",
		"-collection C:/Git/v1/example":       `as in "v1/example"`,
		"-outage-after 5":                     "needs -outage",
		"-outage -5s":                         "negative",
		"--":                                  "-- and a command",
		"linkharbor check":                    "-- and a command",
		"-- no-such-program-here":             "could not be started",
		"-outage 5":                           "invalid value",
	} {
		var stderr strings.Builder
		code := run(ctx, strings.Fields("fake "+args), streams{out: io.Discard, err: &stderr})

		assert.Equal(t, exitUsage, code, args)
		assert.Contains(t, stderr.String(), want)
	}
}

func TestFakeHoldsOnToNoRefusedBody(t *testing.T) {
	serveFake(t)
	body := make([]byte, 1<<20)
	before := liveHeap()

	for range 200 {
		resp, err := http.Post(os.Getenv("LH_BASE_URL")+"/v1/example", "application/json", bytes.NewReader(body))
		require.NoError(t, err)
		require.NoError(t, resp.Body.Close())
		require.Equal(t, http.StatusUnauthorized, resp.StatusCode)
	}
	assert.Less(t, liveHeap(), before+8<<20)

	got := command(t, `"`+strings.Repeat("x", 4<<20)+`"`, "api", "-d", "@-", "/v1/example")
	assert.Contains(t, got.err, "413 request_too_large")
}

func liveHeap() uint64 {
	runtime.GC()

	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return stats.HeapAlloc
}
