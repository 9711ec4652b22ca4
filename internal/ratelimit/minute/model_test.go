package minute

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/linkharbor/linkharbor/internal/ratelimit/rule"
	"github.com/linkharbor/linkharbor/internal/wire"
)

// rig drives a Model by hand, on a limit of 600.
type rig struct {
	Model
	at   rule.Moment
	used int // of this minute, by anyone
}

var midnight = time.Unix(0, 0).Add(1e6 * time.Hour)

func startAt(second float64) *rig {
	r := &rig{Model: Model{Config: Config{Brake: 0.5}}}
	r.moveTo(second).Arrive(r.at)
	return r
}

func (r *rig) moveTo(second float64) *rig {
	now := midnight.Add(time.Duration(second * float64(time.Second)))
	if !now.Truncate(time.Minute).Equal(r.at.Now.Truncate(time.Minute)) {
		r.used = 0
	}
	r.at.Now, r.at.Date = now, now
	return r
}

func (r *rig) second() float64 { return r.at.Now.Sub(midnight).Seconds() }

func (r *rig) send(urgent bool) uint64 {
	r.Advance(r.at)
	r.at.Sends++
	r.Send(urgent, r.at)
	return r.at.Sends
}

func (r *rig) reply(serial uint64, result rule.Result, wait time.Duration) *rig {
	r.Finish(serial, rule.Reply{Result: result, Sent: r.at.Now, Wait: wait, QuotaHeaders: wire.QuotaHeaders{Rate: wire.Rate{Limit: 600, Remaining: 600 - r.used}}}, r.at)
	return r
}

// trade makes n requests over some seconds, while others spend theirs evenly.
func (r *rig) trade(n, theirs int, seconds float64) *rig {
	for i := range n {
		r.used += 1 + theirs*(i+1)/n - theirs*i/n
		r.reply(r.send(false), rule.Served, 0).moveTo(r.second() + seconds/float64(n))
	}
	return r
}

func (r *rig) refused(wait time.Duration) *rig {
	r.used = 600
	return r.reply(r.send(false), rule.Throttled, wait)
}

func (r *rig) verdict(req rule.Request) (rule.Cause, float64) {
	r.Advance(r.at)
	v := r.Judge(req, false, r.at)
	return v.Cause, max(v.Until.Sub(r.at.Now).Seconds(), 0)
}

func (r *rig) cause() rule.Cause {
	cause, _ := r.verdict(rule.Request{})
	return cause
}

// burst sends all that may go at once.
func (r *rig) burst() (n int) {
	for ; n < 100 && r.cause() == rule.None; n++ {
		r.send(false)
	}
	return n
}

// run sends back to back, and returns the room that is left at the first long wait.
func (r *rig) run() int {
	for {
		if _, wait := r.verdict(rule.Request{}); wait > 0.09 {
			return 600 - r.used
		} else if wait > 0 {
			r.moveTo(r.second() + wait + 1e-6)
		} else {
			r.trade(1, 0, 0.001)
		}
	}
}

// besideEager has met eager users in its first window, and stands at the start of a later one.
func besideEager(minute float64) *rig {
	r := startAt(0)
	for m := range int(minute) {
		r.moveTo(float64(m)*60).trade(50, 100, 1).trade(200, 200, 58)
	}
	return r.moveTo(minute * 60)
}

