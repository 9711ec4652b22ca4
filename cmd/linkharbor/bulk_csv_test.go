package main

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// postCSV sends the file as CSV, with a POST to the collection for each row.
func (f batchFile) postCSV(flags ...string) runResult {
	return f.run(append([]string{"-X", "POST", "-path", "/v1/example"}, flags...)...)
}

// callsTo returns the requests that the fake got, but for the token exchange.
func callsTo(file batchFile) []string {
	var calls []string
	for _, request := range file.server.Requests() {
		if request.URI != "/v1/token" {
			calls = append(calls, strings.TrimSpace(fmt.Sprintf("%s %s %s", request.Method, request.URI, request.Body)))
		}
	}
	return calls
}

const cleanCSV = "id,title,note,zip\n007,\"Hats, \"\"caps\"\"; & café\",,01234\n8,\"Two\nlines\",x,7311122233344455567\n"

func TestCSVGivesTheSameRequestsHoweverItIsSaved(t *testing.T) {
	const hats, two = `"Hats, ""caps""; & café"`, "\"Two\nlines\""

	joinedBy := func(delimiter, lineEnd string) string {
		return strings.Join([]string{"id", "title", "note", "zip"}, delimiter) + lineEnd +
			strings.Join([]string{"007", hats, "", "01234"}, delimiter) + lineEnd +
			strings.Join([]string{"8", two, "x", "7311122233344455567"}, delimiter) + lineEnd
	}

	for name, content := range map[string]string{
		"clean":                      cleanCSV,
		"a byte-order mark and CRLF": "\ufeff" + strings.ReplaceAll(cleanCSV, "\n", "\r\n"),
		"semicolons":                 joinedBy(";", "\n"),
		"tabs":                       joinedBy("\t", "\r\n"),
		"a sep line":                 "\ufeffsep=;\r\n" + joinedBy(";", "\r\n"),
		"a sep line with a bar":      "sep=|\n" + joinedBy("|", "\n"),
		"spaces after commas":        joinedBy(", ", " \n"),
		"trailing delimiters":        joinedBy(",", ",,\n"),
		"empty rows":                 "\n;;;\n" + joinedBy(";", "\n;;;\n \n\n"),
		"no last line end":           strings.TrimSpace(cleanCSV),
		"ID, and padded names":       strings.Replace(cleanCSV, "id,title,note", " ID ,title\u00a0,\" note \"", 1),
		"other order, all in quotes": "\ufeff" + `"zip";"title";"id";"note"` + "\n" +
			`"01234";` + hats + `;"007";""` + "\n" + `"7311122233344455567";` + two + `;"8";"x"`,
	} {
		t.Run(name, func(t *testing.T) {
			file := newBatchFile(t, content)

			first := file.postCSV()

			require.Equal(t, exitOK, first.code, first.err)
			assert.Equal(t, `"007"`, string(parseResults(t, first.out)[0].ID))

			// The journal takes the clean file for the same one.
			file.write(cleanCSV)
			second := file.postCSV()

			assert.Equal(t, runResult{exitOK, first.out, second.err}, second)
			assert.Equal(t, []string{
				`POST /v1/example {"note":"","title":"Hats, \"caps\"; & café","zip":"01234"}`,
				`POST /v1/example {"note":"x","title":"Two\nlines","zip":"7311122233344455567"}`,
			}, callsTo(file))
		})
	}
}

func TestCSVCellsGoIntoThePathOrTheBody(t *testing.T) {
	for _, c := range []struct{ method, path, content, want string }{
		{"patch", "/v1/x/{id}", "id,title\n7,a", `PATCH /v1/x/7 {"title":"a"}`},
		{"POST", "/v1/x/{ Page }/y?q={q}", "id,page,q,title\n7,a/b?c#{q},d&e=f,g", `POST /v1/x/a%2Fb%3Fc%23%7Bq%7D/y?q=d%26e%3Df {"title":"g"}`},
		{"POST", "/v1/x/{id}/publish", "id\n7", "POST /v1/x/7/publish {}"},
		{"DELETE", "/v1/x/{id}", "id,title\n7,a", "DELETE /v1/x/7"},
		{"GET", "v1/x/{slug}", "id,slug,title\n7,a b,c", "GET /v1/x/a%20b"},
		{"PUT", "/v1/x/{id}", "\"a,b,c\";id;\"d;e\"\n1,5;7;f", `PUT /v1/x/7 {"a,b,c":"1,5","d;e":"f"}`},
		{"PUT", "/v1/x/{id}", "id;Name, first, last\n7;a, b, c", `PUT /v1/x/7 {"Name, first, last":"a, b, c"}`},
	} {
		file := newBatchFile(t, c.content)

		got := file.run("-X", c.method, "-path", c.path)

		assert.Equal(t, []string{c.want}, callsTo(file), got.err)
	}
}

