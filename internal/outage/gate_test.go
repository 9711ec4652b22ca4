package outage

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/linkharbor/linkharbor/internal/routes"
)

func TestWhatCloses(t *testing.T) {
	now := time.Unix(1e9, 0)
	for name, c := range map[string]struct {
		calls   string // who fails, in order
		failure Evidence
		apart   time.Duration
		closed  bool
	}{
		"five failures of three calls": {calls: "ababc", closed: true},
		"four failures":                {calls: "abcd"},
		"two calls":                    {calls: "abababab"},
		"one exchange of many calls":   {calls: "abcdefgh", failure: Evidence{Shared: now}},
		"failures far apart":           {calls: "abcdefgh", apart: time.Hour},
		"one Retry-After":              {calls: "a", failure: Evidence{Wait: time.Second}, closed: true},
	} {
		var s streak
		var calls [128]Call
		for i, call := range c.calls {
			s.fail(&calls[call], c.failure, failuresToClose, now.Add(time.Duration(i)*c.apart))
		}
		assert.Equal(t, c.closed, s.closed, name)
	}
}

func closedGate() *Gate {
	g := New(5, time.Hour)
	for range failuresToClose {
		g.Failed(new(Call), Pass{}, Evidence{})
	}
	return g
}

func enter(t *testing.T, g *Gate, c Call) (Pass, float64) {
	start := time.Now()
	pass, err := g.Enter(t.Context(), &c, func(time.Duration) {})
	require.NoError(t, err)
	return pass, time.Since(start).Seconds()
}

func TestGapsGrowThoughNoProbeReturns(t *testing.T) {
	for repeatable, want := range map[bool][]float64{true: {0.5, 1, 2, 4, 5, 5}, false: {1.5, 3, 6, 12, 15, 15}} {
		synctest.Test(t, func(t *testing.T) {
			g := closedGate()
			for _, gap := range want {
				_, waited := enter(t, g, Call{Repeatable: repeatable})
				assert.Equal(t, gap, waited)
			}
			assert.Nil(t, g.timer, "no timer at rest")
		})
	}
}

func TestPasses(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := closedGate()
		first, _ := enter(t, g, Call{})
		g.Unused(first)
		second, waited := enter(t, g, Call{})
		assert.Zero(t, waited, "an unused probe is replaced at once")
		third, _ := enter(t, g, Call{})
		_, good := g.Check(new(Call), second)
		assert.False(t, good, "a later probe replaces one that has not left")

		for route := range uint64(maxTrials + 1) {
			_, waited := enter(t, g, Call{Route: routes.Route{route + 1}})
			assert.Equal(t, route == maxTrials, waited > 0, "a few new routes go at once")
		}
		g.Answered(Pass{})
		assert.NotNil(t, g.Down(), "an answer to an earlier request proves nothing")
		g.Answered(third)
		assert.Nil(t, g.Down())
	})
}
