package bulk_test

import (
	"context"
	"math/rand/v2"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	lh "github.com/linkharbor/linkharbor"
	"github.com/linkharbor/linkharbor/bulk"
	fake "github.com/linkharbor/linkharbor/linkharbortest"
)

// journalled runs jobs on one journal, with no calls.
type journalled struct {
	t    *testing.T
	path string
}

func newJournalled(t *testing.T) journalled {
	return journalled{t, filepath.Join(t.TempDir(), "job.journal")}
}

// run returns the items that ran, sorted. The names of items say how they end.
func (d journalled) run(items string, opts ...bulk.Option) (ran string, report *bulk.Report[string], err error) {
	var names []string
	report, err = bulk.Run(d.t.Context(), newShop(d.t).client, strings.Fields(items), func(_ context.Context, item string) error {
		names = append(names, item)
		return map[string]error{"fails": lh.ErrValidation, "doubtful": lh.ErrOutcomeUnknown}[item]
	}, append(opts, bulk.Journal(d.path), bulk.Workers(1))...)
	slices.Sort(names)
	return strings.Join(names, " "), report, err
}

func (d journalled) content() string {
	data, err := os.ReadFile(d.path)
	require.NoError(d.t, err)
	return string(data)
}

func (d journalled) overwrite(content string) {
	require.NoError(d.t, os.WriteFile(d.path, []byte(content), 0o600))
}

func TestAJobResumes(t *testing.T) {
	d := newJournalled(t)
	_, _, err := d.run("secret-a twin fails twin doubtful")
	require.Error(t, err)
	assert.NotContains(t, d.content(), "secret-a")

	ran, report, err := d.run("twin doubtful new twin fails twin secret-a")
	require.ErrorIs(t, err, lh.ErrOutcomeUnknown)
	assert.Equal(t, "fails new twin", ran)
	assert.Equal(t, "5 done, 1 failed, 1 unknown, 0 not started (3 skipped as done in an earlier run)", report.String())

	settle := func(f bulk.Finding) bulk.Option {
		return bulk.Settle(func(context.Context, string) bulk.Finding { return f })
	}
	ran, report, _ = d.run("doubtful new", settle(bulk.StillUnknown))
	assert.Equal(t, "1 done, 0 failed, 1 unknown, 0 not started (1 skipped as done in an earlier run)", ran+report.String())
	ran, _, _ = d.run("doubtful new", settle(bulk.NotLanded))
	assert.Equal(t, "doubtful", ran)
	ran, _, _ = d.run("doubtful new", bulk.Repeatable())
	assert.Equal(t, "doubtful doubtful doubtful", ran)
	for _, opts := range [][]bulk.Option{{settle(bulk.Landed)}, nil} {
		ran, _, err = d.run("doubtful new", opts...)
		require.NoError(t, err)
		assert.Empty(t, ran)
	}
}

func TestTheReportOfASecondNightSaysThatNothingRan(t *testing.T) {
	d := newJournalled(t)

	_, first, err := d.run("a b")
	require.NoError(t, err)
	_, second, err := d.run("a b")
	require.NoError(t, err)

	assert.Equal(t, "2 done, 0 failed, 0 unknown, 0 not started", first.String())
	assert.Equal(t, "2 done, 0 failed, 0 unknown, 0 not started (2 skipped as done in an earlier run)", second.String())
}

func TestAnIDOutlivesAChangeOfTheItem(t *testing.T) {
	d, id := newJournalled(t), bulk.ID(func(item string) string { return item[:1] })
	_, _, err := d.run("1-old 2-old", id)
	require.NoError(t, err)
	ran, _, err := d.run("2-new 3-new", id)
	require.NoError(t, err)
	assert.Equal(t, "3-new", ran)
}

// released returns a journal that a release wrote.
func released(t *testing.T, format, name string) string {
	data, err := os.ReadFile(filepath.Join("testdata", format, name))
	require.NoError(t, err)
	return string(data)
}

// format1 returns a journal that the release with format 1 wrote.
func format1(t *testing.T, name string) string {
	return released(t, "format1", name)
}