func TestRulesOfTheCounter(t *testing.T) {
	t.Run("room counts requests in flight, and those that brought no reading", func(t *testing.T) {
		r := startAt(30)
		r.used = 596
		r.trade(1, 0, 0)
		r.Finish(r.send(false), rule.Reply{Result: rule.Failed}, r.at)
		r.send(false)
		assert.NotEqual(t, rule.Empty, r.cause())
		r.send(false)
		assert.Equal(t, rule.Empty, r.cause())
	})
	t.Run("hold", func(t *testing.T) {
		cause, wait := startAt(10).refused(7 * time.Second).verdict(rule.Request{Urgent: true})
		assert.Equal(t, rule.Hold, cause)
		assert.Equal(t, 7.0, wait)
	})
	t.Run("probe", func(t *testing.T) {
		r := startAt(10)
		assert.Equal(t, 1, r.burst())
		assert.Equal(t, 100, r.moveTo(11).burst(), "it hangs")
		assert.Equal(t, 1, startAt(10).trade(5, 0, 0).moveTo(60).burst(), "a new window")
	})
	t.Run("slow start", func(t *testing.T) {
		assert.Equal(t, 100, startAt(10).trade(1, 0, 0).burst())
		assert.Equal(t, 3, startAt(10).trade(1, 5, 0).trade(2, 0, 0).burst())
	})
	t.Run("slow start ends by the clock", func(t *testing.T) {
		plenty := startAt(10).trade(1, 5, 0)
		assert.Equal(t, 1, plenty.burst())
		assert.Equal(t, 100, plenty.moveTo(11).burst())

		scarce := startAt(50).trade(1, 400, 0.1)
		assert.Equal(t, 1, scarce.burst())
		assert.Equal(t, 1, scarce.moveTo(51.1).burst())
	})
	t.Run("a request that later replies have overtaken holds nothing up", func(t *testing.T) {
		r := startAt(50).trade(1, 400, 0)
		r.send(false)
		r.trade(1, 0, 0.1).send(false)
		assert.Equal(t, rule.None, r.moveTo(50.2).cause())
	})
	t.Run("a run of bare failures is not taken for spent budget", func(t *testing.T) {
		r := startAt(10).trade(1, 589, 0)
		for range 10 {
			r.Finish(r.send(true), rule.Reply{Result: rule.Failed}, r.at)
		}
		assert.Zero(t, r.Judge(rule.Request{Urgent: true}, false, r.at))
	})
	t.Run("no figures", func(t *testing.T) {
		for bare, want := range map[int]int{1: widthWithNoQuota, bareRepliesToUnmeter: 100} {
			r := startAt(10)
			for range bare {
				r.Finish(r.send(false), rule.Reply{Result: rule.Served}, r.at)
			}
			assert.Equal(t, want, r.burst())
		}
	})
	t.Run("look again", func(t *testing.T) {
		waitOf := func(r *rig) float64 { _, wait := r.verdict(rule.Request{}); return wait }
		assert.Equal(t, 50.0, waitOf(startAt(10).trade(1, 599, 0)))
		assert.Equal(t, 5.0, waitOf(startAt(1).trade(1, 599, 0)), "as the window begins")
		r := startAt(10).trade(100, 0, 0)
		r.used = 0
		assert.Equal(t, 5.0, waitOf(r.trade(1, 0, 0).trade(1, 598, 0)), "after an early reset")
	})
	t.Run("an empty counter that keeps other windows is not probed as our minute turns", func(t *testing.T) {
		r := startAt(10).trade(100, 0, 0)
		r.used = 0
		r.trade(1, 0, 0).moveTo(59).trade(1, 598, 0)

		cause, wait := r.moveTo(60).verdict(rule.Request{})
		assert.Equal(t, rule.Empty, cause)
		assert.Equal(t, 4.0, wait)
		assert.Equal(t, rule.None, r.moveTo(64).cause())
	})
	t.Run("reset and trickle", func(t *testing.T) {
		r := startAt(10).trade(599, 0, 0)
		r.used = 0
		assert.Equal(t, rule.None, r.trade(1, 0, 0).cause())
		_, wait := r.trade(598, 0, 0).verdict(rule.Request{})
		assert.Equal(t, 5.0, wait)

		r.moveTo(11).used = 0
		_, wait = r.trade(1, 0, 0).trade(1, 598, 0).verdict(rule.Request{})
		assert.Equal(t, 1.0, wait, "sooner if it refills often")
	})
	t.Run("phase", func(t *testing.T) {
		r := startAt(10).trade(10, 0, 0).refused(20 * time.Second).moveTo(30)
		r.used = 0
		assert.Zero(t, r.trade(1, 0, 0).Status(r.at).Time.Second())
	})
	t.Run("second chance", func(t *testing.T) {
		r := startAt(10).trade(20, 40, 0.1).moveTo(20)
		assert.Equal(t, rule.None, r.cause())
		_, wait := r.verdict(rule.Request{WasThrottled: true})
		assert.Equal(t, 40.0, wait)
	})
}

