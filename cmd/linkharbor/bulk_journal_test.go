package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	fake "github.com/linkharbor/linkharbor/linkharbortest"
)

func contentOf(t *testing.T, path string) string {
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(data)
}

// useKey lets another key into the fake, and has the command use it.
func (f batchFile) useKey(id string) {
	f.server.AddKey(id, "secret-of-"+id)
	f.t.Setenv("LH_KEY_ID", id)
	f.t.Setenv("LH_KEY_SECRET", "secret-of-"+id)
}

// expectRefusal checks that a dry run and a real one both refuse, and that neither sends anything.
func (f batchFile) expectRefusal(text string, flags ...string) {
	f.t.Helper()
	before := f.server.Stats()

	got := f.run(flags...)

	assert.Equal(f.t, runResult{exitUsage, "", got.err}, got)
	assert.Contains(f.t, got.err, text)
	assert.Equal(f.t, got, f.run(append(flags, "-dry-run")...))
	assert.Equal(f.t, before, f.server.Stats())
}

func TestBulkRefusesAnotherKey(t *testing.T) {
	file := newBatchFile(t, post("a"), post("b"))
	file.useKey("first-id")
	require.Equal(t, exitOK, file.run().code)

	t.Setenv("LH_KEY_ID", " first-id\n")
	assert.Equal(t, exitOK, file.run().code)
	assert.Equal(t, exitOK, file.run("-dry-run").code)

	file.useKey("second-id")
	file.write(post("a"), post("b"), post("c"))
	file.expectRefusal("for another workspace, give -journal another file; if the key was only rotated, add -allow-edits")

	assert.Equal(t, exitOK, file.run("-allow-edits").code)
	assert.Equal(t, exitOK, file.run().code, "the flag is needed only once")
	assert.Len(t, file.things.Items(), 3)
	assert.NotRegexp(t, "first-id|second-id", contentOf(t, file.path+".journal"))

	t.Setenv("LH_KEY_ID", "")
	assert.Equal(t, "skip skip skip", actionsIn(t, file.run("-dry-run").out), "a dry run needs no key")
}

func TestBulkKeepsARehearsalAndTheRealRunApart(t *testing.T) {
	t.Run("the rehearsal comes first, and leaves only an unknown row", func(t *testing.T) {
		file := newBatchFile(t, post("a"))
		file.server.Inject(fake.Fault{Method: "POST", Status: 500})
		require.Equal(t, exitUnknown, file.run().code)

		file.useKey("real-id")
		file.expectRefusal("if that was a rehearsal")
		file.expectRefusal("if that was a rehearsal", "-allow-edits")
		assert.NotContains(t, file.run().err, "-allow-edits")
	})
	t.Run("the real run comes first", func(t *testing.T) {
		file := newBatchFile(t, post("a"))
		file.useKey("real-id")
		require.Equal(t, exitOK, file.run().code)

		file.useKey(fake.KeyID)
		file.expectRefusal("to rehearse, give -journal another file")
		file.expectRefusal("to rehearse, give -journal another file", "-allow-edits")
	})
}

// storedBatch returns the batch in a folder of testdata, with its journal, beside an empty fake.
func storedBatch(t *testing.T, folder string) (file batchFile, rows string) {
	rows = contentOf(t, filepath.Join("testdata", folder, "rows.jsonl"))
	journal := contentOf(t, filepath.Join("testdata", folder, "rows.jsonl.journal"))

	file = newBatchFile(t, rows)
	require.NoError(t, os.WriteFile(file.path+".journal", []byte(journal), 0o600))
	return file, rows
}

func TestBulkResumesTheJournalsOfEveryRelease(t *testing.T) {
	for folder, c := range map[string]struct {
		outcomes string
		sent     int
	}{
		"520a50f": {outcomes: "done done failed done unknown done"},
		"bdc1983": {outcomes: "done done done failed done unknown unknown done", sent: 1},
		"format3": {outcomes: "done done done failed done unknown unknown done", sent: 1},
	} {
		t.Run(folder, func(t *testing.T) {
			file, _ := storedBatch(t, folder)
			stored := parseResults(t, contentOf(t, filepath.Join("testdata", folder, "results.jsonl")))

			for range 2 {
				got := file.run()

				require.Equal(t, c.outcomes, outcomesIn(t, got.out), got.err)
				for i, want := range stored {
					if want.Outcome == outcomeDone {
						assert.Equal(t, want, parseResults(t, got.out)[i])
					}
				}
				assert.Len(t, file.things.Items(), c.sent)
			}

			file.run("-resend", "lost")
			assert.Len(t, file.things.Items(), c.sent+1)
		})

		t.Run(folder+" keeps its guards", func(t *testing.T) {
			file, rows := storedBatch(t, folder)

			for _, id := range []string{"001", "lost", "landed"} {
				file.write(strings.Replace(rows, `"id": "`+id+`"`, `"id": "renamed"`, 1))
				file.expectRefusal(`back under new ids: "renamed"`)
			}

			file.write(strings.Replace(rows, `"title"`, `"name"`, 1))
			file.expectRefusal(`edited since they were done: "001"`)

			file.write(rows)
			file.useKey("real-id")
			file.expectRefusal("if that was a rehearsal")
		})
	}
}

func TestBulkSeesAResendInAStoredJournal(t *testing.T) {
	for _, folder := range []string{"bdc1983", "format3"} {
		file, _ := storedBatch(t, folder)
		file.expectRefusal(`"resent@2"`, "-resend", "resent")
	}
}

func TestBulkAsksOnlyOnceAboutAGoneRowThatHasNoDigest(t *testing.T) {
	file, rows := storedBatch(t, "bdc1983")
	rows = strings.Replace(rows, `"lost"`, `"new"`, 2)
	file.write(rows)
	require.Equal(t, exitUnknown, file.run("-allow-edits").code)

	file.write(rows, post("later"))

	assert.Contains(t, file.run().out, `{"id":"later","outcome":"done"`)
}
