//go:build unix

package main

// These tests paste the batch recipes of docs/command.md into a shell.

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	fake "github.com/linkharbor/linkharbor/linkharbortest"
)

// reader follows the manual in an empty folder, with a key that is not the fake's own.
type reader struct {
	batchFile
	dir string
}

func newReader(t *testing.T) reader {
	if testing.Short() {
		t.Skip("it starts processes")
	}

	self, err := os.Executable()
	require.NoError(t, err)
	bin := t.TempDir()
	require.NoError(t, os.Symlink(self, filepath.Join(bin, "linkharbor")))
	t.Setenv("PATH", bin+string(os.PathListSeparator)+os.Getenv("PATH"))

	r := reader{batchFile: newBatchFile(t), dir: t.TempDir()}
	r.useKey("real-id")
	return r
}

// paste runs the one block of the manual that holds text, and returns the exit code of its last command.
func (r reader) paste(text string) int {
	manual := strings.ReplaceAll(contentOf(r.t, filepath.Join("..", "..", "docs", "command.md")), "\r\n", "\n")

	var scripts []string
	for _, block := range regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllStringSubmatch(manual, -1) {
		if strings.Contains(block[1], text) {
			scripts = append(scripts, block[1])
		}
	}
	require.Len(r.t, scripts, 1, text)

	shell := exec.CommandContext(r.t.Context(), "sh", "-c", scripts[0])
	shell.Dir = r.dir
	shell.Env = append(os.Environ(), asCommand+"=1")

	printed, err := shell.CombinedOutput()
	r.t.Logf("%s", printed)
	if !errors.As(err, new(*exec.ExitError)) {
		require.NoError(r.t, err)
	}
	return shell.ProcessState.ExitCode()
}

func (r reader) read(name string) string {
	return contentOf(r.t, filepath.Join(r.dir, name))
}

func (r reader) save(name, content string) {
	require.NoError(r.t, os.WriteFile(filepath.Join(r.dir, name), []byte(content), 0o600))
}

func TestTheManualsBatchesResume(t *testing.T) {
	for _, recipe := range []string{"cat > rows.jsonl", "cat > rows.csv"} {
		t.Run(recipe, func(t *testing.T) {
			r := newReader(t)
			r.server.Inject(fake.Fault{Method: "POST", Status: 422})

			assert.Equal(t, exitFailed, r.paste(recipe))
			assert.Equal(t, exitOK, r.paste(recipe))

			assert.Equal(t, "done done", outcomesIn(t, r.read("results.jsonl")))
			assert.Len(t, r.things.Items(), 2)
		})
	}
}

func TestTheManualsMatchFindsRowsWhoseRepliesWereLost(t *testing.T) {
	r := newReader(t)
	r.server.Inject(fake.Fault{Method: "POST", Times: 2, AfterHandling: true})
	require.Equal(t, exitUnknown, r.paste("cat > rows.csv"))

	assert.Equal(t, exitOK, r.paste("-match slug"))
	assert.ElementsMatch(t, []string{"news", "sale"}, r.slugs())
}

func TestTheManualsAnswersSendNothingWithoutALook(t *testing.T) {
	if _, err := exec.LookPath("jq"); err != nil {
		t.Skip("jq is not installed")
	}

	r := newReader(t)
	r.server.Inject(fake.Fault{Method: "POST", AfterHandling: true}, fake.Fault{Method: "POST", Status: 500})
	require.Equal(t, exitUnknown, r.paste("cat > rows.csv"))
	before := r.server.Stats()

	r.paste("> answers.txt")
	r.paste("< answers.txt")

	assert.Equal(t, before, r.server.Stats())
	assert.Equal(t, "unknown unknown", outcomesIn(t, r.read("results.jsonl")))

	// The reader looks, and saves the answers in an editor that ends lines with CRLF.
	landedID := map[string]string{"news": "001", "sale": "002"}[r.slugs()[0]]
	answers := strings.NewReplacer("look "+landedID, "landed "+landedID, "look", "resend", "\n", "\r\n").Replace(r.read("answers.txt"))
	r.save("answers.txt", answers)

	assert.Equal(t, exitOK, r.paste("< answers.txt"))
	assert.ElementsMatch(t, []string{"news", "sale"}, r.slugs())
}

func TestTheManualsRehearsalMeetsItsOutageAndSparesTheService(t *testing.T) {
	r := newReader(t)

	rows := "id,slug\n"
	for i := range 130 {
		rows += fmt.Sprintf("%d,page-%[1]d\n", i)
	}
	r.save("rows.csv", rows)

	assert.Equal(t, exitUnknown, r.paste("rehearsal.journal"))

	outcomes := outcomesIn(t, r.read("rehearsal.jsonl"))
	assert.Equal(t, 130, strings.Count(outcomes, "done")+strings.Count(outcomes, "unknown"))
	assert.Empty(t, r.server.Requests())
	assert.NoFileExists(t, filepath.Join(r.dir, "rows.csv.journal"))
}
