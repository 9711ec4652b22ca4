package integration_test

import (
	"bytes"
	"context"
	"log/slog"
	"net/http"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	lh "github.com/linkharbor/linkharbor"
	fake "github.com/linkharbor/linkharbor/linkharbortest"
)

// All these tests run in a bubble, which fails if a goroutine is left waiting when the test ends.

// liveRig is an ingestRig with a live card, which is closed when the test ends.
type liveRig struct {
	ingestRig
	live     *lh.LiveCard
	failures *recorder[error]
}

func newLiveRig(t *testing.T, opts ...lh.Option) liveRig {
	r := liveRig{ingestRig: newIngestRig(t, opts...), failures: new(recorder[error])}
	r.live = r.newLive(lh.LiveOnFailure(r.failures.add))
	return r
}

func (r ingestRig) newLive(opts ...lh.LiveOption) *lh.LiveCard {
	live := r.client.Live(opts...)
	r.t.Cleanup(func() { _ = closeLiveWithin(live, 0) })
	return live
}

func closeLiveWithin(live *lh.LiveCard, limit time.Duration) error {
	ctx, cancel := context.WithTimeout(context.Background(), limit)
	defer cancel()
	return live.Close(ctx)
}

// set sets the card with that number, and lets the live card get as far as it can.
func (r liveRig) set(n int) {
	require.NoError(r.t, r.live.Set(numberedCard(n)))
	synctest.Wait()
}

// letPass moves the clock on, and lets all that is due by then happen.
func letPass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func (r ingestRig) eventTypes() []string {
	var types []string
	for _, event := range r.IngestedEvents() {
		types = append(types, event.Type)
	}
	return types
}

func (r ingestRig) assertRequestsASecondApart() {
	requests := r.Requests()
	for i := 1; i < len(requests); i++ {
		require.GreaterOrEqual(r.t, requests[i].At.Sub(requests[i-1].At), time.Second)
	}
}

func TestALiveCardSends(t *testing.T) {
	bubble(t, "at once, and then the newest state each second", func(t *testing.T) {
		r := newLiveRig(t)
		for n := 1; n <= 25; n++ {
			r.set(n)
			letPass(100 * time.Millisecond)
		}
		letPass(time.Second)

		assert.Equal(t, []int{1, 10, 20, 25}, r.history())
		r.assertRequestsASecondApart()
	})

	bubble(t, "nothing for an equal state", func(t *testing.T) {
		r := newLiveRig(t)
		for range 60 {
			r.set(1)
			require.NoError(t, r.live.Set(&lh.GameServer{Online: true, PlayersOnline: 1, Name: " "}))
			letPass(time.Second)
		}
		require.NoError(t, r.live.Close(t.Context()))
		assert.Equal(t, 1, r.Stats().Calls)
	})

	bubble(t, "the card as it was when it was set", func(t *testing.T) {
		r := newLiveRig(t)
		r.set(1)
		card := &lh.GameServer{Players: []string{"ann"}}
		require.NoError(t, r.live.Set(card))
		card.Players[0] = "bob"
		letPass(time.Second)
		assert.Contains(t, string(r.IngestedState()), "ann")

		require.NoError(t, r.live.Set(card))
		letPass(time.Second)
		assert.Contains(t, string(r.IngestedState()), "bob")
	})

	bubble(t, "for many goroutines, none of which waits", func(t *testing.T) {
		r := newLiveRig(t)
		r.SetLatency(300 * time.Millisecond)
		start := time.Now()
		var setters sync.WaitGroup
		for g := range 20 {
			setters.Go(func() {
				for i := range 50 {
					assert.NoError(t, r.live.Set(numberedCard(g*100+i)))
					time.Sleep(100 * time.Millisecond)
				}
			})
		}
		setters.Wait()
		assert.Equal(t, 5*time.Second, time.Since(start))

		r.set(9999)
		require.NoError(t, r.live.Close(t.Context()))
		assert.Equal(t, 9999, r.shown())
		r.assertRequestsASecondApart()
	})

	bubble(t, "on a slow link while the state keeps changing", func(t *testing.T) {
		r := newLiveRig(t)
		r.SetLatency(6 * time.Second)
		for n := 1; n <= 120; n++ {
			r.set(n)
			letPass(500 * time.Millisecond)
		}
		assert.Greater(t, r.shown(), 90)
		assert.Empty(t, r.failures.take())
	})

	bubble(t, "a new state past its own request that hangs", func(t *testing.T) {
		r := newLiveRig(t)
		r.Inject(fake.Fault{Hang: true})
		r.set(1)
		r.set(2)
		letPass(time.Second)
		assert.Equal(t, []int{2}, r.history())
	})

	bubble(t, "one event when replies are lost", func(t *testing.T) {
		r := newLiveRig(t)
		r.Inject(fake.Fault{AfterHandling: true, Times: 3})
		r.set(1)
		letPass(time.Minute)
		assert.Equal(t, []int{1}, r.history())
		assert.Equal(t, 4, r.Stats().Calls)
	})

	bubble(t, "signed", func(t *testing.T) {
		r := newLiveRig(t, lh.WithSigningKey("key"))
		r.SetSigningKey("key")
		r.RequireSignature(true)
		r.set(1)
		assert.Equal(t, 1, r.shown())
	})
}

