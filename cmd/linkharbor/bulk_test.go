package main

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	fake "github.com/linkharbor/linkharbor/linkharbortest"
)

// batchFile is a file of requests, beside a fake that has a collection at /v1/example.
type batchFile struct {
	t      *testing.T
	path   string
	server *fake.Server
	things *fake.Collection
}

func newBatchFile(t *testing.T, lines ...string) batchFile {
	server := account(t, nil)
	file := batchFile{
		t:      t,
		path:   filepath.Join(t.TempDir(), "rows.jsonl"),
		server: server,
		things: server.AddCollection("/v1/example"),
	}
	file.write(lines...)
	return file
}

func (f batchFile) write(lines ...string) {
	require.NoError(f.t, os.WriteFile(f.path, []byte(strings.Join(lines, "\n")), 0o600))
}

// run sends the file with one worker, so that faults meet the rows in a known order.
func (f batchFile) run(flags ...string) runResult {
	return command(f.t, "", append([]string{"bulk", "-workers", "1", f.path}, flags...)...)
}

func post(id string) string {
	return fmt.Sprintf(`{"id":%q,"method":"POST","path":"/v1/example","body":{"title":%q}}`, id, id)
}

// badPost is a row that the collection refuses.
func badPost(id string) string {
	return fmt.Sprintf(`{"id":%q,"method":"POST","path":"/v1/example","body":[]}`, id)
}

func parseResults(t *testing.T, printed string) []resultLine {
	var lines []resultLine
	for text := range strings.Lines(printed) {
		var line resultLine
		require.NoError(t, json.Unmarshal([]byte(text), &line))
		lines = append(lines, line)
	}
	return lines
}

// outcomesIn returns the outcomes that were printed, as in "done failed".
func outcomesIn(t *testing.T, printed string) string {
	var outcomes []string
	for _, line := range parseResults(t, printed) {
		outcomes = append(outcomes, string(line.Outcome))

		isTrouble := line.Outcome != outcomeDone
		assert.Equal(t, isTrouble, line.Error != "", "%+v", line)
	}
	return strings.Join(outcomes, " ")
}

func TestBulkPrintsResultsInTheFilesOrderAndResumes(t *testing.T) {
	var lines []string
	for i := range 60 {
		lines = append(lines, post(fmt.Sprint("row-", i)))
	}
	file := newBatchFile(t, lines...)

	first := command(t, "", "bulk", file.path)

	require.Equal(t, exitOK, first.code, first.err)
	assert.Contains(t, first.err, "60/60 done")
	assert.NotContains(t, first.err, "skipped")
	results := parseResults(t, first.out)
	require.Len(t, results, 60)
	for i, line := range results {
		assert.Equal(t, fmt.Sprintf(`"row-%d"`, i), string(line.ID))
		assert.Contains(t, string(line.Body), `"title":`+string(line.ID))
	}

	second := command(t, "", "bulk", file.path)

	assert.Equal(t, runResult{exitOK, first.out, second.err}, second)
	assert.Contains(t, second.err, "skipped 60 of 60")
	assert.Contains(t, second.err, "delete "+file.path+".journal")
	assert.Len(t, file.things.Items(), 60)
}

func TestBulkTakesRowsAsPeopleWriteThem(t *testing.T) {
	file := newBatchFile(t,
		"\ufeff"+`{"id": 9007199254740993, "method": " post ", "path": " v1/echo?q=a b&n=1 ", "body": {"url": "?a&b", "n": 9007199254740993}}`+"\r",
		" \r",
		"\ufeff"+`  {"ID": " b ", "Method": "Delete", "path ": "/v1/echo", "body": null}  `,
		`{"id": "c", "method": "GET", "path": "/v1/echo"}`,
		"",
	)

	got := file.run()

	require.Equal(t, exitOK, got.code, got.err)
	assert.Equal(t, `{"id":9007199254740993,"outcome":"done","status":200,"body":{"url":"?a&b","n":9007199254740993}}
{"id":" b ","outcome":"done","status":200,"body":null}
{"id":"c","outcome":"done","status":200,"body":null}
`, got.out)
	assert.Equal(t, got.out, file.run().out, "a resume prints the same")

	var sent []string
	for _, request := range file.server.Requests()[1:] {
		sent = append(sent, fmt.Sprint(request.Method, " ", request.URI, " ", len(request.Body) > 0))
	}
	assert.Equal(t, []string{"POST /v1/echo?q=a%20b&n=1 true", "DELETE /v1/echo false", "GET /v1/echo false"}, sent)
}

