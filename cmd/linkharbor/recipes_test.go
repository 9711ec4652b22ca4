//go:build unix

package main

// These tests run the manual's recipes for CSV and for a rehearsal, as it prints them.

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	fake "github.com/linkharbor/linkharbor/linkharbortest"
)

// recipeUnder returns the first shell script below a heading of docs/command.md.
func recipeUnder(t *testing.T, heading string) string {
	manual, err := os.ReadFile(filepath.Join("..", "..", "docs", "command.md"))
	require.NoError(t, err)

	_, section, hasHeading := strings.Cut(string(manual), "# "+heading+"\n")
	require.True(t, hasHeading, heading)
	_, script, hasScript := strings.Cut(section, "```sh\n")
	require.True(t, hasScript, heading)

	script, _, _ = strings.Cut(script, "```")
	return script
}

// paste runs script in the file's folder. As in a terminal, the shell goes on after a command fails.
func (f batchFile) paste(script string) runResult {
	var out, stderr strings.Builder
	shell := exec.CommandContext(f.t.Context(), "sh", "-c", script)
	shell.Dir = filepath.Dir(f.path)
	shell.Stdout = &out
	shell.Stderr = &stderr

	require.NoError(f.t, shell.Start())
	_ = shell.Wait() // The exit code tells.
	return runResult{shell.ProcessState.ExitCode(), out.String(), stderr.String()}
}

func (f batchFile) sibling(name string) string {
	return filepath.Join(filepath.Dir(f.path), name)
}

func TestTheManualsCSVRecipeDoublesNothingAfterALostReply(t *testing.T) {
	putCommandOnPath(t)
	file := newBatchFile(t)
	recipe := recipeUnder(t, "Send a CSV file")
	file.server.Inject(fake.Fault{Method: "POST", AfterHandling: true})

	for range 2 {
		got := file.paste(recipe)

		assert.Equal(t, exitUnknown, got.code, got.err)
		assert.ElementsMatch(t, []string{
			`POST /v1/example {"slug":"news","title":"News"}`,
			`POST /v1/example {"slug":"sale","title":"Hats, caps and more"}`,
		}, callsTo(file))
	}
}

// newRehearsal returns a folder with a rows.csv. The environment has the key of the file's server,
// which stands for the real service.
func newRehearsal(t *testing.T, rows int) batchFile {
	putCommandOnPath(t)
	file := newBatchFile(t)
	file.path = file.sibling("rows.csv")

	lines := []string{"id,title"}
	for i := range rows {
		lines = append(lines, fmt.Sprint(i, ",Row ", i))
	}
	file.write(lines...)
	return file
}

func TestTheManualsRehearsalMeetsItsOutageAndLeavesTheServiceAlone(t *testing.T) {
	file := newRehearsal(t, 110)

	got := file.paste(recipeUnder(t, "Rehearse on the fake"))

	assert.Equal(t, exitUnknown, got.code, got.err)
	assert.Contains(t, contentOf(t, file.sibling("rehearsal.jsonl")), "502")
	assert.Empty(t, file.server.Requests())
	assert.NoFileExists(t, file.path+".journal")
}

func TestTheManualsRehearsalCanBeRepeated(t *testing.T) {
	file := newRehearsal(t, 2)

	for range 2 {
		got := file.paste(recipeUnder(t, "Rehearse on the fake"))

		assert.Equal(t, exitOK, got.code, got.err)
		assert.NotContains(t, got.err, "skipped")
	}
}

func TestAMistypedRehearsalSendsNothing(t *testing.T) {
	file := newRehearsal(t, 2)
	recipe := recipeUnder(t, "Rehearse on the fake")

	assert.NotContains(t, recipe, "\\\n", "a space after the backslash would make the next line a real run")

	for _, slip := range []struct{ meant, typed string }{
		{"-outage 2s", "-outage 20"},
		{"-collection", "-colection"},
		{" -- ", " "},
		{"-after 100", "-after"},
	} {
		got := file.paste(strings.Replace(recipe, slip.meant, slip.typed, 1))

		assert.Equal(t, exitUsage, got.code, "%+v: %s", slip, got.err)
		assert.Empty(t, file.server.Requests(), slip)
	}
}