func TestALiveCardRefuses(t *testing.T) {
	bubble(t, "a bad card, and keeps the one before", func(t *testing.T) {
		r := newLiveRig(t)
		r.set(1)
		r.set(2)
		for _, card := range []lh.Card{nil, (*lh.GameServer)(nil), lh.GameServer{URL: "ftp://a.test"}} {
			require.ErrorIs(t, r.live.Set(card), lh.ErrValidation)
		}
		require.NoError(t, r.live.Close(t.Context()))
		assert.Equal(t, []int{1, 2}, r.history())
	})

	bubble(t, "invalid options", func(t *testing.T) {
		r := newIngestRig(t)
		for want, opt := range map[string]lh.LiveOption{
			"zero LiveOption":  {},
			"not 0s":           lh.LiveHeartbeat(0),
			"not -1m0s":        lh.LiveHeartbeat(-time.Minute),
			"not 300ns":        lh.LiveHeartbeat(300),
			"needs a function": lh.LiveOnFailure(nil),
		} {
			live := r.client.Live(opt)
			require.ErrorContains(t, live.Set(numberedCard(1)), want)
			require.ErrorContains(t, live.Close(t.Context()), want)
		}
		assert.Empty(t, r.Requests())
	})
}

func TestAHeartbeat(t *testing.T) {
	bubble(t, "comes 5 minutes after the last state", func(t *testing.T) {
		r := newLiveRig(t)
		r.set(1)
		letPass(4 * time.Minute)
		r.set(2)
		letPass(5*time.Minute - time.Second)
		assert.Equal(t, []int{1, 2}, r.history())

		letPass(5*time.Minute + time.Second)
		assert.Equal(t, []int{1, 2, 2, 2}, r.history())
		assert.Equal(t, []string{"state.updated", "state.updated", "heartbeat", "heartbeat"}, r.eventTypes())
	})

	bubble(t, "keeps the state of a Send alive, without its name or data", func(t *testing.T) {
		r := newIngestRig(t)
		require.NoError(t, r.newLive(lh.LiveHeartbeat(time.Minute)).Set(numberedCard(1)))
		letPass(30 * time.Second)
		_, err := r.client.Send(t.Context(), lh.Event{
			Name: "player.joined", Data: map[string]any{"player": "ann"}, State: numberedCard(2),
		})
		require.NoError(t, err)
		letPass(time.Minute)

		assert.Equal(t, []int{1, 2, 2}, r.history())
		assert.Equal(t, []string{"state.updated", "player.joined", "heartbeat"}, r.eventTypes())
		assert.Empty(t, r.IngestedEvents()[2].Data)
	})

	bubble(t, "that hangs does not bring back its state", func(t *testing.T) {
		r := newLiveRig(t)
		r.set(1)
		r.Inject(fake.Fault{Hang: true})
		letPass(5 * time.Minute)
		_, err := r.client.Send(t.Context(), lh.Event{Name: "e", State: numberedCard(2)})
		require.NoError(t, err)
		letPass(time.Minute)
		assert.NotContains(t, r.history()[1:], 1)
		assert.NotContains(t, r.eventTypes(), "heartbeat", "what carries a new state is a change")
	})

	bubble(t, "is sent once by two live cards", func(t *testing.T) {
		r := newLiveRig(t)
		r.SetLatency(100 * time.Millisecond)
		other := r.newLive()
		r.set(1)
		letPass(time.Minute)
		require.NoError(t, other.Set(numberedCard(2)))
		letPass(6 * time.Minute)
		assert.Equal(t, []int{1, 2, 2}, r.history())

		require.NoError(t, other.Close(t.Context()))
		letPass(5 * time.Minute)
		assert.Equal(t, []int{1, 2, 2, 2}, r.history(), "the one that is open goes on")
	})
}

