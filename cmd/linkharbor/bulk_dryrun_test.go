package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	fake "github.com/linkharbor/linkharbor/linkharbortest"
)

// actionsIn returns the actions that a dry run has printed, as in "skip send".
func actionsIn(t *testing.T, printed string) string {
	var actions []string
	for text := range strings.Lines(printed) {
		var line dryRunLine
		require.NoError(t, json.Unmarshal([]byte(text), &line))
		actions = append(actions, string(line.Action))
	}
	return strings.Join(actions, " ")
}

func TestADryRunNeedsNoKeyAndLeavesNoTrace(t *testing.T) {
	file := newBatchFile(t,
		`{"body": {"n": 7311122233344455567, "t": ["a&b", "},\\\":"]}, "id": 7, "method": " post ", "path": "/v1/example"}`,
		`{"id": "b,:{", "method": "DELETE", "path": "/v1/example/9", "body": null}`,
	)
	t.Setenv("LH_KEY_ID", "")
	t.Setenv("LH_KEY_SECRET", "")

	got := file.run("-dry-run")

	require.Equal(t, exitOK, got.code, got.err)
	assert.Equal(t, `{"id":7,"action":"send","method":"POST","path":"/v1/example","body":{"n":7311122233344455567,"t":["a&b","},\\\":"]}}
{"id":"b,:{","action":"send","method":"DELETE","path":"/v1/example/9"}
`, got.out)
	assert.Contains(t, got.err, "dry run of 2 rows: 2 to send")

	assert.Empty(t, file.server.Requests())
	assert.NoFileExists(t, file.path+".journal")
	cached, err := os.ReadDir(os.Getenv("XDG_CACHE_HOME"))
	require.NoError(t, err)
	assert.Empty(t, cached)
}

func TestADryRunForetellsTheRealOne(t *testing.T) {
	file := newBatchFile(t, slices.Concat(posts("done=done edited=old 01=renamed"), []string{badPost("failed")},
		posts("held=held landed=landed resent=resent"))...)
	file.server.Inject(fake.Fault{Method: "POST", After: 4, Times: 3, Status: 500})
	require.Equal(t, "done done done failed unknown unknown unknown", outcomesIn(t, file.run().out))

	file.write(posts("done=done edited=new 1=renamed failed=mended held=held landed=landed resent=resent new=new")...)
	flags := []string{"-allow-edits", "-landed", "landed", "-resend", "resent"}

	// A real run would cut off the torn record.
	journal := contentOf(t, file.path+".journal") + "b 12"
	require.NoError(t, os.WriteFile(file.path+".journal", []byte(journal), 0o600))
	requests := len(file.server.Requests())

	dry := file.run(append(flags, "-dry-run")...)

	require.Equal(t, exitOK, dry.code, dry.err)
	assert.Equal(t, "skip skip send send hold settle send send", actionsIn(t, dry.out))
	assert.Contains(t, dry.out, `"new"},"note":"the row was edited`)
	assert.Contains(t, dry.out, `"renamed"},"note":"it may be done under another id`)
	assert.Contains(t, dry.err, "4 to send, 2 to skip, 1 to hold, 1 to settle")
	assert.Equal(t, journal, contentOf(t, file.path+".journal"))
	assert.Len(t, file.server.Requests(), requests)

	assert.Equal(t, "done done done done unknown done done done", outcomesIn(t, file.run(flags...).out))

	var sent []string
	for _, request := range file.server.Requests()[requests:] {
		sent = append(sent, string(request.Body))
	}
	assert.Equal(t, []string{`{"title":"renamed"}`, `{"title":"mended"}`, `{"title":"resent"}`, `{"title":"new"}`}, sent)
}

func TestADryRunRefusesWhatARealOneDoes(t *testing.T) {
	file := newBatchFile(t, posts("1=a 2=b")...)
	require.Equal(t, exitOK, file.run().code)
	folder := filepath.Dir(file.path)

	for name, c := range map[string]struct{ rows, flags []string }{
		"a bad line":         {rows: []string{"{"}},
		"an edited row":      {rows: posts("1=a 2=c")},
		"a renamed row":      {rows: posts("1=a 3=b")},
		"another batch":      {rows: posts("8=x 9=y")},
		"a mistyped answer":  {rows: posts("1=a"), flags: []string{"-landed", "7"}},
		"no journal":         {rows: posts("1=a"), flags: []string{"-journal", file.path}},
		"a folder":           {rows: posts("1=a"), flags: []string{"-journal", folder}},
		"no place to put it": {rows: posts("1=a"), flags: []string{"-journal", filepath.Join(folder, "missing", "journal")}},
	} {
		file.write(c.rows...)

		dry := file.run(append(c.flags, "-dry-run")...)

		assert.Equal(t, exitUsage, dry.code, name)
		assert.Equal(t, file.run(c.flags...), dry, name)
	}
}