func TestRulesOfSharing(t *testing.T) {
	t.Run("brake", func(t *testing.T) {
		assert.Equal(t, rule.None, startAt(10).trade(300, 0, 0).cause())
		assert.Equal(t, rule.Brake, startAt(10).trade(301, 0, 0).cause())
	})
	t.Run("unseen users", func(t *testing.T) {
		assert.InDelta(t, 55, startAt(0).run(), 25)
		assert.InDelta(t, 22, startAt(0).trade(300, 0, 59).moveTo(60).run(), 6, "after a minute's watching")
		sole := startAt(0)
		sole.Config.Brake = 0
		assert.Zero(t, sole.run())
	})
	t.Run("forecast", func(t *testing.T) {
		assert.InDelta(t, 180, startAt(0).trade(100, 100, 59).moveTo(60).trade(1, 0, 3).run(), 30)
		quiet := startAt(0)
		for minute := range 5 {
			quiet.moveTo(float64(minute)*60).trade(100, 0, 59)
		}
		assert.Greater(t, quiet.moveTo(300).trade(100, 20, 6).run(), 150, "this window's rate counts at once")
		assert.Greater(t, quiet.trade(50, 150, 50).moveTo(360).trade(1, 0, 3).run(), 170, "and a quiet past gives way")
	})
	t.Run("our urgent calls are forecast too", func(t *testing.T) {
		r := startAt(0).trade(1, 0, 0)
		for second := range 30 {
			r.used++
			r.reply(r.moveTo(float64(second)).send(true), rule.Served, 0)
		}
		assert.Greater(t, r.run(), 50)
	})
	t.Run("margin, carried into the next window", func(t *testing.T) {
		r := startAt(59).trade(1, 540, 0).trade(1, 30, 0)
		cause, wait := r.moveTo(59.99).verdict(rule.Request{})
		assert.Equal(t, rule.Others, cause)
		assert.InDelta(t, 0.01, wait, 1e-6)
		assert.Equal(t, rule.Others, r.moveTo(119.99).trade(1, 570, 0).cause())
	})
	t.Run("a crowd has requests in flight too, and shares the brake's pace", func(t *testing.T) {
		s := allowance{limit: 600, room: 290, left: time.Minute, newBurst: true, others: &others{eager: true, lately: 10, readings: 1}}
		assert.Zero(t, s.judge(midnight))
		s.unanswered = 2
		assert.Equal(t, rule.Others, s.judge(midnight).Cause)
		s.brake = 1
		alone := s
		alone.others = new(others)
		assert.Greater(t, s.brakeGap(), 10*alone.brakeGap())
	})
	t.Run("listen", func(t *testing.T) {
		afterContest := func() *rig { return startAt(0).trade(400, 1, 59).moveTo(60) }
		assert.Greater(t, afterContest().run(), 500)
		assert.Equal(t, rule.Others, afterContest().trade(100, 100, 15).cause(), "for as long as others keep pace")
		assert.Equal(t, rule.None, afterContest().trade(100, 0, 5).cause())
		assert.Less(t, startAt(0).trade(100, 1, 59).moveTo(60).run(), 100, "not after a minute with budget to spare")
	})
	t.Run("a loud steady user is no eager one", func(t *testing.T) {
		assert.False(t, startAt(0).trade(60, 140, 10).others.eager)
	})
	t.Run("a light caller gives way to nobody", func(t *testing.T) {
		r := startAt(0).trade(1, 0, 10)
		r.Arrive(r.at)
		r.trade(1, 400, 0)
		assert.Equal(t, rule.None, r.cause())
		assert.Equal(t, rule.Others, r.trade(17, 0, 0).cause(), "until its savings are spent")
	})
	t.Run("a new client has full savings after its first rest, and then earns by the second", func(t *testing.T) {
		var s savings
		s.earn(time.Time{}, midnight, 0)
		assert.Zero(t, s.requests, "it may be a job")

		s.earn(midnight, midnight.Add(time.Second), 600)
		assert.InDelta(t, 18, s.requests, 0.01)

		s.requests = 0
		s.earn(midnight, midnight.Add(2*time.Second), 600)
		assert.InDelta(t, 2, s.requests, 0.01)
	})
	t.Run("on a small limit, savings cover a bunch of calls but never much of the limit", func(t *testing.T) {
		assert.InDelta(t, 5, fullSavings(100), 0.01)
		assert.InDelta(t, 2, fullSavings(20), 0.01)
	})
	t.Run("a bare failure hides nobody", func(t *testing.T) {
		r := startAt(0).trade(1, 0, 0)
		r.Finish(r.send(false), rule.Reply{Result: rule.Failed}, r.at)
		assert.Equal(t, 1.0, r.trade(1, 1, 0).others.spent)
	})
	t.Run("race", func(t *testing.T) {
		assert.InDelta(t, 270, startAt(0).trade(50, 100, 0.1).run(), 25, "in the first window")
		assert.Equal(t, rule.None, besideEager(1).trade(60, 90, 0.1).cause(), "or with others")
	})
	t.Run("turns", func(t *testing.T) {
		assert.Greater(t, besideEager(1).trade(10, 10, 0.1).run(), 500, "a short job does not run ahead alone")
		assert.Equal(t, rule.None, besideEager(1).trade(20, 20, 0.1).cause())
		assert.Equal(t, rule.Others, besideEager(4).trade(20, 20, 0.1).cause(), "and a long one does not begin")
	})
	t.Run("no wait for a first reading after a 429", func(t *testing.T) {
		r := besideEager(4).refused(time.Minute).moveTo(300)
		assert.Equal(t, rule.None, r.trade(20, 20, 0.1).cause())
	})
	t.Run("a 429 shows others", func(t *testing.T) {
		assert.Greater(t, startAt(0).trade(300, 0, 1).refused(59*time.Second).moveTo(60).run(), 500)
	})
	t.Run("eager users that have gone are forgotten", func(t *testing.T) {
		assert.Less(t, besideEager(1).trade(40, 0, 4).run(), 60)
		assert.Less(t, besideEager(1).moveTo(600).run(), 100, "also after a long rest")
	})
}

func TestLessRemainingNeverGivesAShorterWait(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes a second or more")
	}

	random := rand.New(rand.NewPCG(1, 0))
	for range 300 {
		o := others{spent: random.ExpFloat64() * 50, watched: random.Float64(), lately: float64(random.IntN(3)) * random.ExpFloat64(), readings: 1, eager: random.IntN(2) == 0}
		s := allowance{
			limit: float64(1 + random.IntN(1000)), unanswered: float64(random.IntN(16)), brake: random.Float64(), newBurst: random.IntN(2) == 0,
			left: time.Duration(random.Int64N(int64(time.Minute))), others: &o,
		}
		var wait, gap time.Duration
		for s.room = s.limit; s.room >= 1; s.room-- {
			next := min(max(s.judge(midnight).Until.Sub(midnight), 0), s.left)
			require.GreaterOrEqual(t, next, wait, "%+v", s)
			require.GreaterOrEqual(t, s.brakeGap(), gap, "%+v", s)
			wait, gap = next, s.brakeGap()
		}
	}
}