func TestSetBesideSend(t *testing.T) {
	bubble(t, "a Send overtakes a state that waits for its second", func(t *testing.T) {
		r := newLiveRig(t)
		r.SetLatency(100 * time.Millisecond)
		r.set(1)
		letPass(500 * time.Millisecond)
		r.set(2)
		_, err := r.client.Send(t.Context(), lh.Event{Name: "e", State: numberedCard(3)})
		require.NoError(t, err)
		letPass(time.Minute)
		assert.Equal(t, []int{1, 3}, r.history())
	})

	bubble(t, "a Set of the state before a Send is a change", func(t *testing.T) {
		r := newLiveRig(t)
		r.set(1)
		_, err := r.client.Send(t.Context(), lh.Event{State: numberedCard(2)})
		require.NoError(t, err)
		r.set(1)
		letPass(time.Second)
		assert.Equal(t, []int{1, 2, 1}, r.history())
	})

	for name, fault := range map[string]fake.Fault{
		"hangs":              {Hang: true},
		"is retried":         {Status: 502},
		"waits in an outage": fake.Maintenance(time.Minute),
	} {
		bubble(t, "a Set overtakes a Send that "+name, func(t *testing.T) {
			r := newLiveRig(t)
			r.Inject(fault)
			older := r.begin(time.Hour, lh.Event{Name: "player.joined", State: numberedCard(1)})
			r.set(2)

			reply, err := older()
			require.NoError(t, err)
			assert.True(t, reply.Superseded)
			assert.NotContains(t, r.history(), 1)
			assert.Contains(t, r.eventTypes(), "player.joined")
			assert.Equal(t, 2, r.shown())
		})
	}

	bubble(t, "the state of a Send that fails for good is delivered", func(t *testing.T) {
		r := newLiveRig(t, lh.WithRetries(0, 0))
		r.set(1)
		r.Inject(fake.Fault{Status: 502})
		_, err := r.client.Send(t.Context(), lh.Event{Name: "e", State: numberedCard(2)})
		require.Error(t, err)
		letPass(5 * time.Second)
		assert.Equal(t, []int{1, 2}, r.history())
		assert.NotContains(t, r.eventTypes(), "e")
	})
}