func TestBulkChecksTheWholeFileFirst(t *testing.T) {
	file := newBatchFile(t)
	third := post("7") + "\n\n"

	for content, want := range map[string]string{
		third + `{"id":"b"`:           "line 3: it is not one JSON object",
		third + post("b") + post("c"): "line 3: it is not one JSON object",
		third + `null`:                "line 3: it is not a JSON object",
		third + post(" 7"):            `line 3: the id "7" is already on line 1`,
		third + post(" "):             `line 3: it needs an "id"`,

		third + `{"id":7,"method":"GET","path":"/a"}`:                  `line 3: the id "7" is already on line 1`,
		third + `{"id":null,"method":"GET","path":"/a"}`:               `line 3: it needs an "id"`,
		third + `{"id":[1],"method":"GET","path":"/a"}`:                `line 3: it needs an "id"`,
		third + `{"method":"GET","path":"/a"}`:                         `line 3: it needs an "id"`,
		third + `{"id":"b","path":"/a"}`:                               `line 3: it needs a "method"`,
		third + `{"id":"b","method":"PSOT","path":"/a"}`:               `line 3: it needs a "method"`,
		third + `{"id":"b","method":"GET","path":7}`:                   `line 3: it needs a "path"`,
		third + `{"id":"b","method":"GET","path":"/a","bdoy":{}}`:      `line 3: unknown key "bdoy"`,
		third + `{"id":"b","method":"GET","path":"/a","Path":"/b"}`:    `line 3: the key "path" is there twice`,
		third + `{"id":"b","method":"GET","path":"/a","\u0069d":"c"}`:  `line 3: the key "id" is there twice`,
		third + `{"id":"b","method":"GET","path":"/a/{id}"}`:           "line 3: GET /a/{id}: the path holds the unfilled placeholder",
		third + `{"id":"b","method":"GET","path":"C:/Git/v1/example"}`: `as in "v1/example"`,

		third + "{\"id\":\"caf\xe9\"}":      "line 3 is not UTF-8",
		third + strings.Repeat("{}\n", 500): "line 12: it needs an \"id\", which is a string or a number\nlinkharbor: there are more",
		inUTF16("\ufeff" + post("a")):       "UTF-16",
		"\ufeffid,title\r\n1,Home\r\n":      "CSV",
		`"id";"title"`:                      "CSV",
		"\n[" + post("a") + "]":             "JSON array",
		"{\r\n  \"id\": 1\r\n}":             "several lines",
		"PK\x03\x04\xff":                    "spreadsheet",
	} {
		file.write(content)
		got := file.run()

		assert.Equal(t, runResult{exitUsage, "", got.err}, got, content)
		assert.Contains(t, got.err, want)
	}

	require.NoError(t, os.Truncate(file.path, maxFileMiB<<20+1))
	assert.Equal(t, runResult{exitUsage, "", "linkharbor: the input is over 64 MiB\n"}, file.run())

	assert.Empty(t, file.server.Requests())
	assert.NoFileExists(t, file.path+".journal")
}

func TestBulkWithNoRows(t *testing.T) {
	file := newBatchFile(t, "", "")
	assert.Equal(t, runResult{exitOK, "", "linkharbor: the input holds no request\n"}, file.run())
}

