package main

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	fake "github.com/linkharbor/linkharbor/linkharbortest"
)

// posts makes a row of each "id=title" in text.
func posts(text string) []string {
	var lines []string
	for pair := range strings.FieldsSeq(text) {
		id, title, _ := strings.Cut(pair, "=")
		lines = append(lines, fmt.Sprintf(`{"id":%q,"method":"POST","path":"/v1/example","body":{"title":%q}}`, id, title))
	}
	return lines
}

func TestBulkRefusesIDsThatASpreadsheetHasSavedAnew(t *testing.T) {
	var padded, saved []string
	for i := 1; i <= 120; i++ {
		padded = append(padded, posts(fmt.Sprintf("%03d=%[1]d", i))...)
		saved = append(saved, posts(fmt.Sprintf("%d=%[1]d", i))...)
	}
	file := newBatchFile(t, padded...)
	require.Equal(t, exitOK, file.run().code)

	file.write(saved...)
	got := file.run()

	assert.Equal(t, runResult{exitUsage, "", got.err}, got)
	assert.Contains(t, got.err, `have gone, and may be back under new ids: "1", "2"`)
	assert.Contains(t, got.err, "and 79 more")
	assert.Contains(t, got.err, "a second time, add -allow-edits")
	assert.Len(t, file.things.Items(), 120)

	got = file.run("-allow-edits")

	assert.Equal(t, exitOK, got.code)
	assert.Contains(t, got.err, "done under other ids")
	assert.Len(t, file.things.Items(), 120+99)
	assert.Equal(t, exitOK, file.run().code, "the flag is needed only once")
}

func TestBulkTellsRenamedRowsFromHonestChanges(t *testing.T) {
	for name, c := range map[string]struct {
		first, second string
		stopAfter     int    // rows of the first run, or 0 for all
		renamed       string // empty if the second run is honest
	}{
		"rows are removed":                  {first: "1=a 2=b", second: "2=b"},
		"a request is added a second time":  {first: "1=a", second: "1=a 2=a"},
		"both spellings of an id stay":      {first: "01=a", second: "01=a 1=c"},
		"one goes, and another is mended":   {first: "1=a 2=b", stopAfter: 1, second: "2=mended"},
		"a row that was not sent is named":  {first: "1=a 2=b", stopAfter: 1, second: "1=a 02=b"},
		"done rows of equal ones are taken": {first: "1=a 2=a 3=a 4=a", stopAfter: 2, second: "2=a 3=a 4=a"},

		"a row takes the id of one that was not sent": {first: "1=a 2=b", stopAfter: 1, second: "2=a", renamed: `"2"`},

		"one id is changed":            {first: "1=a 2=b", second: "1=a two=b", renamed: `"two"`},
		"in a batch that was stopped":  {first: "x=x 01=a 02=b", stopAfter: 2, second: "x=x 1=a 2=b", renamed: `"1", "2"`},
		"among equal requests":         {first: "01=a 02=a 10=a", second: "1=a 2=a 10=a", renamed: `"1", "2"`},
		"the request changes with it":  {first: "001=9.50 100=b", second: "1=9.5 100=b", renamed: `"1"`},
		"an id becomes a date":         {first: "1-2=2.50 x=b", second: "02-Jan=2.5 x=b", renamed: `"02-Jan"`},
		"a row is put in, and renames": {first: "1=a 2=b", second: "1=new 2=a 3=b", renamed: `"3"`},
	} {
		t.Run(name, func(t *testing.T) {
			file := newBatchFile(t, posts(c.first)...)
			if c.stopAfter > 0 {
				// A wait until tomorrow stops the batch.
				file.server.Inject(fake.Fault{After: c.stopAfter, Status: 429, Header: map[string][]string{"Retry-After": {"86400"}}})
				require.Equal(t, exitLater, file.run().code)
			} else {
				require.Equal(t, exitOK, file.run().code)
			}
			before := file.server.Stats()

			file.write(posts(c.second)...)
			got := file.run()

			if c.renamed == "" {
				assert.Equal(t, exitOK, got.code, got.err)
				return
			}
			assert.Equal(t, exitUsage, got.code)
			assert.Contains(t, got.err, "back under new ids: "+c.renamed+"\n")
			assert.Equal(t, before, file.server.Stats())
		})
	}
}

func TestBulkLetsARequestThatIsSafeToRepeatBeRenamed(t *testing.T) {
	file := newBatchFile(t, post("a"), `{"id":"01","method":"PUT","path":"/v1/echo","body":{}}`)
	require.Equal(t, exitOK, file.run().code)

	file.write(post("a"), `{"id":"1","method":"PUT","path":"/v1/echo","body":{}}`)

	assert.Equal(t, exitOK, file.run().code)
}

func TestBulkKnowsAnUnknownRowWhoseIDHasLostItsZeros(t *testing.T) {
	file := newBatchFile(t, posts("x=x 007=a")...)
	file.server.Inject(fake.Fault{Method: "POST", After: 1})
	require.Equal(t, "done unknown", outcomesIn(t, file.run().out))

	file.write(posts("x=x 7=a")...)
	assert.Contains(t, file.run().err, `back under new ids: "7"`)

	file.write(posts("x=x 007=a")...)
	require.Equal(t, exitOK, file.run("-landed", "007").code)

	file.write(posts("x=x 7=a")...)
	assert.Contains(t, file.run().err, `back under new ids: "7"`)
}

func TestBulkRefusesAnUnknownRowUnderANewID(t *testing.T) {
	for name, flags := range map[string][]string{"while it is unknown": nil, "after -landed": {"-landed", "b"}} {
		t.Run(name, func(t *testing.T) {
			file := newBatchFile(t, post("a"), post("b"))
			file.server.Inject(fake.Fault{Method: "POST", After: 1, AfterHandling: true})
			require.Equal(t, "done unknown", outcomesIn(t, file.run().out))
			file.run(flags...)

			file.write(posts("a=a B=mended")...)
			got := file.run()

			assert.Equal(t, runResult{exitUsage, "", got.err}, got)
			assert.Contains(t, got.err, `back under new ids: "B"`+"\n")
			assert.Len(t, file.things.Items(), 2)
		})
	}
}

func TestBulkNoticesThatAnUnknownRowWasEdited(t *testing.T) {
	file := newBatchFile(t, posts("a=old")...)
	file.server.Inject(fake.Fault{Method: "POST", Status: 500})
	require.Equal(t, exitUnknown, file.run().code)

	file.write(posts("a=mended")...)

	assert.Contains(t, file.run("-landed", "a").err, `edited since they were done: "a"`)
	assert.Equal(t, exitOK, file.run("-resend", "a").code)
	assert.Equal(t, exitOK, file.run().code)
	assert.Len(t, file.things.Items(), 1)
}

func TestBulkNamesEveryCauseThatAllowEditsWouldLetPass(t *testing.T) {
	file := newBatchFile(t, posts("01=a 10=b")...)
	file.useKey("first-id")
	require.Equal(t, exitOK, file.run().code)

	file.useKey("second-id")
	file.write(posts("1=a 10=edited")...)

	for _, text := range []string{`new ids: "1"`, `were done: "10"`, "another key", "mend the ids first"} {
		file.expectRefusal(text)
	}
}

func TestBulkRefusesAFileWhoseIDsHaveAllChanged(t *testing.T) {
	file := newBatchFile(t, posts("001=a 002=b")...)
	require.Equal(t, exitOK, file.run().code)

	file.write(posts("1=a 2=b")...)

	file.expectRefusal("saves 001 as 1")
	file.expectRefusal("saves 001 as 1", "-allow-edits")
}