func TestALiveCardOutlastsAnOutage(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes a second or more")
	}

	const length = 2 * time.Hour

	clients := map[string][]lh.Option{
		"defaults":      nil,
		"no retries":    {lh.WithRetries(0, 0), lh.WithRateLimitRetries(0, 0, 0)},
		"eager retries": {lh.WithRetries(100, time.Millisecond)},
		"slow retries":  {lh.WithRetries(100, time.Hour), lh.WithMaxWait(24 * time.Hour)},
		"no wait":       {lh.WithMaxWait(0)},
		"one in flight": {lh.WithMaxInFlight(1)},
	}
	outages := map[string]fake.Fault{
		"502":             fake.Outage(length, 502),
		"404":             fake.Outage(length, 404),
		"web page":        fake.Outage(length, 200),
		"refused":         fake.Outage(length, 0),
		"hanging":         {Hang: true, For: length},
		"bare 429":        {Status: 429, For: length},
		"503 with a wait": fake.Maintenance(length),
		"429 with a wait": {Status: 429, For: length, Countdown: true},
	}

	for clientName, opts := range clients {
		for outageName, outage := range outages {
			bubble(t, clientName+"/"+outageName, func(t *testing.T) {
				r := newLiveRig(t, opts...)
				r.set(1)
				letPass(time.Minute)

				r.Inject(outage)
				r.set(2)
				letPass(length / 2)
				r.set(3)
				letPass(length/2 + time.Minute)

				require.NoError(t, r.client.Health().Err)
				assert.Equal(t, []int{1, 3}, r.history())
				assert.NotEmpty(t, r.failures.take())
				assert.Less(t, r.Stats().Calls, int(length/(25*time.Second)))
				r.assertRequestsASecondApart()
				if outage.Countdown {
					assert.Equal(t, 3, r.Stats().Calls, "nothing is sent during the server's wait")
				}
			})
		}
	}

	bubble(t, "with a long timeout, behind Sends that hang", func(t *testing.T) {
		server := fake.New()
		client, err := server.IngestClient(lh.WithHTTPClient(&http.Client{Transport: server.Transport(), Timeout: time.Hour}))
		require.NoError(t, err)
		r := ingestRig{Server: server, t: t, client: client}

		r.Inject(fake.Fault{Hang: true, For: 10 * time.Minute})
		require.NoError(t, r.newLive().Set(numberedCard(1)))
		for range 10 {
			r.begin(time.Hour, lh.Event{Name: "e", State: numberedCard(2)})
		}
		letPass(11 * time.Minute)
		assert.Equal(t, 2, r.shown())
	})
}

func TestALiveCardThatIsRefused(t *testing.T) {
	wrongSecret := fake.Fault{Status: 401, Body: `{"error":"invalid_secret"}`, Times: always}
	invalid := fake.Fault{Status: 422, Body: `{"error":"validation_failed"}`, Times: always}

	bubble(t, "its secret asks every 5 minutes, however often it is set", func(t *testing.T) {
		r := newLiveRig(t)
		r.Inject(wrongSecret)
		for n := 1; n < 360; n++ {
			r.set(n)
			letPass(10 * time.Second)
		}
		assert.Equal(t, 12, r.Stats().Calls)
		failures := r.failures.take()
		require.Len(t, failures, 12)
		require.ErrorIs(t, failures[0], lh.ErrUnauthorized)
		assert.NotContains(t, failures[0].Error(), fake.IngestSecret)

		r.ClearFaults()
		letPass(5 * time.Minute)
		assert.Equal(t, 359, r.shown())
	})

	bubble(t, "its secret goes on as soon as a Send has worked", func(t *testing.T) {
		r := newLiveRig(t)
		r.Inject(wrongSecret)
		r.set(1)
		r.ClearFaults()
		_, err := r.client.Send(t.Context(), lh.Event{State: numberedCard(2)})
		require.NoError(t, err)
		r.set(3)
		letPass(time.Second)
		assert.Equal(t, 3, r.shown())
	})

	bubble(t, "a state tries another without the long pause", func(t *testing.T) {
		r := newLiveRig(t)
		r.Inject(invalid)
		r.set(1)
		letPass(9 * time.Minute)
		assert.Equal(t, 5, r.Stats().Calls, "after 30 s, and then 1, 2 and 4 minutes")
		require.ErrorIs(t, r.failures.take()[0], lh.ErrValidation)

		r.ClearFaults()
		r.set(2)
		assert.Equal(t, 2, r.shown())
	})

	bubble(t, "every state slows down", func(t *testing.T) {
		r := newLiveRig(t)
		r.Inject(invalid)
		for n := range 600 {
			r.set(n)
			letPass(time.Second)
		}
		assert.Less(t, r.Stats().Calls, 30)
	})
}

