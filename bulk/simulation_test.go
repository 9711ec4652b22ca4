package bulk_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	lh "github.com/linkharbor/linkharbor"
	"github.com/linkharbor/linkharbor/bulk"
	fake "github.com/linkharbor/linkharbor/linkharbortest"
)

var (
	simulations = flag.Uint64("simulations", 12, "how many seeds TestSimulation runs")
	firstSeed   = flag.Uint64("seed", 0, "its first seed")
)

const (
	importRows   = 20
	linksPerPage = 3
	pagesPath    = "/v1/example"
)

// style is how an import makes its writes.
type style string

const (
	withLookup style = "steps with Lookup"
	withSteps  style = "steps"
	noSteps    style = "no steps"
)

// importer makes a page and its links for each row.
type importer struct {
	client *lh.Client
	style  style

	// timeLimit is each row's own, or 0.
	timeLimit time.Duration
}

// thing is a page or a link.
type thing struct {
	ID   string `json:"id,omitempty"`
	Name string `json:"name"`
}

// importRow returns the id of the row's page. Odd rows make their links side by side.
func (im importer) importRow(ctx context.Context, row int) (string, error) {
	if im.timeLimit > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, im.timeLimit)
		defer cancel()
	}

	pageID, err := im.create(ctx, pagesPath, fmt.Sprint("page ", row))
	if err != nil {
		return "", err
	}

	errs := make([]error, linksPerPage)
	var links sync.WaitGroup
	for link := range errs {
		links.Go(func() {
			_, errs[link] = im.create(ctx, pagesPath+"/"+pageID+"/links", fmt.Sprint("link ", row, ".", link))
		})
		if row%2 == 0 {
			links.Wait()
		}
	}
	links.Wait()
	return pageID, errors.Join(errs...)
}

func (im importer) create(ctx context.Context, path, name string) (string, error) {
	post := func(ctx context.Context) (string, error) {
		var made thing
		err := im.client.Do(ctx, "POST", path, thing{Name: name}, &made)
		return made.ID, err
	}

	find := func(ctx context.Context) (string, bool, error) {
		var list struct{ Items []thing }
		err := im.client.Do(ctx, "GET", path, nil, &list)
		for _, listed := range list.Items {
			if listed.Name == name {
				return listed.ID, true, nil
			}
		}
		return "", false, err
	}

	switch im.style {
	case withLookup:
		return bulk.Step(ctx, name, post, bulk.Lookup(find))
	case withSteps:
		return bulk.Step(ctx, name, post)
	default:
		return post(ctx)
	}
}

// site is a fake that an importer can write to.
type site struct {
	*fake.Server
	pages, links *fake.Collection
}

func newSite() site {
	server := fake.New()
	return site{
		Server: server,
		pages:  server.AddCollection(pagesPath),
		links:  server.AddCollection(pagesPath + "/{id}/links"),
	}
}

// check compares a job's result with the fake's own record. Nothing may have been made twice,
// and each row that has an id must be whole.
func (s site) check(t *testing.T, pageIDs []string) {
	t.Helper()

	made := map[string]fake.Item{}
	for _, item := range append(s.pages.Items(), s.links.Items()...) {
		var body thing
		require.NoError(t, json.Unmarshal(item.Body, &body))

		_, isDouble := made[body.Name]
		require.False(t, isDouble, "%s was made twice", body.Name)
		made[body.Name] = item
	}

	for row, id := range pageIDs {
		if id == "" {
			continue
		}

		assert.Equal(t, made[fmt.Sprint("page ", row)].ID, id)
		for link := range linksPerPage {
			assert.Equal(t, pagesPath+"/"+id+"/links", made[fmt.Sprint("link ", row, ".", link)].Path)
		}
	}
}

// A seed fixes the troubles and when they come, but not the order of goroutines within one
// instant, nor the client's own jitter.
func TestSimulation(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes a second or more")
	}

	for seed := *firstSeed; seed < *firstSeed+*simulations; seed++ {
		for _, how := range []style{withLookup, withSteps, noSteps} {
			bubble(t, fmt.Sprint("seed ", seed, ", ", how), func(t *testing.T) {
				s := &simulation{
					t:       t,
					site:    newSite(),
					style:   how,
					journal: filepath.Join(t.TempDir(), "job"),
					dice:    rand.New(rand.NewPCG(seed, 0)),
				}
				s.run()
			})
		}
	}
}

// simulation runs one import several times through trouble, and then once in peace.
type simulation struct {
	t       *testing.T
	site    site
	style   style
	journal string
	dice    *rand.Rand
}

func (s *simulation) upTo(limit time.Duration) time.Duration {
	return time.Duration(s.dice.Int64N(int64(limit)))
}

