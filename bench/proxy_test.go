package bench

// This file compares programs that follow the vendor's advice, direct and through the proxy.

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/linkharbor/linkharbor"
	"github.com/linkharbor/linkharbor/linkharbortest"
	localproxy "github.com/linkharbor/linkharbor/proxy"
)

const (
	advisedCallers = 8
	advisedCalls   = 6200
	advisedSeeds   = 3
)

// advisedRun is what came of one run.
type advisedRun struct {
	elapsed time.Duration
	lost    int

	// refusals counts the 429s that callers got, from the service or from the proxy.
	refusals int
	service  linkharbortest.Stats
}

// advisedRoute makes the way from the callers to the fake.
type advisedRoute func(*testing.T, *linkharbortest.Server) http.RoundTripper

func straightToTheFake(_ *testing.T, fake *linkharbortest.Server) http.RoundTripper {
	return fake.Transport()
}

func throughTheProxy(t *testing.T, fake *linkharbortest.Server) http.RoundTripper {
	handler, err := localproxy.New(localproxy.Config{
		KeyID:         linkharbortest.KeyID,
		KeySecret:     linkharbortest.KeySecret,
		BaseURL:       linkharbortest.BaseURL,
		ClientOptions: []linkharbor.Option{linkharbor.WithHTTPClient(&http.Client{Transport: fake.Transport()})},
	})
	require.NoError(t, err)
	t.Cleanup(handler.Close)

	return proxyInMemory{handler}
}

type proxyInMemory struct {
	handler http.Handler
}

func (p proxyInMemory) RoundTrip(req *http.Request) (*http.Response, error) {
	inbound := httptest.NewRequestWithContext(req.Context(), req.Method, req.URL.RequestURI(), req.Body)
	inbound.Header = req.Header

	recorder := httptest.NewRecorder()
	p.handler.ServeHTTP(recorder, inbound)
	return recorder.Result(), nil
}

// withPerfectKnowledge gives the best possible time. It reads the server's counter, and holds a
// request back only while that leaves no room for it.
func withPerfectKnowledge(_ *testing.T, fake *linkharbortest.Server) http.RoundTripper {
	return &counterReader{fake: fake}
}

type counterReader struct {
	fake     *linkharbortest.Server
	inFlight atomic.Int64
}

func (c *counterReader) RoundTrip(req *http.Request) (*http.Response, error) {
	for c.inFlight.Add(1) > int64(c.fake.Remaining()) {
		c.inFlight.Add(-1)
		time.Sleep(10 * time.Millisecond)
	}
	defer c.inFlight.Add(-1)

	return c.fake.Transport().RoundTrip(req)
}

// runAdvised has the callers draw their calls from one queue, in virtual time. The round trip is 80 ms,
// with each leg varying by half, and the run starts at second 17 of the server's minute.
func runAdvised(t *testing.T, route advisedRoute, seed uint64) (run advisedRun) {
	synctest.Test(t, func(t *testing.T) {
		fake := linkharbortest.New()
		legs := rand.New(rand.NewPCG(seed, 0))
		fake.SetLatencyFunc(func() time.Duration { return time.Duration((0.5 + legs.Float64()) * float64(40*time.Millisecond)) })
		via := route(t, fake)

		time.Sleep(17 * time.Second)
		began := time.Now()

		var taken, lost, refusals atomic.Int64
		var callers sync.WaitGroup
		for i := range uint64(advisedCallers) {
			callers.Go(func() {
				caller := advisedCaller{via: via, random: rand.New(rand.NewPCG(seed, 1+i))}
				for taken.Add(1) <= advisedCalls {
					if caller.listPages() != nil {
						lost.Add(1)
					}
				}
				refusals.Add(int64(caller.refusals))
			})
		}
		callers.Wait()

		run = advisedRun{elapsed: time.Since(began), lost: int(lost.Load()), refusals: int(refusals.Load()), service: fake.Stats()}
	})
	return run
}

// advisedCaller is one program. It makes its calls in sequence, renews its token a minute before the
// end, and after a 429 waits as told plus up to 2 s, three times at most. The advice to slow down when
// little remains names no figures, so it is left out.
type advisedCaller struct {
	via    http.RoundTripper
	random *rand.Rand

	token    string
	renewAt  time.Time
	refusals int
}