func TestAFailureFunction(t *testing.T) {
	bubble(t, "that is slow holds nothing up", func(t *testing.T) {
		r := newIngestRig(t)
		var heard recorder[int]
		live := r.newLive(lh.LiveOnFailure(func(err error) {
			heard.add(asAPIError(t, err).StatusCode)
			time.Sleep(time.Minute)
		}))
		r.Inject(fake.Fault{Status: 500}, fake.Fault{Status: 502}, fake.Fault{Status: 504})
		require.NoError(t, live.Set(numberedCard(1)))

		letPass(10 * time.Second)
		assert.Equal(t, 1, r.shown())
		letPass(2 * time.Minute)
		assert.Equal(t, []int{500, 504}, heard.take())
	})

	bubble(t, "that panics is logged", func(t *testing.T) {
		var log bytes.Buffer
		logger := slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelError}))
		r := newIngestRig(t, lh.WithLogger(logger))
		live := r.newLive(lh.LiveOnFailure(func(error) { panic("oh no") }))
		r.Inject(fake.Fault{Status: 502, Times: 2})
		require.NoError(t, live.Set(numberedCard(1)))

		letPass(time.Minute)
		assert.Equal(t, 1, r.shown())
		assert.Equal(t, 2, bytes.Count(log.Bytes(), []byte("oh no")))
	})

	bubble(t, "may call Set and Close", func(t *testing.T) {
		r := newIngestRig(t)
		var results recorder[error]
		var live *lh.LiveCard
		live = r.newLive(lh.LiveOnFailure(func(error) {
			results.add(live.Set(numberedCard(2)))
			results.add(live.Close(context.Background()))
		}))
		r.Inject(fake.Fault{Status: 502})
		require.NoError(t, live.Set(numberedCard(1)))

		letPass(time.Minute)
		assert.Equal(t, []error{nil, nil}, results.take())
		assert.Equal(t, []int{2}, r.history())
	})

	bubble(t, "has returned when Close does", func(t *testing.T) {
		r := newIngestRig(t)
		var heard recorder[error]
		live := r.newLive(lh.LiveOnFailure(func(err error) {
			time.Sleep(1500 * time.Millisecond)
			heard.add(err)
		}))
		r.Inject(fake.Fault{Status: 502})
		require.NoError(t, live.Set(numberedCard(1)))
		synctest.Wait()

		require.NoError(t, live.Close(t.Context()))
		assert.Len(t, heard.take(), 1)
	})
}

func TestAHookOfALiveCard(t *testing.T) {
	bubble(t, "that panics is a failure", func(t *testing.T) {
		r := newLiveRig(t, lh.WithHooks(lh.Hooks{Attempt: func(context.Context, lh.Attempt) { panic("oh no") }}))
		r.set(1)
		require.ErrorContains(t, r.failures.take()[0], "oh no")
		r.set(2)
		letPass(time.Second)
		assert.Equal(t, []int{1, 2}, r.history())
	})

	bubble(t, "may call Close", func(t *testing.T) {
		var r liveRig
		var results recorder[error]
		r = newLiveRig(t, lh.WithHooks(lh.Hooks{Attempt: func(context.Context, lh.Attempt) {
			results.add(r.live.Close(context.Background()))
		}}))
		r.set(1)
		letPass(time.Minute)
		assert.Equal(t, []error{nil}, results.take())
	})
}

