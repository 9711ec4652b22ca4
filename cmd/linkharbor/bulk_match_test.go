package main

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	fake "github.com/linkharbor/linkharbor/linkharbortest"
)

// virtualBatch is a CSV file beside a fake in memory. Inside a synctest bubble, its waits take no time.
type virtualBatch struct {
	batchFile
}

func newVirtualBatch(t *testing.T, lines ...string) virtualBatch {
	server := fake.New()
	server.SetLatency(80 * time.Millisecond)

	file := batchFile{t: t, path: filepath.Join(t.TempDir(), "rows.csv"), server: server, things: server.AddCollection("/v1/example")}
	file.write(lines...)
	return virtualBatch{file}
}

// run is "linkharbor bulk -X POST -path /v1/example -workers 1", with more flags.
func (v virtualBatch) run(flags ...string) runResult {
	return v.runIn(v.t.Context(), flags...)
}

func (v virtualBatch) runIn(ctx context.Context, more ...string) runResult {
	var out strings.Builder
	var errOut sharedText
	std := streams{out: &out, err: &errOut}

	flags, err := parseBulkFlags(append([]string{"-X", "POST", "-path", "/v1/example", "-workers", "1", v.path}, more...), std)
	require.NoError(v.t, err)
	client, err := v.server.Client()
	require.NoError(v.t, err)

	code := finish(runBatch(ctx, flags, client, std), std)
	return runResult{code, out.String(), errOut.String()}
}

// sharedText takes writes from several goroutines, as standard error must.
type sharedText struct {
	mu   sync.Mutex
	text strings.Builder
}

func (s *sharedText) String() string {
	s.mu.Lock()
	defer s.mu.Unlock()

	return s.text.String()
}

func (s *sharedText) Write(data []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()

	return s.text.Write(data)
}

// create makes a thing as another program would.
func (v virtualBatch) create(slug string) {
	client, err := v.server.Client()
	assert.NoError(v.t, err)
	assert.NoError(v.t, client.Do(v.t.Context(), "POST", "/v1/example", map[string]string{"slug": slug}, nil))
}

func (f batchFile) slugs() []string {
	var slugs []string
	for _, item := range f.things.Items() {
		var thing struct{ Slug string }
		require.NoError(f.t, json.Unmarshal(item.Body, &thing))
		slugs = append(slugs, thing.Slug)
	}
	return slugs
}

func bubble(t *testing.T, name string, test func(*testing.T)) {
	t.Helper()
	t.Run(name, func(t *testing.T) { synctest.Test(t, test) })
}

func TestTwoThousandRowsOfCSVOutliveAnOutage(t *testing.T) {
	if testing.Short() {
		t.Skip("it flushes a journal thousands of times")
	}

	lines := []string{"id,slug,title"}
	var slugs []string
	for i := range 2000 {
		lines = append(lines, fmt.Sprintf("%04d,page-%[1]d,\"Page, number %[1]d\"", i))
		slugs = append(slugs, fmt.Sprint("page-", i))
	}

	synctest.Test(t, func(t *testing.T) {
		file := newVirtualBatch(t, lines...)

		// The outage begins by swallowing the replies to writes that have landed.
		outage := fake.Outage(10*time.Minute, http.StatusBadGateway)
		outage.After = 1000
		file.server.Inject(fake.Fault{Method: "POST", After: 995, Times: 3, AfterHandling: true, Status: http.StatusBadGateway}, outage)

		first := file.run("-workers", "16")
		require.Equal(t, exitUnknown, first.code, first.err)
		require.Less(t, len(file.slugs()), 2000)
		require.Greater(t, len(file.slugs()), strings.Count(first.out, `"done"`))

		second := file.run("-workers", "16", "-match", "slug")
		require.Equal(t, exitOK, second.code, second.err)
		assert.Equal(t, 2000, strings.Count(second.out, `"outcome":"done"`))
		assert.ElementsMatch(t, slugs, file.slugs())
	})
}