func (c *advisedCaller) listPages() error {
	const retries = 3

	for attempt := 0; ; attempt++ {
		if err := c.keepTokenFresh(); err != nil {
			return err
		}

		got, err := c.send(http.MethodGet, "/v1/pages", "")
		if err != nil || got.status == http.StatusOK {
			return err
		}
		if got.status != http.StatusTooManyRequests {
			return errors.New("status " + strconv.Itoa(got.status))
		}

		c.refusals++
		if attempt == retries {
			return errors.New("still rate limited")
		}

		seconds := float64(got.RetryAfterSec) + 2*c.random.Float64()
		time.Sleep(time.Duration(seconds * float64(time.Second)))
	}
}

func (c *advisedCaller) keepTokenFresh() error {
	if time.Now().Before(c.renewAt) {
		return nil
	}

	key := fmt.Sprintf(`{"key_id":%q,"key_secret":%q}`, linkharbortest.KeyID, linkharbortest.KeySecret)
	got, err := c.send(http.MethodPost, "/v1/token", key)

	c.token = got.Token
	c.renewAt = time.Now().Add(time.Duration(got.ExpiresIn)*time.Second - time.Minute)
	return err
}

type advisedReply struct {
	status        int
	Token         string `json:"token"`
	ExpiresIn     int    `json:"expires_in"`
	RetryAfterSec int    `json:"retry_after_sec"`
}

func (c *advisedCaller) send(method, path, body string) (advisedReply, error) {
	req, err := http.NewRequest(method, linkharbortest.BaseURL+path, strings.NewReader(body))
	if err != nil {
		return advisedReply{}, err
	}
	req.Header.Set("Authorization", "Bearer "+c.token)

	resp, err := c.via.RoundTrip(req)
	if err != nil {
		return advisedReply{}, err
	}

	got := advisedReply{status: resp.StatusCode}
	err = json.NewDecoder(resp.Body).Decode(&got)
	return got, errors.Join(err, resp.Body.Close())
}

func TestProxyTargets(t *testing.T) {
	for seed := range uint64(advisedSeeds) {
		best := runAdvised(t, withPerfectKnowledge, seed)
		got := runAdvised(t, throughTheProxy, seed)

		require.Zero(t, best.lost+best.refusals)
		assert.Zero(t, got.lost)
		assert.Zero(t, got.refusals)
		assert.Equal(t, linkharbortest.Stats{Exchanges: 1, Calls: advisedCalls}, got.service)
		assert.LessOrEqual(t, got.elapsed.Seconds()/best.elapsed.Seconds(), 1.01)
	}
}

// The job above ends within one token's life.
func TestProxyMakesOneExchangeForEachTokenLife(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fake := linkharbortest.New()
		via := throughTheProxy(t, fake)

		var callers sync.WaitGroup
		for i := range uint64(advisedCallers) {
			callers.Go(func() {
				caller := advisedCaller{via: via, random: rand.New(rand.NewPCG(0, i))}
				for range 120 {
					assert.NoError(t, caller.listPages())
					time.Sleep(30 * time.Second)
				}
			})
		}
		callers.Wait()

		// A token is renewed after 14 minutes, so an hour takes five.
		assert.Equal(t, linkharbortest.Stats{Exchanges: 5, Calls: advisedCallers * 120}, fake.Stats())
	})
}

func TestReportOnTheProxy(t *testing.T) {
	if !*report {
		t.Skip("it only prints a table; ask for it with -report")
	}

	fmt.Println("| 8 callers, 6,200 calls | Seconds | Time, as a multiple of the best | 429s | Exchanges | Calls lost |")
	fmt.Println("|---|---|---|---|---|---|")
	for _, row := range []struct {
		name  string
		route advisedRoute
	}{
		{"direct", straightToTheFake},
		{"through the proxy", throughTheProxy},
	} {
		var seconds, bestSeconds, refusals, exchanges, lost float64
		for seed := range uint64(advisedSeeds) {
			run := runAdvised(t, row.route, seed)
			seconds += run.elapsed.Seconds() / advisedSeeds
			bestSeconds += runAdvised(t, withPerfectKnowledge, seed).elapsed.Seconds() / advisedSeeds
			refusals += float64(run.service.RateLimited) / advisedSeeds
			exchanges += float64(run.service.Exchanges) / advisedSeeds
			lost += float64(run.lost) / advisedSeeds
		}
		fmt.Printf("| %s | %.1f | %.4f | %.0f | %.0f | %.0f |\n", row.name, seconds, seconds/bestSeconds, refusals, exchanges, lost)
	}
}
