//go:build unix

package main

// These tests run the conversions of the manual, as it prints them, and then a dry run.

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// conversionOf returns the manual's commands that turn the named file into rows.jsonl.
func conversionOf(t *testing.T, name string) string {
	manual := contentOf(t, filepath.Join("..", "..", "docs", "command.md"))

	for block := range strings.SplitSeq(manual, "```") {
		script, isShell := strings.CutPrefix(block, "sh\n")
		if isShell && strings.Contains(script, name+" > rows.jsonl") {
			return script
		}
	}

	t.Fatalf("the manual does not convert %s", name)
	return ""
}

func TestTheManualsConversionsLoseNothingInSilence(t *testing.T) {
	if _, err := exec.LookPath("mlr"); err != nil {
		t.Skip("Miller is not installed")
	}

	const (
		csv     = "rows.csv"
		records = "records.json"
		noFile  = "no such file"
	)
	manyRows := "id,title\n" + strings.Repeat("1,a\n", 3000)

	for name, c := range map[string]struct {
		file, content string
		code          int
		shows         string
	}{
		"as Excel saves it": {
			file: csv, content: "\ufeffid,zip,n,a.b,text\r\n001,01234,7311122233344455567,{},\"a, \"\"b\"\"\"\r\n",
			shows: `{"id":"001","action":"send","method":"POST","path":"/v1/example",` +
				`"body":{"zip":"01234","n":"7311122233344455567","a.b":"{}","text":"a, \"b\""}}`,
		},
		"long numbers": {
			file: records, content: `[{"id": 7311122233344455567, "of": {"id": 7311122233344455568}}]`,
			shows: `{"id":7311122233344455567,"action":"send","method":"POST","path":"/v1/example",` +
				`"body":{"of":{"id":7311122233344455568}}}`,
		},

		"a repeated column":   {file: csv, content: "id,title,title\n1,a,b\n", shows: `{"title":"a","title_2":"b"}`},
		"quotes that pair up": {file: csv, content: "id,title\n1,\"a\n2,b\"\n3,c\n", shows: "dry run of 2 rows"},
		"CR alone":            {file: csv, content: "id,title\r1,a\r", shows: "holds no request"},

		"an unclosed quote":      {file: csv, content: "id,title\n1,\"a\n2,b\n", code: exitUsage, shows: noFile},
		"one after many rows":    {file: csv, content: manyRows + "2,\"a\n3,b\n", code: exitUsage, shows: noFile},
		"a cell too many":        {file: csv, content: "id,title\n1,a,b\n", code: exitUsage, shows: noFile},
		"a cell too few":         {file: csv, content: "id,title\n1\n", code: exitUsage, shows: noFile},
		"semicolons":             {file: csv, content: "id;title\n1;a\n", code: exitUsage, shows: `needs an "id"`},
		"Windows-1252":           {file: csv, content: "id,title\n1,caf\xe9\n", code: exitUsage, shows: "not UTF-8"},
		"JSON that is cut short": {file: records, content: `[{"id": 1}, {"id": 2`, code: exitUsage, shows: noFile},
	} {
		t.Run(name, func(t *testing.T) {
			file := newBatchFile(t)
			folder := filepath.Dir(file.path)
			require.NoError(t, os.WriteFile(filepath.Join(folder, c.file), []byte(c.content), 0o600))

			shell := exec.CommandContext(t.Context(), "sh", "-c", conversionOf(t, c.file))
			shell.Dir = folder
			require.NoError(t, shell.Run())

			got := file.run("-dry-run")

			assert.Equal(t, c.code, got.code, got.err)
			assert.Contains(t, got.out+got.err, c.shows)
		})
	}
}