// withTwoUnknownRows returns a batch whose row "a" is done. Of its unknown rows, "b" has landed and "c" has not.
func withTwoUnknownRows(t *testing.T) virtualBatch {
	file := newVirtualBatch(t, "id,slug", "a,a", "b,b", "c,c")
	file.server.Inject(fake.Fault{Method: "POST", After: 1, AfterHandling: true}, fake.Fault{Method: "POST", After: 1, Status: 504})

	require.Equal(t, "done unknown unknown", outcomesIn(t, file.run().out))
	require.Equal(t, []string{"a", "b"}, file.slugs())
	return file
}

func TestMatchSettlesUnknownPosts(t *testing.T) {
	bubble(t, "what is there is done, and the rest is sent", func(t *testing.T) {
		file := withTwoUnknownRows(t)

		got := file.run("-match", " Slug ")

		require.Equal(t, exitOK, got.code, got.err)
		assert.Contains(t, got.out, `{"id":"b","outcome":"done","body":{"id":"2","slug":"b"},"note":"found by -match`)
		assert.Equal(t, []string{"a", "b", "c"}, file.slugs())
		assert.Equal(t, got.out, file.run().out, "the journal keeps what was found")
	})
	bubble(t, "a write that lands late is not made twice", func(t *testing.T) {
		file := withTwoUnknownRows(t)
		time.AfterFunc(90*time.Second, func() { file.create("c") })

		got := file.run("-match", "slug")

		time.Sleep(5 * time.Minute)
		assert.Equal(t, exitOK, got.code, got.err)
		assert.Contains(t, got.err, "to see whether it lands late")
		assert.Equal(t, []string{"a", "b", "c"}, file.slugs())
	})
	bubble(t, "a stop during that wait settles nothing more", func(t *testing.T) {
		file := withTwoUnknownRows(t)
		ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
		defer cancel()

		assert.Equal(t, "done done unknown", outcomesIn(t, file.runIn(ctx, "-match", "slug").out))
	})
	bubble(t, "it also settles the doubts of its own run", func(t *testing.T) {
		file := newVirtualBatch(t, "id,slug", "a,a", "b,b", "c,c")
		file.server.Inject(
			fake.Fault{Method: "POST", Status: 422},
			fake.Fault{Method: "POST", AfterHandling: true},
			fake.Fault{Method: "POST", Status: 500},
		)

		got := file.run("-match", "slug")

		assert.Equal(t, exitFailed, got.code, got.err)
		assert.Equal(t, "failed done done", outcomesIn(t, got.out))
		assert.Equal(t, []string{"b", "c"}, file.slugs())
		assert.Contains(t, got.err, "\n2/3 done, 1 failed, took")
		assert.Contains(t, got.err, "2 done, 1 failed, 0 unknown, 0 not started; the first failed row: POST")
	})
	bubble(t, "the user's own answer comes first", func(t *testing.T) {
		file := withTwoUnknownRows(t)

		assert.Equal(t, exitOK, file.run("-match", "slug", "-landed", "c").code)
		assert.Equal(t, []string{"a", "b"}, file.slugs())
	})
	bubble(t, "a dry run does not look", func(t *testing.T) {
		file := withTwoUnknownRows(t)
		before := file.server.Stats()
		t.Setenv("LH_KEY_ID", "")

		assert.Equal(t, "skip hold hold", actionsIn(t, file.run("-match", "slug", "-dry-run").out))
		assert.Equal(t, before, file.server.Stats())
	})
}

