package bulk_test

import (
	"math/rand/v2"
	"net/http/httptest"
	"os"
	"os/exec"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	lh "github.com/linkharbor/linkharbor"
	"github.com/linkharbor/linkharbor/bulk"
	fake "github.com/linkharbor/linkharbor/linkharbortest"
)

// The test runs itself as the victim, in a process of its own.
func TestAKilledImportMakesEachThingOnce(t *testing.T) {
	const rows, mostWorkers = 100, 32

	job := func(t *testing.T, client *lh.Client, journal string, workers int) ([]string, error) {
		im := importer{client: client, style: withLookup}
		ids, _, err := bulk.Map(t.Context(), client, upTo(rows), im.importRow, bulk.Journal(journal), bulk.Workers(workers))
		return ids, err
	}

	if url := os.Getenv("VICTIM_URL"); url != "" {
		client, err := lh.NewClient(lh.WithBaseURL(url), lh.WithAPIKey(fake.KeyID, fake.KeySecret))
		require.NoError(t, err)
		workers, err := strconv.Atoi(os.Getenv("VICTIM_WORKERS"))
		require.NoError(t, err)

		_, _ = job(t, client, os.Getenv("VICTIM_JOURNAL"), workers)
		time.Sleep(time.Minute) // It must not end before it is killed.
		return
	}
	if testing.Short() {
		t.Skip("it starts processes")
	}

	s, journal := newSite(), newJournalled(t).path
	s.SetLimit(1_000_000)
	s.SetLatency(10 * time.Millisecond)
	web := httptest.NewServer(s)
	defer web.Close()

	dice := rand.New(rand.NewPCG(1, 0))

	// The rows that a kill leaves in doubt can keep as many workers waiting, so each victim has more.
	for _, workers := range []int{mostWorkers / 4, mostWorkers / 2, mostWorkers} {
		victim := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
		victim.Env = append(os.Environ(), "VICTIM_URL="+web.URL, "VICTIM_JOURNAL="+journal, "VICTIM_WORKERS="+strconv.Itoa(workers))
		goal := min(len(s.links.Items())+1+dice.IntN(40), (rows-mostWorkers)*linksPerPage)

		require.NoError(t, victim.Start())
		require.Eventually(t, func() bool { return len(s.links.Items()) >= goal }, time.Minute, time.Millisecond)
		require.NoError(t, victim.Process.Kill())
		require.Error(t, victim.Wait())
	}

	// The last run waits for late writes, which takes no time in a bubble.
	web.Close()
	synctest.Test(t, func(t *testing.T) {
		client, err := s.Client()
		require.NoError(t, err)

		ids, err := job(t, client, journal, mostWorkers)
		require.NoError(t, err)
		assert.NotContains(t, ids, "")
		s.check(t, ids)
	})
}