func (s *simulation) run() {
	legs := rand.New(rand.NewPCG(s.dice.Uint64(), 0))
	s.site.SetLatencyFunc(func() time.Duration { return time.Duration(legs.Int64N(int64(200 * time.Millisecond))) })

	for range 6 {
		s.troubledRun()
	}

	s.site.ClearFaults()
	im := importer{client: s.newClient(s.site.Transport()), style: s.style}
	ids, report, err := bulk.Map(s.t.Context(), im.client, upTo(importRows), im.importRow, bulk.Journal(s.journal), new(slowDisk).option())

	// Let the last late writes land.
	time.Sleep(time.Minute)
	s.site.check(s.t, ids)

	if s.style == withLookup {
		require.NoError(s.t, err)
		assert.NotContains(s.t, ids, "")
	}
	assert.Equal(s.t, importRows, report.Done+len(report.Unknown), "%v", err)
}

func (s *simulation) newClient(transport http.RoundTripper) *lh.Client {
	client, err := s.site.Client(lh.WithHTTPClient(&http.Client{Transport: transport}))
	require.NoError(s.t, err)
	return client
}

// troubledRun is one life of the program. It meets faults, and may be stopped, be killed or
// lose power.
func (s *simulation) troubledRun() {
	network := &network{next: s.site.Transport(), dice: rand.New(rand.NewPCG(s.dice.Uint64(), 0))}
	disk := new(slowDisk)

	im := importer{client: s.newClient(network), style: s.style}
	if s.dice.IntN(4) == 0 {
		im.timeLimit = time.Second + s.upTo(20*time.Second)
	}

	s.site.ClearFaults()
	outage := fake.Outage(s.upTo(5*time.Minute), []int{0, 502, 503}[s.dice.IntN(3)])
	outageTimer := time.AfterFunc(s.upTo(5*time.Second), func() { s.site.Inject(outage) })
	defer outageTimer.Stop()

	s.site.Inject(
		fake.Fault{Method: "POST", After: s.dice.IntN(10), Times: 1 + s.dice.IntN(3), AfterHandling: true},
		fake.Fault{Method: "POST", After: s.dice.IntN(20), Status: 500, AfterHandling: s.dice.IntN(2) == 0},
		fake.Fault{Method: "POST", After: s.dice.IntN(20), Status: 422},
		fake.Fault{After: s.dice.IntN(30), Hang: true, AfterHandling: s.dice.IntN(2) == 0},
	)

	ctx, stop := context.WithCancel(s.t.Context())
	defer stop()

	dies := s.dice.IntN(3) > 0
	losesPower := dies && s.dice.IntN(2) == 0
	endTimer := time.AfterFunc(s.upTo(4*time.Minute)>>s.dice.IntN(10), func() {
		// A dead program neither sends nor records anything more.
		if dies {
			network.dead.Store(true)
			disk.fail()
		}
		stop()
	})
	defer endTimer.Stop()

	_, _, err := bulk.Map(ctx, im.client, upTo(importRows), im.importRow,
		bulk.Journal(s.journal), bulk.Workers(1+s.dice.IntN(8)), bulk.Grace(s.upTo(time.Second)), disk.option())
	require.NotContains(s.t, fmt.Sprint(err), "as the journal")

	if losesPower {
		s.cutJournal(disk.written - disk.flushed)
	}
}

// cutJournal loses all or some of the bytes that were not flushed, and may leave zeros for them.
func (s *simulation) cutJournal(unflushed int64) {
	lost := unflushed
	if s.dice.IntN(2) == 0 {
		lost = s.dice.Int64N(unflushed + 1)
	}

	info, err := os.Stat(s.journal)
	require.NoError(s.t, err)
	require.NoError(s.t, os.Truncate(s.journal, info.Size()-lost))

	if s.dice.IntN(2) == 0 {
		require.NoError(s.t, os.Truncate(s.journal, info.Size()+4096))
	}
}

// network now and then drops a write's connection, and delivers the write later all the same.
type network struct {
	next http.RoundTripper
	dead atomic.Bool

	mu   sync.Mutex
	dice *rand.Rand
}

func (n *network) RoundTrip(req *http.Request) (*http.Response, error) {
	if n.dead.Load() {
		return nil, io.ErrClosedPipe
	}

	n.mu.Lock()
	isLate := req.Method == "POST" && req.URL.Path != "/v1/token" && n.dice.IntN(15) == 0
	delay := time.Duration(n.dice.Int64N(int64(29 * time.Second)))
	n.mu.Unlock()

	if !isLate {
		return n.next.RoundTrip(req)
	}

	body, err := io.ReadAll(req.Body)
	if err != nil {
		return nil, err
	}

	// The time limit is for a write that meets a fault that hangs.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(req.Context()), 30*time.Second)
	late := req.Clone(ctx)
	late.Body = io.NopCloser(bytes.NewReader(body))

	time.AfterFunc(delay, func() {
		defer cancel()

		resp, err := n.next.RoundTrip(late)
		if err == nil {
			_ = resp.Body.Close()
		}
	})
	return nil, io.ErrUnexpectedEOF
}
