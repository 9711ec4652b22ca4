//go:build unix

package bench

import (
	"debug/buildinfo"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/linkharbor/linkharbor/linkharbortest"
)

// runOnAFake runs a program in dir, with the environment of a new fake that has a collection.
func runOnAFake(t *testing.T, dir string, env []string, program ...string) string {
	fake := linkharbortest.New()
	fake.AddCollection("/v1/example")
	server := httptest.NewServer(fake)
	defer server.Close()

	cmd := exec.CommandContext(t.Context(), program[0], program[1:]...)
	cmd.Dir = dir
	cmd.Env = append(os.Environ(),
		"LH_BASE_URL="+server.URL, "LH_KEY_ID="+linkharbortest.KeyID, "LH_KEY_SECRET="+linkharbortest.KeySecret)
	cmd.Env = append(cmd.Env, env...)

	printed, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", printed)
	assert.Positive(t, fake.Stats().Calls)
	return string(printed)
}

func TestTheREADMEsProgramRuns(t *testing.T) {
	program := filepath.Join(t.TempDir(), "main.go")
	require.NoError(t, os.WriteFile(program, []byte(snippetsOf(t, "../README.md", "go")[0]), 0o600))

	printed := runOnAFake(t, "..", nil, "go", "run", program)
	assert.Contains(t, printed, "599 requests left this minute")
}

func TestTheManualsShellSnippetsRun(t *testing.T) {
	bin := t.TempDir()
	built, err := exec.CommandContext(t.Context(), "go", "-C", "..", "build", "-o", bin,
		"./cmd/linkharbor", "./examples/sync").CombinedOutput()
	require.NoError(t, err, "%s", built)

	for _, page := range manualPages(t) {
		script := ""
		for _, snippet := range snippetsOf(t, page, "sh") {
			snippet = strings.ReplaceAll(snippet, "go run ./examples/sync", "linkharbor-sync")
			callsTheService := strings.HasPrefix(snippet, "linkharbor") || strings.Contains(snippet, "\nlinkharbor")
			if callsTheService {
				script += strings.ReplaceAll(snippet, "linkharbor-sync", filepath.Join(bin, "sync"))
			}
		}
		if script == "" {
			continue
		}

		t.Run(filepath.Base(page), func(t *testing.T) {
			dir := t.TempDir()
			env := []string{"PATH=" + bin + ":" + os.Getenv("PATH"), "HOME=" + dir, "XDG_CACHE_HOME=" + dir}

			// If a command fails, no server may be left running.
			const prelude = "trap 'kill $(jobs -p) 2>/dev/null || true' EXIT\n"
			runOnAFake(t, dir, env, "bash", "-ec", prelude+script)
		})
	}
}

func TestVersionPrintsWhatTheBuildRecorded(t *testing.T) {
	if testing.Short() {
		t.Skip("it builds the command")
	}

	program := filepath.Join(t.TempDir(), "linkharbor")
	built, err := exec.CommandContext(t.Context(), "go", "-C", "..", "build", "-o", program, "./cmd/linkharbor").CombinedOutput()
	require.NoError(t, err, "%s", built)
	build, err := buildinfo.ReadFile(program)
	require.NoError(t, err)

	for _, arg := range []string{"version", "--version"} {
		printed, err := exec.CommandContext(t.Context(), program, arg).Output()

		require.NoError(t, err)
		assert.Equal(t, []string{"linkharbor", build.Main.Version, build.GoVersion, runtime.GOOS + "/" + runtime.GOARCH},
			strings.Fields(string(printed)))
	}
}
