package bulk_test

import (
	"context"
	"math/rand/v2"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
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
	assert.Equal(t, "5 done, 1 failed, 1 unknown, 0 not started", report.String())

	settle := func(f bulk.Finding) bulk.Option {
		return bulk.Settle(func(context.Context, string) bulk.Finding { return f })
	}
	ran, report, _ = d.run("doubtful new", settle(bulk.StillUnknown))
	assert.Equal(t, "1 done, 0 failed, 1 unknown, 0 not started", ran+report.String())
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

func TestAnIDOutlivesAChangeOfTheItem(t *testing.T) {
	d, id := newJournalled(t), bulk.ID(func(item string) string { return item[:1] })
	_, _, err := d.run("1-old 2-old", id)
	require.NoError(t, err)
	ran, _, err := d.run("2-new 3-new", id)
	require.NoError(t, err)
	assert.Equal(t, "3-new", ran)
}

// format1 is the journal of the items "a fails a doubtful".
const format1 = `linkharbor-journal 1
s ac8d8342bbb2362d13f0a559a3621bb4
d ac8d8342bbb2362d13f0a559a3621bb4
s 51ad8884883c3f43e0a217927d42922e
a 51ad8884883c3f43e0a217927d42922e
s 60daaac80ebf43ba075e73fbd9f2ddd4
d 60daaac80ebf43ba075e73fbd9f2ddd4
s 5d0584f862604c66b18cdafebbada7c2
`

func TestJournalFormat1(t *testing.T) {
	d := newJournalled(t)
	_, _, _ = d.run("a fails a doubtful")
	assert.Equal(t, format1, d.content())
	d.overwrite(format1)
	ran, report, _ := d.run("a fails a doubtful")
	assert.Equal(t, "fails: 2 done, 1 failed, 1 unknown, 0 not started", ran+": "+report.String())
}

func TestAJournalCutAnywhereIsSurvived(t *testing.T) {
	d := newJournalled(t)
	_, _, err := d.run("a b")
	require.NoError(t, err)
	whole := d.content()
	for size := range len(whole) {
		d.overwrite(whole[:size])
		records := max(strings.Count(whole[:size], "\n")-1, 0)
		ran, report, _ := d.run("a b")
		assert.Equal(t, []string{"a b", "b", "b", ""}[records], ran, size)
		assert.Len(t, report.Unknown, records%2)
		ran, again, _ := d.run("a b")
		assert.Equal(t, report.String(), ran+again.String())
	}
}

func TestAFileThatIsRefusedIsLeftAlone(t *testing.T) {
	for want, content := range map[string]string{
		"not a journal":     "id,name\n1,a\n",
		"is not a journal":  strings.Repeat("x", 100_000),
		"a later release":   "linkharbor-journal 2\n",
		"line 2 is damaged": "linkharbor-journal 1\nd 12\nd 34",
		"none of its items": format1 + "s 12",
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
