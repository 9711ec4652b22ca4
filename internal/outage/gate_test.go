package outage

import (
	"fmt"
	"net/http"
	"net/url"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/linkharbor/linkharbor/internal/job"
	"github.com/linkharbor/linkharbor/internal/patience"
	"github.com/linkharbor/linkharbor/internal/roundtrip"
	"github.com/linkharbor/linkharbor/internal/routes"
)

var lostWrite = Evidence{MayHaveRun: true}

func get(path string) *roundtrip.Request {
	return &roundtrip.Request{Method: http.MethodGet, URL: url.URL{Path: path}}
}

func newGate() *Gate {
	return New(Config{Retries: 5, PageList: get("/v1/pages")})
}

func read(path string) *Call {
	return &Call{Route: routes.Of(http.MethodGet, path), Repeatable: true}
}

func write(path string) *Call {
	return &Call{Route: routes.Of(http.MethodPost, path), Write: true}
}

// closeRoute has new calls fail until their route is closed.
func closeRoute(g *Gate, call func(string) *Call, path string, e Evidence) {
	for g.TroubleFor(call(path)) == nil {
		g.Failed(call(path), Pass{}, e)
	}
}

// enter returns the next pass of c, and how many seconds it waited for it.
func enter(t *testing.T, g *Gate, c *Call) (Pass, float64) {
	t.Helper()

	start := time.Now()
	pass, err := g.Enter(t.Context(), c, &patience.Patience{Limits: patience.Limits{MaxWait: 24 * time.Hour}}, func(time.Duration) {})
	require.NoError(t, err)
	return pass, time.Since(start).Seconds()
}

func TestWhatClosesARoute(t *testing.T) {
	for name, c := range map[string]struct {
		calls    string // who fails, in order
		kind     Call
		evidence Evidence
		apart    time.Duration
		closes   bool
	}{
		"five failures of three calls": {calls: "ababc", closes: true},
		"four failures":                {calls: "abcd"},
		"two calls":                    {calls: "abababab"},
		"one exchange of many calls":   {calls: "abcdefgh", evidence: Evidence{Exchange: 1}},
		"failures far apart":           {calls: "abcdefgh", apart: time.Hour},
		"two lost writes":              {calls: "ab", evidence: lostWrite},
		"three lost writes":            {calls: "abc", evidence: lostWrite, closes: true},
		"one call of a job":            {calls: "aaa", kind: Call{Situation: job.Situation{InJob: true}}, closes: true},
		"however slow its attempts":    {calls: "aaa", kind: Call{Situation: job.Situation{InJob: true}}, apart: time.Hour, closes: true},
	} {
		synctest.Test(t, func(t *testing.T) {
			g := newGate()
			calls := map[rune]*Call{}

			for _, who := range c.calls {
				if calls[who] == nil {
					call := c.kind
					call.Route = routes.Of(http.MethodGet, "/v1/rows/1")
					calls[who] = &call
				}

				time.Sleep(c.apart)
				g.Failed(calls[who], Pass{}, c.evidence)
			}
			assert.Equal(t, c.closes, len(g.routes.closed) > 0, name)
		})
	}
}

func TestChecksAreDueByTheClockThoughNoneReturns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newGate()
		closeRoute(g, read, "/v1/rows/1", Evidence{})

		for _, gap := range []float64{0, 0.5, 1, 2, 4, 5, 5} {
			pass, waited := enter(t, g, read("/v1/rows/1"))
			assert.NotNil(t, pass.Check)
			assert.InDelta(t, gap, waited, 1e-9)
		}
	})
}

func TestAnInquiryThatHasNotLeft(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newGate()
		c := read("/v1/rows/1")
		closeRoute(g, read, "/v1/rows/1", Evidence{})

		first, _ := enter(t, g, c)
		g.Unused(first)
		second, waited := enter(t, g, c)
		assert.Zero(t, waited, "it is replaced at once if it is given back")

		third, _ := enter(t, g, c)
		_, secondIsGood := g.Confirm(c, second)
		_, thirdIsGood := g.Confirm(c, third)
		assert.False(t, secondIsGood, "and by the next that is due")
		assert.True(t, thirdIsGood)
	})
}