func TestCSVThatCouldBeMisreadIsRefusedWithItsLine(t *testing.T) {
	const good = "id,title\n1,a\n"

	for content, want := range map[string]string{
		"id,title,Title\n1,a,b":        `line 1: the column "Title" is repeated`,
		"id,title, ID\n1,a,b":          `line 1: the column "ID" is repeated`,
		"id,,title\n1,,a\n2,b,c":       "line 3: it has a value in column 2, which has no name",
		"id,title,\n1,a,\n2,b,c":       "line 3: it has a value in column 3, which has no name",
		good + "2,\"b\n3,c\n":          "line 3: a quote is not closed",
		good + "2,\"b\n3,\"c\"\n":      "line 3: a quote is not closed",
		"id,\"title\n1,a\n":            "line 1: a quote is not closed",
		good + "2,12\" pizza\n":        "line 3: a cell that is not in quotes has a quote",
		good + "2,b,c\n":               "line 3: its number of cells is 3, and the header's is 2",
		good + "2,b,\n":                "line 3: its number of cells is 3",
		good + "2,\"b\nc\"\n\n3\n":     "line 6: its number of cells is 1",
		"sep=;\nid;title\n1,a\n":       "line 3: its number of cells is 1",
		good + ",b\n":                  `line 3: its "id" is empty`,
		good + " 1 ,b\n":               `line 3: the id "1" is already on line 2`,
		good + "\ufeffID,title\n2,b\n": "line 3: it repeats the header",
		"Our pages,\n\n" + good:        `line 1: the header has no column "id": it is "Our pages,"`,
		"\"slug\";\"title\"\na;b\n":    `line 1: the header has no column "id"`,
		"id,title\r1,a\r2,b\r":         "line 1: it ends with CR alone",
		good + "2,b\r3,c\r":            "line 3: it ends with CR alone",
		good + "2,caf\xe9\n":           "line 3 is not UTF-8",
		"\xff\xfei\x00d\x00":           "UTF-16",
		"PK\x03\x04":                   "it is a spreadsheet",
		"\xd0\xcf\x11\xe0":             "it is a spreadsheet",
		post("a"):                      "-X and -path are for CSV",
		"id\n1\n2\n":                   "every row would be the same POST",

		good + strings.Repeat("2\n", 50): "line 12: its number of cells is 1, and the header's is 2; give it one for each " +
			"column, and put quotes around a cell that has the delimiter in it\nlinkharbor: there are more bad lines\n",
	} {
		file := newBatchFile(t, content)

		got := file.postCSV()

		assert.Equal(t, runResult{exitUsage, "", got.err}, got, content)
		assert.Contains(t, got.err, want)
		assert.Empty(t, file.server.Requests())
		assert.NoFileExists(t, file.path+".journal")
	}
}

func TestCSVIsRefusedIfTheFlagsDoNotFitIt(t *testing.T) {
	file := newBatchFile(t, "id,slug,parent", "1,a,b", "2,,..")

	for flags, want := range map[string]string{
		"":                                 "-X POST -path /v1/example",
		"-X POST":                          "both -X and -path",
		"-path /v1/example":                "both -X and -path",
		"-X PSOT -path /v1/example":        "must be one of GET",
		"-X PUT -path /v1/x/{slg}":         `no column "slg"`,
		"-X PUT -path /v1/x/{slug":         "-path has a brace",
		"-X PUT -path /v1/x/{slug}":        `line 3: its "slug" is empty`,
		"-X PUT -path /v1/x/{parent}":      `line 3: ".." cannot be an id`,
		"-X DELETE -path /v1/example":      "every row would be the same DELETE",
		"-X POST -path /v1//x":             "-path: POST /v1//x: the path must look like",
		"-X POST -path C:/Git/v1/x/{slug}": "Git Bash",
	} {
		got := file.run(strings.Fields(flags)...)

		assert.Equal(t, runResult{exitUsage, "", got.err}, got, flags)
		assert.Contains(t, got.err, want)
	}
	assert.Empty(t, file.server.Requests())
}

func TestCSVWithoutRowsSendsNothing(t *testing.T) {
	for _, content := range []string{"", "\ufeff\r\n", ";;\n;;\n", "id,title\n,\n"} {
		file := newBatchFile(t, content)

		got := file.postCSV()

		assert.Equal(t, exitOK, got.code, got.err)
		assert.Contains(t, got.err, "holds no request")
		assert.Empty(t, file.server.Requests())
	}
}

func TestCSVHasADryRunAndNoticesEdits(t *testing.T) {
	file := newBatchFile(t, "id,url", "1,?a&b")

	dry := file.postCSV("-dry-run")

	assert.Equal(t, `{"id":"1","action":"send","method":"POST","path":"/v1/example","body":{"url":"?a&b"}}`+"\n", dry.out)
	assert.Empty(t, file.server.Requests())

	require.Equal(t, exitOK, file.postCSV().code)
	otherPath := file.run("-X", "POST", "-path", "/v1/echo")
	file.write("id,url", "1,?c")
	otherCell := file.postCSV()

	assert.Equal(t, exitUsage, otherPath.code)
	assert.Equal(t, exitUsage, otherCell.code)
	assert.Len(t, callsTo(file), 1)
}

func TestCSVWhoseRequestsWouldFillTheMemoryIsRefused(t *testing.T) {
	lines := []string{"id," + strings.Repeat("n", 1<<20)}
	for i := range 300 {
		lines = append(lines, fmt.Sprint(i, ",a"))
	}
	file := newBatchFile(t, lines...)

	got := file.postCSV()

	assert.Equal(t, exitUsage, got.code)
	assert.Contains(t, got.err, "at most 255 fit in memory; split the file")
	assert.Empty(t, file.server.Requests())
}