func TestBulkSendsFailedRowsAgainAndUnknownOnesNot(t *testing.T) {
	file := newBatchFile(t, post("a"), badPost("b"), post("c"), post("d"), post("e"))
	file.server.Inject(
		fake.Fault{Method: "POST", After: 2, AfterHandling: true}, // c lands
		fake.Fault{Method: "POST", After: 3},                      // e does not
	)

	for range 2 {
		got := file.run()

		assert.Equal(t, exitUnknown, got.code, "unknown comes before failed")
		assert.Equal(t, "done failed unknown done unknown", outcomesIn(t, got.out))
		assert.Contains(t, parseResults(t, got.out)[1].Error, "400 invalid_json")
		assert.Contains(t, got.err, `may not have landed: "c", "e"`)
		assert.Len(t, file.things.Items(), 3)
	}

	got := file.run("-landed", " c ", "-resend", "e")
	assert.Equal(t, exitFailed, got.code)
	assert.Equal(t, "done failed done done done", outcomesIn(t, got.out))

	file.write(post("e"), post("d"), post("c"), post("b"), post("a"))
	got = file.run()
	assert.Equal(t, exitOK, got.code, got.err)
	assert.Contains(t, got.out, `{"id":"c","outcome":"done","note":"settled with -landed`)
	assert.Len(t, file.things.Items(), 5)
}

func TestBulkSettlesOnlyUnknownRows(t *testing.T) {
	file := newBatchFile(t, post("done"), badPost("failed"), post("unknown"))
	file.server.Inject(fake.Fault{Method: "POST", After: 2})
	require.Equal(t, exitUnknown, file.run().code)
	before := file.server.Stats()

	for flags, want := range map[string]string{
		"-landed unknown -landed other":   "no row has that id",
		"-resend unknown -resend failed":  "not unknown, but still to be sent",
		"-landed failed":                  "not unknown, but still to be sent",
		"-landed unknown -resend unknown": "both -landed and -resend",
	} {
		got := file.run(strings.Fields(flags)...)

		assert.Equal(t, runResult{exitUsage, "", got.err}, got, flags)
		assert.Contains(t, got.err, want)
	}

	assert.Equal(t, before, file.server.Stats())
	assert.Equal(t, "done failed unknown", outcomesIn(t, file.run().out))
}

func TestBulkNoticesThatADoneRowWasEdited(t *testing.T) {
	file := newBatchFile(t, post("a"), post("b"))
	require.Equal(t, exitOK, file.run().code)

	laidOutAnew := strings.NewReplacer(":", " : ", "title", `\u0074itle`).Replace(post("a"))
	edited := strings.Replace(post("b"), "title", "name", 1)
	file.write(laidOutAnew, edited, post("c"))

	got := file.run()
	assert.Equal(t, runResult{exitUsage, "", got.err}, got)
	assert.Contains(t, got.err, `edited since they were done: "b"`+"\n")
	assert.Len(t, file.things.Items(), 2)

	got = file.run("-allow-edits")
	assert.Equal(t, exitOK, got.code)
	assert.Contains(t, parseResults(t, got.out)[1].Note, "edited")
	assert.Len(t, file.things.Items(), 3)
}

func TestBulkTakesAWriteWithAnOddReplyAsDone(t *testing.T) {
	nearLimit := `"` + strings.Repeat("<", 1<<20-100) + `"`

	for name, c := range map[string]struct{ reply, body, note string }{
		"text":             {reply: "created\n", body: `"created\n"`},
		"indented JSON":    {reply: "{\n \"a\": 1\n}\n", body: `{"a":1}`},
		"binary":           {reply: "\x89PNG\xff", body: "null", note: "not UTF-8"},
		"over 1 MiB":       {reply: `"` + strings.Repeat("x", 1<<20) + `"`, body: "null", note: "too large"},
		"long if escaped":  {reply: `"` + strings.Repeat(`\"`, 300_000) + `"`, body: "null", note: "too large"},
		"just under 1 MiB": {reply: nearLimit, body: nearLimit},
	} {
		t.Run(name, func(t *testing.T) {
			file := newBatchFile(t, `{"id":"a","method":"POST","path":"/v1/odd"}`)
			file.server.Handle("/v1/odd", func(w http.ResponseWriter, _ *http.Request) {
				_, _ = io.WriteString(w, c.reply)
			})

			for range 2 {
				got := file.run()

				require.Equal(t, exitOK, got.code, got.err)
				line := parseResults(t, got.out)[0]
				assert.Equal(t, c.body, string(line.Body))
				assert.Contains(t, line.Note, c.note)
			}
			assert.Equal(t, 1, file.server.Stats().Calls)
		})
	}
}