func TestMatchSettlesNothingThatIsNotSure(t *testing.T) {
	const whole = `"items":[{"slug":"a"},{"slug":"b"}]`

	for name, c := range map[string]struct {
		list     fake.Fault
		outcomes string
		reason   string
	}{
		"a partial list":        {fake.Fault{Body: `{` + whole + `,"has_more":true}`}, "done unknown unknown", "only part of the list"},
		"a list that is denied": {fake.Fault{Status: 403}, "done unknown unknown", "no whole list was read"},
		"no list at that path":  {fake.Fault{Status: 404, Body: `{"error":"not_found"}`}, "done unknown unknown", "no whole list was read"},
		"a reply with no items": {fake.Fault{Body: `{"data":[]}`}, "done unknown unknown", "no whole list was read"},
		"a web page":            {fake.GatewayPage(200), "done unknown unknown", "no whole list was read"},
		"a list without the field": {
			fake.Fault{Body: `{"items":[{"id":"1"},{"id":"2"}]}`}, "done unknown unknown", `nothing in the list has a "slug"`,
		},
		"a list that is cut in silence": {fake.Fault{Body: `{"items":[{"slug":"b"}]}`}, "done done unknown", "lacks rows that are done"},
		"a value that the service has tidied": {
			fake.Fault{Body: `{"items":[{"slug":"a"},{"slug":"b"},{"slug":"C-"}]}`}, "done done unknown", "nearly the same",
		},
		"a value that is there twice": {
			fake.Fault{Body: `{"items":[{"slug":"a"},{"slug":"b"},{"slug":"c"},{"slug":"c"}]}`}, "done done unknown", "several things",
		},
	} {
		bubble(t, name, func(t *testing.T) {
			file := withTwoUnknownRows(t)
			c.list.Path, c.list.Times, c.list.Status = "GET /v1/example", -1, cmp.Or(c.list.Status, http.StatusOK)
			file.server.Inject(c.list)

			got := file.run("-match", "slug")

			assert.Equal(t, exitUnknown, got.code)
			assert.Equal(t, c.outcomes, outcomesIn(t, got.out))
			assert.Regexp(t, `-match cannot settle .*"c": .*`+c.reason, got.err)
			assert.Equal(t, []string{"a", "b"}, file.slugs())
		})
	}

	for name, c := range map[string]struct{ sent, later, reason string }{
		"a value that another row has": {sent: "b,a", later: "b,a", reason: "another row has the same"},
		"an empty value":               {sent: "b,", later: "b,", reason: "no text or number"},
		"a row that was edited":        {sent: "b,old", later: "b,new", reason: "edited after it was sent"},
	} {
		bubble(t, name, func(t *testing.T) {
			file := newVirtualBatch(t, "id,slug", "a,a", c.sent)
			file.server.Inject(fake.Fault{Method: "POST", After: 1, Status: 500})
			file.run()
			file.write("id,slug", "a,a", c.later)

			got := file.run("-match", "slug")

			assert.Equal(t, "done unknown", outcomesIn(t, got.out))
			assert.Contains(t, got.err, c.reason)
		})
	}
}