func TestFormat1IsCarriedForwardWhole(t *testing.T) {
	old := format1(t, "ended.journal")
	for name, content := range map[string]string{
		"as it was written":    old,
		"with CRLF":            strings.ReplaceAll(old, "\n", "\r\n"),
		"with a BOM":           "\uFEFF" + old,
		"with blank lines":     strings.ReplaceAll(old, "\n", " \n\n"),
		"with a torn record":   old + "d 5d05",
		"with zeros":           old + strings.Repeat("\x00", 4096),
		"with many zeros":      old + "d 5d" + strings.Repeat("\x00", 3<<20),
		"with zeros in a line": old + strings.Repeat("\x00", 4096) + "a7c2\n",
	} {
		t.Run(name, func(t *testing.T) {
			d := newJournalled(t)
			d.overwrite(content)
			require.NoError(t, os.Chmod(d.path, 0o644))

			for range 2 {
				ran, report, _ := d.run("a fails a doubtful")
				assert.Equal(t, "fails", ran)
				assert.Equal(t, "2 done, 1 failed, 1 unknown, 0 not started (2 skipped as done in an earlier run)", report.String())
				assert.Equal(t, 2, report.Skipped)
			}

			assert.Contains(t, d.content(), "linkharbor-journal 3")
			assert.NotContains(t, d.content(), "\x00")

			info, err := os.Stat(d.path)
			require.NoError(t, err)
			if runtime.GOOS != "windows" {
				assert.Equal(t, os.FileMode(0o600), info.Mode().Perm())
			}
		})
	}
}

func TestFormat1KeepsItsDoubtsWhenTheJobTakesUpSteps(t *testing.T) {
	d := newJournalled(t)
	d.overwrite(format1(t, "killed.journal"))

	var ran []int
	for range 2 {
		report, _ := bulk.Run(t.Context(), newShop(t).client, upTo(12), func(ctx context.Context, row int) error {
			_, err := bulk.Step(ctx, "write", func(context.Context) (int, error) {
				ran = append(ran, row)
				return row, nil
			})
			return err
		}, bulk.Journal(d.path), bulk.ID(strconv.Itoa), bulk.Workers(1))

		assert.Equal(t, 10, report.Done)
		assert.Equal(t, []int{6, 9}, itemsOf(report.Unknown))
	}
	assert.Equal(t, []int{10, 11}, ran)
}

// format2 has each kind of record, for the items "a fails a doubtful".
const format2 = `linkharbor-journal 2
b ac8d8342bbb2362d13f0a559a3621bb4
w ac8d8342bbb2362d13f0a559a3621bb4
d ac8d8342bbb2362d13f0a559a3621bb4 "first"
b 51ad8884883c3f43e0a217927d42922e
r 51ad8884883c3f43e0a217927d42922e "the \"page\""
t 30s
v 51ad8884883c3f43e0a217927d42922e "the \"page\"" "kept"
a 51ad8884883c3f43e0a217927d42922e
b 60daaac80ebf43ba075e73fbd9f2ddd4
w 60daaac80ebf43ba075e73fbd9f2ddd4
e 60daaac80ebf43ba075e73fbd9f2ddd4 {"landed":2}
b 5d0584f862604c66b18cdafebbada7c2
r 5d0584f862604c66b18cdafebbada7c2 "the \"page\""
u 5d0584f862604c66b18cdafebbada7c2 "the \"page\"" {"cause":"bad-reply","status":502}
e 5d0584f862604c66b18cdafebbada7c2 {}
`

func TestFormat2(t *testing.T) {
	for _, content := range []string{format2, "\uFEFF" + strings.ReplaceAll(format2, "\n", "\r\n")} {
		d := newJournalled(t)
		d.overwrite(content)

		items := strings.Fields("a fails a doubtful")
		values, report, _ := bulk.Map(t.Context(), newShop(t).client, items, func(ctx context.Context, _ string) (string, error) {
			return bulk.Step(ctx, `the "page"`, func(context.Context) (string, error) { return "run again", nil })
		}, bulk.Journal(d.path))

		assert.Equal(t, []string{"first", "kept", "", ""}, values)
		require.Len(t, report.Unknown, 2)
		assert.ErrorContains(t, report.Unknown[0].Err, "2 of its writes had landed")
		assert.Regexp(t, `page.*status 502`, report.Unknown[1].Err.Error())
	}
}

func TestFormat3(t *testing.T) {
	stored := released(t, "format3", "rotated.journal")

	for _, content := range []string{stored, "\uFEFF" + strings.ReplaceAll(stored, "\n", "\r\n")} {
		bubble(t, "", func(t *testing.T) {
			s := newScripted(t)
			s.overwrite(content)
			s.expectRefusal("done:p", "another API key")

			s.useKey("new")
			s.expectRefusal("half:ss", "bulk.ID")

			report, _ := s.run("done:p half:sf lost:l waiting:p added:px later:p")
			assert.Equal(t, "4 done, 1 failed, 1 unknown, 0 not started (2 skipped as done in an earlier run)", report.String())
			assert.Equal(t, 3, s.Stats().Calls)
		})
	}
}