func TestBulkExitCodes(t *testing.T) {
	tomorrow := http.Header{"Retry-After": {"86400"}}

	for name, c := range map[string]struct {
		fault    fake.Fault
		flags    []string
		outcomes string
		code     int
	}{
		"a row fails":        {fault: fake.Fault{Status: 404}, outcomes: "failed done failed done", code: exitFailed},
		"a proxy's web page": {fault: fake.GatewayPage(200), outcomes: "failed done unknown done", code: exitUnknown},
		"a long wait": {
			fault:    fake.Fault{Status: 429, Header: tomorrow},
			outcomes: "failed done not_started not_started", code: exitLater,
		},
		"a revoked key": {
			fault:    fake.Fault{Status: 401, Times: -1},
			outcomes: "failed done failed failed", code: exitKey,
		},
		"-stop-after": {
			flags:    []string{"-stop-after", "1"},
			outcomes: "failed not_started not_started not_started", code: exitFailed,
		},
	} {
		t.Run(name, func(t *testing.T) {
			file := newBatchFile(t, badPost("a"), post("b"), post("c"), post("d"))
			c.fault.After = 2
			file.server.Inject(c.fault)

			got := file.run(c.flags...)

			assert.Equal(t, c.code, got.code, got.err)
			assert.Equal(t, c.outcomes, outcomesIn(t, got.out))
		})
	}
}

func TestBulkWithAFullStdout(t *testing.T) {
	file := newBatchFile(t, post("a"))

	var stderr strings.Builder
	code := run(t.Context(), []string{"bulk", file.path}, streams{out: fullDisk{}, err: &stderr})

	assert.Equal(t, exitUnknown, code)
	assert.Contains(t, stderr.String(), "have landed")
	assert.Equal(t, "done", outcomesIn(t, file.run().out))
	assert.Len(t, file.things.Items(), 1)
}

func TestBulkReadsStdinGivenAJournal(t *testing.T) {
	file := newBatchFile(t)
	t.Setenv("HOME", "")
	t.Setenv("XDG_CACHE_HOME", "")

	for _, name := range []string{"-", "/dev/stdin"} {
		got := command(t, post("a"), "bulk", name)
		assert.Equal(t, exitUsage, got.code)
		assert.Contains(t, got.err, "-journal")
	}

	for range 2 {
		got := command(t, post("a"), "bulk", "-", "-journal", file.path+".other")
		assert.Equal(t, "done", outcomesIn(t, got.out))
	}
	assert.Len(t, file.things.Items(), 1)
}

func TestBulkSendsNothingWithoutAJournalOrWithBadFlags(t *testing.T) {
	file := newBatchFile(t, post("a"))

	for _, c := range [][]string{
		{"-journal", filepath.Join(file.path+".missing", "journal"), "give another file with -journal"},
		{"-journal", filepath.Dir(file.path), "give another file with -journal"},
		{"-journal", file.path, "give another file with -journal"},
		{"-workers", "0", "at least 1"},
		{"-stop-after", "-1", "negative"},
		{"--", "second.jsonl", "one FILE"},
	} {
		got := file.run(c[0], c[1])

		assert.Equal(t, runResult{exitUsage, "", got.err}, got, c)
		assert.Contains(t, got.err, c[2])
	}

	content, err := os.ReadFile(file.path)
	require.NoError(t, err)
	assert.Equal(t, post("a"), string(content))
	assert.Empty(t, file.server.Requests())
}

// Journals hold these, so a batch that an earlier release began depends on them.
func TestBulkKeepsRepliesInAStableForm(t *testing.T) {
	kept, err := json.Marshal(reply{Status: 201, Digest: digestOf("POST", "/v1/example", []byte("{}")), Body: "{}", Omitted: "why"})

	require.NoError(t, err)
	assert.JSONEq(t, `{"status":201,"digest":"a6daa0452f2f61d5","body":"{}","omitted":"why"}`, string(kept))
}
