//go:build unix

package main

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	fake "github.com/linkharbor/linkharbor/linkharbortest"
)

// putCommandOnPath lets the programs that a test starts call "linkharbor".
func putCommandOnPath(t *testing.T) {
	if testing.Short() {
		t.Skip("it starts processes")
	}

	self, err := os.Executable()
	require.NoError(t, err)
	bin := t.TempDir()
	require.NoError(t, os.Symlink(self, filepath.Join(bin, "linkharbor")))

	t.Setenv("PATH", bin+":"+os.Getenv("PATH"))
	t.Setenv(asCommand, "1")
}

func TestFakeGivesItsCommandItsStreamsAndItsFlags(t *testing.T) {
	putCommandOnPath(t)
	service := account(t, nil)

	got := command(t, `{"a":1}`, "fake", "-collection", "/v1/example", "--", "linkharbor", "api", "-d", "@-", "--", "/v1/example")

	assert.Equal(t, runResult{exitOK, `{"a":1,"id":"1"}` + "\n", ""}, got)
	assert.Empty(t, service.Requests())
}

func TestFakeHidesEveryRealSecretFromItsCommand(t *testing.T) {
	putCommandOnPath(t)
	for _, name := range []string{"LH_BASE_URL", "LH_KEY_ID", "LH_KEY_SECRET", "LH_INGEST_URL", "LH_INGEST_SECRET"} {
		t.Setenv(name, "the-real-one")
	}
	t.Setenv("OTHER", "kept")

	p := newProcess(t, "fake", "--", "sh", "-c", `env | grep -E '^(LH_|OTHER=)'`)
	require.NoError(t, p.Run())

	assert.NotContains(t, p.out.String(), "the-real-one")
	assert.Contains(t, p.out.String(), "LH_INGEST_SECRET="+fake.IngestSecret)
	assert.Contains(t, p.out.String(), "OTHER=kept")
}

func TestFakeKeepsItsCommandAwayFromAnOfficeProxy(t *testing.T) {
	putCommandOnPath(t)
	t.Setenv("no_proxy", "")

	for before, want := range map[string]string{"": "127.0.0.1", "*": "*", "wiki": "wiki,127.0.0.1"} {
		t.Setenv("NO_PROXY", before)

		got := command(t, "", "fake", "--", "sh", "-c", `echo "$no_proxy $NO_PROXY"`)

		assert.Equal(t, []string{want, want}, strings.Fields(got.out))
	}
}

func TestFakeExitsWithTheCodeOfItsCommand(t *testing.T) {
	putCommandOnPath(t)

	for script, want := range map[string]string{
		"true":          "exit status 0",
		"exit 5":        "exit status 5",
		"exit 143":      "exit status 143",
		"exit 255":      "exit status 255",
		"kill -KILL $$": "exit status 137",
	} {
		p := newProcess(t, "fake", "--", "sh", "-c", script)
		require.NoError(t, p.Start())

		assert.Equal(t, want, p.wait(t), script)
		assert.Empty(t, p.err.String())
	}
}

func TestFakePassesASignalOnAndServesUntilItsCommandEnds(t *testing.T) {
	putCommandOnPath(t)
	account(t, nil)

	for lastStep, want := range map[string]string{
		"exit 7":                     "exit status 7",
		"trap - TERM; kill -TERM $$": "signal: terminated",
	} {
		script := `trap 'linkharbor api /v1/pages; ` + lastStep + `' TERM; echo ready >&2; while :; do sleep 0.05; done`
		p := newProcess(t, "fake", "--", "sh", "-c", script)
		notice := p.watchStderr(t)
		require.NoError(t, p.Start())

		notice("ready")
		require.NoError(t, p.Process.Signal(syscall.SIGTERM))

		assert.Equal(t, want, p.wait(t))
		assert.Contains(t, p.out.String(), `"Home"`)
	}
}
