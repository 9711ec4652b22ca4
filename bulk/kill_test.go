package bulk_test

import (
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	lh "github.com/linkharbor/linkharbor"
	"github.com/linkharbor/linkharbor/bulk"
	fake "github.com/linkharbor/linkharbor/linkharbortest"
)

// The test runs itself as the victim, in a process of its own.
func TestAKilledImportMakesEachThingOnce(t *testing.T) {
	job := func(url, journal string) ([]string, error) {
		// The timeout is short because a resumed job waits that long before it repeats a step.
		client, err := lh.NewClient(
			lh.WithBaseURL(url),
			lh.WithAPIKey(fake.KeyID, fake.KeySecret),
			lh.WithHTTPClient(&http.Client{Timeout: 2 * time.Second}),
		)
		require.NoError(t, err)

		im := importer{client: client, style: withLookup}
		ids, _, err := bulk.Map(t.Context(), client, upTo(100), im.importRow, bulk.Journal(journal), bulk.Workers(32))
		return ids, err
	}

	if url := os.Getenv("VICTIM_URL"); url != "" {
		_, _ = job(url, os.Getenv("VICTIM_JOURNAL"))
		time.Sleep(time.Minute) // It must not end before it is killed.
		return
	}

	s, journal := newSite(), newJournalled(t).path
	s.SetLimit(1_000_000)
	s.SetLatency(10 * time.Millisecond)
	web := httptest.NewServer(s)
	defer web.Close()

	dice := rand.New(rand.NewPCG(1, 0))
	for range 3 {
		victim := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
		victim.Env = append(os.Environ(), "VICTIM_URL="+web.URL, "VICTIM_JOURNAL="+journal)
		goal := min(len(s.links.Items())+1+dice.IntN(40), 100*linksPerPage)

		require.NoError(t, victim.Start())
		require.Eventually(t, func() bool { return len(s.links.Items()) >= goal }, time.Minute, time.Millisecond)
		require.NoError(t, victim.Process.Kill())
		require.Error(t, victim.Wait())
	}

	ids, err := job(web.URL, journal)
	require.NoError(t, err)
	assert.NotContains(t, ids, "")
	s.check(t, ids)
}