func TestClosingALiveCard(t *testing.T) {
	bubble(t, "that was never set sends nothing", func(t *testing.T) {
		r := newLiveRig(t)
		require.NoError(t, r.live.Close(t.Context()))
		require.ErrorIs(t, r.live.Set(numberedCard(1)), lh.ErrLiveClosed)
		assert.Empty(t, r.Requests())
	})

	bubble(t, "is not needed before the first Set", func(t *testing.T) {
		r := newIngestRig(t)
		r.client.Live()
		_, err := r.client.Send(t.Context(), lh.Event{State: numberedCard(1)})
		require.NoError(t, err)
		letPass(time.Hour)
		assert.Equal(t, 1, r.Stats().Calls)
	})

	bubble(t, "within a second of the last request waits for that second", func(t *testing.T) {
		r := newLiveRig(t)
		r.set(1)
		r.set(2)
		var closers sync.WaitGroup
		for range 3 {
			closers.Go(func() {
				assert.NoError(t, r.live.Close(t.Context()))
				assert.NotEmpty(t, r.IngestedEvents()[1:])
			})
		}
		closers.Wait()
		require.NoError(t, closeLiveWithin(r.live, 0))
		require.ErrorIs(t, r.live.Set(numberedCard(3)), lh.ErrLiveClosed)

		letPass(time.Hour)
		assert.Equal(t, []int{1, 2}, r.history())
		r.assertRequestsASecondApart()
	})

	bubble(t, "with less than a second to spare delivers all the same", func(t *testing.T) {
		r := newLiveRig(t)
		r.set(1)
		r.set(2)
		require.NoError(t, closeLiveWithin(r.live, 200*time.Millisecond))
		assert.Equal(t, 2, r.shown())
	})

	bubble(t, "lets a request that is under way finish", func(t *testing.T) {
		r := newLiveRig(t)
		r.SetLatency(500 * time.Millisecond)
		r.set(1)
		require.NoError(t, r.live.Close(t.Context()))
		assert.Equal(t, 1, r.Stats().Calls)
	})

	for name, outage := range map[string]fake.Fault{
		"a long pause":         fake.Outage(10*time.Minute, 502),
		"a request that hangs": {Hang: true, For: 10 * time.Minute},
		"a refusal":            {Status: 401, For: 10*time.Minute + time.Millisecond},
	} {
		bubble(t, "after an outage does not sit out "+name, func(t *testing.T) {
			r := newLiveRig(t)
			r.Inject(outage)
			r.set(1)
			letPass(10*time.Minute + time.Millisecond)
			require.Zero(t, r.shown())

			require.NoError(t, closeLiveWithin(r.live, 3*time.Second))
			assert.Equal(t, 1, r.shown())
		})
	}

	bubble(t, "waits for an outage to end", func(t *testing.T) {
		r := newLiveRig(t, lh.WithRetries(0, 0))
		r.Inject(fake.Outage(time.Hour, 502))
		r.set(1)
		require.NoError(t, r.live.Close(t.Context()))
		assert.Equal(t, 1, r.shown())
		r.assertRequestsASecondApart()
	})

	for name, outage := range map[string]fake.Fault{
		"502":         fake.Outage(time.Hour, 502),
		"hanging":     {Hang: true, For: time.Hour},
		"maintenance": fake.Maintenance(time.Hour),
	} {
		bubble(t, "ends with its context/"+name, func(t *testing.T) {
			r := newLiveRig(t)
			r.Inject(outage)
			r.set(1)
			start := time.Now()

			err := closeLiveWithin(r.live, 10*time.Second)
			require.ErrorContains(t, err, "the last state was not delivered")
			require.ErrorIs(t, err, context.DeadlineExceeded)
			assert.Equal(t, 10*time.Second, time.Since(start))
			assert.Equal(t, err, r.live.Close(t.Context()))
			if !outage.Hang {
				assert.Equal(t, outage.Status, asAPIError(t, err).StatusCode)
			}

			calls := r.Stats().Calls
			letPass(2 * time.Hour)
			assert.Equal(t, calls, r.Stats().Calls)
		})
	}

	bubble(t, "gives up at once on a refused secret", func(t *testing.T) {
		r := newLiveRig(t)
		r.Inject(fake.Fault{Status: 401, Times: always})
		r.set(1)

		err := r.live.Close(t.Context())
		require.ErrorContains(t, err, "the last state was not delivered")
		require.ErrorIs(t, err, lh.ErrUnauthorized)
		assert.Equal(t, 2, r.Stats().Calls)
	})
}