func TestTheLockEndsWhileChildProcessesStart(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	var children sync.WaitGroup
	defer children.Wait()
	defer cancel()

	children.Go(func() {
		for ctx.Err() == nil {
			// A program that is missing fails only after the fork, which is all that is needed.
			_ = exec.CommandContext(ctx, filepath.Join(os.TempDir(), "no-such-program")).Run()
		}
	})

	d := newJournalled(t)
	for range 100 {
		_, _, err := d.run("a")
		require.NoError(t, err)
	}
}

func TestAJournalCutAnywhereIsSurvived(t *testing.T) {
	if testing.Short() {
		t.Skip("it flushes a journal a thousand times")
	}

	d := newJournalled(t)
	_, _, err := d.run("a b")
	require.NoError(t, err)
	whole := d.content()
	for size := range len(whole) {
		d.overwrite(whole[:size])

		// The header, the key and the two items' listings come first.
		records := max(strings.Count(whole[:size], "\n")-4, 0)
		ran, report, _ := d.run("a b")
		assert.Equal(t, []string{"a b", "b", "b", ""}[records], ran, size)
		assert.Len(t, report.Unknown, records%2)
		ran, again, _ := d.run("a b")
		report.Skipped = report.Done
		assert.Equal(t, report.String(), ran+again.String())
	}
}

func TestAFileThatIsRefusedIsLeftAlone(t *testing.T) {
	for want, content := range map[string]string{
		"not a journal":        "id,name\n1,a\n",
		"is not a journal":     strings.Repeat("x", 100_000),
		"a later release":      "linkharbor-journal 4\n",
		"line 9 is damaged":    format1(t, "ended.journal") + "\x00\x00\n" + "a 51ad8884883c3f43e0a217927d42922e\n",
		"line 2 is damaged":    "linkharbor-journal 1\nd 12\nd 34",
		"a journal of its own": format1(t, "ended.journal") + "s 12",
	} {
		d := newJournalled(t)
		d.overwrite(content)
		ran, report, err := d.run("x y")
		require.ErrorContains(t, err, want)
		assert.Equal(t, []string{"", content}, []string{ran, d.content()})
		assert.Len(t, report.NotStarted, 2)
	}
	d := newJournalled(t)
	_, err := bulk.Run(t.Context(), newShop(t).client, []string{"a"}, func(context.Context, string) error {
		before := d.content()
		_, _, err := d.run("a")
		assert.ErrorContains(t, err, "still running")
		assert.Equal(t, before, d.content())
		return nil
	}, bulk.Journal(d.path))
	assert.NoError(t, err)
}

func TestAKilledJobDoublesAndDropsNothing(t *testing.T) {
	if testing.Short() {
		t.Skip("it runs in real time")
	}

	const items = 1500
	job := func(url, journal string) (*bulk.Report[int], error) {
		client, err := lh.NewClient(lh.WithBaseURL(url), lh.WithAPIKey(fake.KeyID, fake.KeySecret))
		require.NoError(t, err)
		return bulk.Run(t.Context(), client, upTo(items), shop{client: client}.write, bulk.Journal(journal))
	}
	if url := os.Getenv("VICTIM_URL"); url != "" {
		_, _ = job(url, os.Getenv("VICTIM_JOURNAL")) // it is killed first
		return
	}
	s, journal := newShop(t), newJournalled(t).path
	s.SetLimit(1_000_000)
	s.SetLatency(10 * time.Millisecond)
	web := httptest.NewServer(s)
	defer web.Close()
	random := rand.New(rand.NewPCG(1, 0))
	for range 5 {
		victim := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
		victim.Env = append(os.Environ(), "VICTIM_URL="+web.URL, "VICTIM_JOURNAL="+journal)
		goal := s.Stats().Calls + 1 + random.IntN(100)
		require.NoError(t, victim.Start())
		require.Eventually(t, func() bool { return s.Stats().Calls >= goal }, time.Minute, time.Millisecond)
		require.NoError(t, victim.Process.Kill())
		require.Error(t, victim.Wait())
	}
	report, err := job(web.URL, journal)
	require.ErrorIs(t, err, lh.ErrOutcomeUnknown)
	unknown, applied := itemsOf(report.Unknown), s.applied()
	assert.LessOrEqual(t, len(unknown), 5*16)
	assert.Equal(t, items, report.Done+len(unknown))
	for item := range items {
		assert.True(t, applied[item] == 1 || applied[item] == 0 && slices.Contains(unknown, item), "item %d, %d times", item, applied[item])
	}
}