func TestMatchTellsARowsThingFromThoseOfOtherRows(t *testing.T) {
	for name, c := range map[string]struct {
		done, unknown string
		landedAs      string // empty if the unknown row has not landed
		later         []string
		reason        string
	}{
		"it was tidied into a done row's value": {done: "foo", unknown: "Foo", landedAs: "foo", reason: "nearly the same"},
		"a number was spelt anew":               {done: "a", unknown: "1.50", landedAs: "1.5", reason: "nearly the same"},
		"a row that had the value is gone":      {done: "x", unknown: "x", later: []string{"b,x"}, reason: "another row"},
		"a row that had the value was edited":   {done: "x", unknown: "x", later: []string{"a,y", "b,x"}, reason: "another row"},
	} {
		bubble(t, name, func(t *testing.T) {
			file := newVirtualBatch(t, "id,slug", "a,"+c.done, "b,"+c.unknown)
			file.server.Inject(fake.Fault{Method: "POST", After: 1, Status: 500})
			require.Equal(t, "done unknown", outcomesIn(t, file.run().out))

			if c.landedAs != "" {
				file.create(c.landedAs)
			}
			if c.later != nil {
				file.write(append([]string{"id,slug"}, c.later...)...)
			}
			before := file.slugs()

			got := file.run("-match", "slug", "-allow-edits")

			assert.Equal(t, exitUnknown, got.code)
			assert.Contains(t, got.err, c.reason)
			assert.Equal(t, before, file.slugs())
		})
	}

	bubble(t, "a journal of format 2 cannot show that the value was edited", func(t *testing.T) {
		file := newVirtualBatch(t, "id,slug", "a,old", "b,b")
		file.server.Inject(fake.Fault{Method: "POST", AfterHandling: true, Times: 2})
		file.run()

		records := regexp.MustCompile(`(?m)^[kn] .*\n`).ReplaceAllString(contentOf(t, file.path+".journal"), "")
		format2 := strings.Replace(records, "journal 3", "journal 2", 1)
		require.NoError(t, os.WriteFile(file.path+".journal", []byte(format2), 0o600))
		file.write("id,slug", "a,new", "b,b")

		for range 2 {
			assert.Equal(t, "unknown done", outcomesIn(t, file.run("-match", "slug").out))
		}
		assert.Equal(t, []string{"old", "b"}, file.slugs())
	})
}

func TestMatchLooksOnlyForPostsAndUnderTheirOwnPaths(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		file := newVirtualBatch(t,
			`{"id":1,"method":"POST","path":"/v1/example/1/links","body":{"n":7}}`,
			`{"id":2,"method":"POST","path":"/v1/example/2/links","body":{"n":7}}`,
			`{"id":3,"method":"PATCH","path":"/v1/example/1/links","body":{"n":7}}`,
		)
		links := file.server.AddCollection("/v1/example/{id}/links")
		file.server.Inject(fake.Fault{AfterHandling: true}, fake.Fault{Method: "POST", Status: 500}, fake.Fault{Method: "PATCH", Status: 500})

		client, err := file.server.Client()
		require.NoError(t, err)
		flags := bulkFlags{file: file.path, journal: file.path + ".journal", workers: 1, match: "n"}
		var out strings.Builder

		for range 2 {
			out.Reset()
			require.Error(t, runBatch(t.Context(), flags, client, streams{out: &out, err: io.Discard}))

			assert.Equal(t, "done done unknown", outcomesIn(t, out.String()))
			assert.Len(t, links.Items(), 2)
		}
	})
}

func TestMatchNeedsAFieldThatIsSent(t *testing.T) {
	file := newBatchFile(t, "id,slug", "a,a")

	for _, field := range []string{"slgu", "id"} {
		file.expectRefusal("no POST has a value for -match", "-X", "POST", "-path", "/v1/example", "-match", field)
	}
	file.expectRefusal("needs the name of a field", "-match", " ")

	_, err := os.Stat(file.path + ".journal")
	assert.ErrorIs(t, err, os.ErrNotExist)
}

func TestAnUnknownPutIsSentAgainUnlessItHasLanded(t *testing.T) {
	for flags, wantPuts := range map[string]int{"": 1, "-resend 1": 1, "-landed 1": 0} {
		bubble(t, "with "+flags, func(t *testing.T) {
			file := newVirtualBatch(t, "id,slug", "1,new")
			file.create("old")
			put := []string{"-X", "PUT", "-path", "/v1/example/{id}"}

			file.server.Inject(fake.Fault{Method: "PUT", Status: 502, Times: -1})
			got := file.run(put...)
			require.Equal(t, "unknown", outcomesIn(t, got.out))
			assert.Contains(t, got.err, "safe to repeat")

			file.server.ClearFaults()
			before := file.server.Stats().Calls
			got = file.run(append(put, strings.Fields(flags)...)...)

			assert.Equal(t, exitOK, got.code, got.err)
			assert.Equal(t, wantPuts, file.server.Stats().Calls-before)
		})
	}
}
