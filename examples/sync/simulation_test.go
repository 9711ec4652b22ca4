package main

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/linkharbor/linkharbor/linkharbortest"
)

var (
	simulations = flag.Uint64("simulations", 15, "how many seeds to run")
	firstSeed   = flag.Uint64("seed", 0, "the first seed")
)

// page is a row of the simulated file, or the thing that was made of it.
type page struct {
	ID    string `json:"id,omitempty"`
	Slug  string `json:"slug"`
	Stock int64  `json:"stock"`
	Note  string `json:"note,omitempty"`
}

// simulation is a collection that is synced night after night, through trouble.
type simulation struct {
	*account
	random *rand.Rand
	idOf   map[string]string // the id that each slug of the file was first seen with
	cut    int               // how many runs ended with an error
}

func TestSimulationConvergesThroughLostRepliesOutagesAndStops(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes a second or more")
	}

	cut := 0
	for seed := *firstSeed; seed < *firstSeed+*simulations; seed++ {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			withAccount(t, nil, func(_ *testing.T, a *account) {
				s := &simulation{account: a, random: rand.New(rand.NewPCG(seed, 0)), idOf: map[string]string{}}
				s.fake.SetLatency(200 * time.Millisecond)

				for range 3 {
					s.night()
					time.Sleep(24 * time.Hour)
				}
				cut += s.cut
			})
		})
	}

	t.Logf("%d runs were cut short", cut)
	assert.Positive(t, cut, "the trouble must bite")
}

// night syncs a new file three times in trouble, and then once in peace.
func (s *simulation) night() {
	pages := s.newPages()
	file, err := json.Marshal(pages)
	require.NoError(s.t, err)

	for range 3 {
		s.stageTrouble()
		err := s.runUntilStopped(file)
		s.fake.ClearFaults()

		held := s.checkNothingIsDoubledOrLost(pages)
		if err != nil {
			s.cut++
			continue
		}
		require.ElementsMatch(s.t, pages, held, "a run that reports success has finished")
	}

	// The client of the set-up has met no trouble, like that of a new process.
	_, err = s.sync(string(file))
	require.NoError(s.t, err)
	require.ElementsMatch(s.t, pages, s.checkNothingIsDoubledOrLost(pages))

	writes, err := s.sync(string(file))
	require.NoError(s.t, err)
	require.Empty(s.t, writes)
}

// newPages returns about 50 of 60 possible rows, with values that often differ from last night's.
func (s *simulation) newPages() []page {
	var pages []page
	for i := range 60 {
		slug := fmt.Sprint("page-", i)
		if s.random.IntN(6) == 0 {
			delete(s.idOf, slug)
			continue
		}

		stock := 7311122233344455567 + s.random.Int64N(2)
		note := []string{"", "new"}[s.random.IntN(2)]
		pages = append(pages, page{Slug: slug, Stock: stock, Note: note})
	}
	return pages
}

func (s *simulation) stageTrouble() {
	troubles := []linkharbortest.Fault{
		{AfterHandling: true},
		{AfterHandling: true, Status: http.StatusBadGateway},
		{AfterHandling: true, Hang: true},
		{},
		linkharbortest.GatewayPage(http.StatusNotFound),
		linkharbortest.GatewayPage(http.StatusOK),
		linkharbortest.Outage(20*time.Second, 0),
		linkharbortest.Outage(10*time.Minute, http.StatusBadGateway),
	}

	for range 4 {
		fault := troubles[s.random.IntN(len(troubles))]
		fault.After = s.random.IntN(20)
		if fault.For == 0 {
			fault.Times = 1 + s.random.IntN(4)
		}
		s.fake.Inject(fault)
	}
}

// runUntilStopped runs the sync with a new client. Every other run or so is stopped early.
func (s *simulation) runUntilStopped(file []byte) error {
	client, err := s.fake.Client()
	require.NoError(s.t, err)

	ctx, stop := context.WithCancel(s.t.Context())
	defer stop()
	if s.random.IntN(2) == 0 {
		signal := time.AfterFunc(time.Duration(s.random.IntN(1500))*time.Millisecond, stop)
		defer signal.Stop()
	}

	return syncFile(ctx, client, s.settings, file, io.Discard)
}

// checkNothingIsDoubledOrLost returns what the collection holds, without the ids. A row that has
// had a thing must still have that very one.
func (s *simulation) checkNothingIsDoubledOrLost(pages []page) (held []page) {
	idNow := map[string]string{}
	for _, item := range s.collection.Items() {
		var p page
		require.NoError(s.t, json.Unmarshal(item.Body, &p))
		require.Empty(s.t, idNow[p.Slug], "%s is doubled", p.Slug)

		idNow[p.Slug] = p.ID
		p.ID = ""
		held = append(held, p)
	}

	for _, p := range pages {
		if idBefore := s.idOf[p.Slug]; idBefore != "" {
			require.Equal(s.t, idBefore, idNow[p.Slug], "%s was lost", p.Slug)
		}
		s.idOf[p.Slug] = idNow[p.Slug]
	}
	return held
}
