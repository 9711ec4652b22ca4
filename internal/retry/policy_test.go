package retry

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestDecide(t *testing.T) {
	const s, never = time.Second, -1
	now := time.Unix(1e9, 0)
	read, write := Call{Repeatable: true}, Call{}
	lost, throttled := Outcome{Class: Transient, Sent: true, MayHaveRun: true}, Outcome{Class: Throttled, Sent: true, Wait: 30 * s}
	for name, c := range map[string]struct {
		call Call
		last Outcome
		want time.Duration // with the most jitter
	}{
		"a final outcome":                  {read, Outcome{}, never},
		"a lost read":                      {read, lost, s / 2},
		"its backoff doubles":              {Call{Repeatable: true, Retries: Counts{Transient: 3}}, lost, 4 * s},
		"and ends":                         {Call{Repeatable: true, Retries: Counts{Transient: 5}}, lost, never},
		"a lost write":                     {write, lost, never},
		"a write that never left":          {write, Outcome{Class: Transient}, s / 2},
		"a 429 has its own count":          {Call{Retries: Counts{Transient: 5}}, throttled, 32 * s},
		"a 429 with NoWait":                {Call{NoWait: true}, throttled, never},
		"a wait past the deadline":         {Call{Deadline: now.Add(30 * s)}, throttled, never},
		"jitter gives way to the deadline": {Call{Deadline: now.Add(31 * s)}, throttled, 30*s + s/2},
		"a wait past the maximum":          {write, Outcome{Class: Throttled, Wait: time.Hour}, never},
		"a stale connection":               {write, Outcome{Class: Stale}, 0},
	} {
		policy := Default()
		wait, again := policy.Decide(c.call, c.last, Orders{}, now, 1)
		if !again {
			wait = never
		}
		assert.Equal(t, c.want, wait, name)
	}
}

func TestDecideFollowsOrders(t *testing.T) {
	const never = -1
	now := time.Unix(1e9, 0)
	spent := Call{Retries: Counts{Transient: 5}}

	for name, c := range map[string]struct {
		call   Call
		last   Outcome
		orders Orders
		want   time.Duration
	}{
		"a shared failure names the time": {Call{}, Outcome{Class: Transient}, Orders{NotBefore: now.Add(7 * time.Second)}, 7 * time.Second},
		"the gate spaces a held call":     {spent, Outcome{Class: Transient, Wait: time.Hour}, Orders{Held: true, Free: true}, 0},
		"which can run out of retries":    {spent, Outcome{Class: Transient}, Orders{Held: true}, never},
		"and repeats no lost write":       {Call{}, Outcome{Class: Transient, MayHaveRun: true}, Orders{Held: true, Free: true}, never},
	} {
		policy := Default()
		wait, again := policy.Decide(c.call, c.last, c.orders, now, 1)
		if !again {
			wait = never
		}
		assert.Equal(t, c.want, wait, name)
	}
}

type statuses []int

func (s *statuses) Next() (status int, wait time.Duration, again bool) {
	status, *s = (*s)[0], (*s)[1:]
	return status, time.Second, len(*s) > 0
}

func TestLoopGoesByTheAttemptsAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		require.NoError(t, Loop(t.Context(), &statuses{200, 302, 0, 429, 0}))
		assert.Equal(t, 4*time.Second, time.Since(start))

		ctx, cancel := context.WithTimeout(t.Context(), time.Second/2)
		defer cancel()
		assert.ErrorIs(t, Loop(ctx, &statuses{503, 200}), context.DeadlineExceeded)
	})
}