func TestWhichRequestChecks(t *testing.T) {
	g := newGate()
	g.Answered(read("/v1/rows/7"), Pass{}, get("/v1/rows/7"))

	for want, c := range map[string]*Call{"/v1/rows/7": read("/v1/rows/alice"), "/v1/pages": write("/v1/rows/7")} {
		check, found := g.CheckFor(c)
		require.True(t, found)
		assert.Equal(t, want, check.URL.Path)
	}
}

func TestRoutesShareACheck(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newGate()
		closeRoute(g, write, "/v1/rows", lostWrite)
		closeRoute(g, write, "/v1/links", lostWrite)

		pass, _ := enter(t, g, write("/v1/rows"))
		g.Failed(new(Call), pass, Evidence{})

		pass, waited := enter(t, g, write("/v1/links"))
		assert.InDelta(t, 0.5, waited, 1e-9, "the first check counted for both")

		g.Answered(new(Call), pass, nil)
		assert.Nil(t, g.Trouble())
	})
}

func TestTheTrialsOfARouteOnTrial(t *testing.T) {
	for _, fromService := range []bool{true, false} {
		synctest.Test(t, func(t *testing.T) {
			g := newGate()
			evidence := Evidence{MayHaveRun: true, FromService: fromService}
			closeRoute(g, write, "/v1/rows", evidence)

			check, _ := enter(t, g, write("/v1/rows"))
			g.Answered(new(Call), check, nil)

			var waitedSoFar float64
			for range 24 {
				c := write("/v1/rows")
				trial, waited := enter(t, g, c)
				require.Nil(t, trial.Check)

				want := max(waitedSoFar/4, 2)
				if fromService {
					want = min(want, 10)
				}
				assert.InDelta(t, want, waited, 1e-6)

				waitedSoFar += waited
				g.Failed(c, trial, evidence)
			}
		})
	}
}

func TestAReplyFromBeforeARouteClosedDoesNotOpenIt(t *testing.T) {
	g := newGate()
	slow := write("/v1/rows")
	pass, _ := enter(t, g, slow)

	closeRoute(g, write, "/v1/rows", lostWrite)
	g.Answered(slow, pass, nil)
	assert.NotNil(t, g.Trouble())
}

func TestHowWideARouteIs(t *testing.T) {
	t.Run("a broken endpoint does not close its neighbour", func(t *testing.T) {
		g := newGate()
		closeRoute(g, write, "/v1/pages/home/links", lostWrite)

		assert.NotNil(t, g.TroubleFor(write("/v1/pages/about/links")))
		assert.Nil(t, g.TroubleFor(write("/v1/pages/home/blocks")))
	})

	t.Run("ids that look like words do not each make their own", func(t *testing.T) {
		g := newGate()
		for _, name := range []string{"ant", "bee", "cat"} {
			g.Failed(write("/v1/rows/by-name/"+name), Pass{}, lostWrite)
		}
		assert.NotNil(t, g.TroubleFor(write("/v1/rows/by-name/dog")))
	})
}

func TestTheTableIsBounded(t *testing.T) {
	g := newGate()
	closeRoute(g, write, "/v1/rows", lostWrite)

	for i := range 10 * maxRoutes {
		g.Answered(read(fmt.Sprint("/v1/resource", i)), Pass{}, nil)
	}
	assert.NotNil(t, g.TroubleFor(write("/v1/rows")), "a closed route outlasts the open ones")

	for i := range 10 * maxRoutes {
		closeRoute(g, write, fmt.Sprint("/v1/resource", i), lostWrite)
	}
	assert.LessOrEqual(t, len(g.routes.byKey), maxRoutes)
	assert.LessOrEqual(t, len(g.routes.closed), maxRoutes)
}
