package integration_test

import (
	"context"
	"encoding/json"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	lh "github.com/linkharbor/linkharbor"
	fake "github.com/linkharbor/linkharbor/linkharbortest"
)

// ingestRig is a fake and an ingest client of it. Its tests tell states apart by a number.
type ingestRig struct {
	*fake.Server
	t      *testing.T
	client *lh.IngestClient
}

func newIngestRig(t *testing.T, opts ...lh.Option) ingestRig {
	server := fake.New()
	client, err := server.IngestClient(opts...)
	require.NoError(t, err)
	return ingestRig{Server: server, t: t, client: client}
}

func numberedCard(n int) lh.GameServer {
	return lh.GameServer{Online: true, PlayersOnline: n}
}

// numberOf returns the number of a numberedCard, or 0 for no state.
func (r ingestRig) numberOf(state json.RawMessage) int {
	if state == nil {
		return 0
	}

	var card struct {
		Number int `json:"players_online"`
	}
	require.NoError(r.t, json.Unmarshal(state, &card))
	return card.Number
}

// shown returns the number of the card on the page.
func (r ingestRig) shown() int {
	return r.numberOf(r.IngestedState())
}

// history returns the numbers of the states of all events that the fake has stored.
func (r ingestRig) history() []int {
	var numbers []int
	for _, event := range r.IngestedEvents() {
		numbers = append(numbers, r.numberOf(event.State))
	}
	return numbers
}

// begin starts a Send, and lets it get as far as it can. The function that it returns waits for the result.
func (r ingestRig) begin(limit time.Duration, event lh.Event) func() (*lh.IngestReply, error) {
	var (
		call  sync.WaitGroup
		reply *lh.IngestReply
		err   error
	)
	call.Go(func() {
		ctx, cancel := context.WithTimeout(r.t.Context(), limit)
		defer cancel()
		reply, err = r.client.Send(ctx, event)
	})
	synctest.Wait()

	return func() (*lh.IngestReply, error) {
		call.Wait()
		return reply, err
	}
}

// burst sends the states 1 to n, gap apart, in events of that name. It returns their replies.
func (r ingestRig) burst(name string, n int, gap time.Duration) []*lh.IngestReply {
	var results []func() (*lh.IngestReply, error)
	for i := 1; i <= n; i++ {
		event := lh.Event{Name: name, State: numberedCard(i)}
		if name != "" {
			event.ID = strconv.Itoa(i)
		}
		results = append(results, r.begin(time.Hour, event))
		time.Sleep(gap)
	}

	var replies []*lh.IngestReply
	for _, result := range results {
		reply, err := result()
		require.NoError(r.t, err)
		replies = append(replies, reply)
	}
	return replies
}

func TestABurstOfStates(t *testing.T) {
	for _, latency := range []time.Duration{100 * time.Millisecond, 900 * time.Millisecond, 5 * time.Second} {
		bubble(t, "in named events, which all arrive with a state/"+latency.String(), func(t *testing.T) {
			r := newIngestRig(t)
			r.SetLatency(latency)
			replies := r.burst("player.joined", 20, 10*time.Millisecond)

			require.Len(t, r.IngestedEvents(), 20)
			for _, event := range r.IngestedEvents() {
				own, err := strconv.Atoi(event.ID)
				require.NoError(t, err)
				assert.GreaterOrEqual(t, r.numberOf(event.State), own)
				if r.numberOf(event.State) > own {
					assert.True(t, replies[own-1].Superseded)
				}
			}
			assert.IsNonDecreasing(t, r.history())
			assert.Equal(t, 20, r.shown())
		})
	}

	bubble(t, "alone, of which the overtaken send nothing", func(t *testing.T) {
		r := newIngestRig(t)
		r.SetLatency(100 * time.Millisecond)
		replies := r.burst("", 20, 10*time.Millisecond)

		assert.LessOrEqual(t, r.Stats().Calls, 4)
		assert.IsIncreasing(t, r.history())
		assert.NotContains(t, r.history(), 0)
		assert.Equal(t, 20, r.shown())
		assert.True(t, replies[4].OK && replies[4].Superseded)
		assert.False(t, replies[19].Superseded)
	})

	bubble(t, "that never ends, on a slow link", func(t *testing.T) {
		r := newIngestRig(t)
		r.SetLatency(5 * time.Second)
		r.burst("", 120, 500*time.Millisecond)

		assert.Greater(t, len(r.history()), 5, "the card moves on while the states keep coming")
		assert.Equal(t, 120, r.shown())
	})
}

func TestAnOvertakenState(t *testing.T) {
	bubble(t, "that hangs leaves the work to a newer event", func(t *testing.T) {
		r := newIngestRig(t)
		_, err := r.client.Send(t.Context(), lh.Event{Name: "started"})
		require.NoError(t, err)

		r.Inject(fake.Fault{Hang: true})
		older := r.begin(time.Hour, lh.Event{State: numberedCard(1)})
		start := time.Now()
		_, err = r.client.Send(t.Context(), lh.Event{Name: "player.joined", State: numberedCard(2)})
		require.NoError(t, err)
		assert.Equal(t, time.Second, time.Since(start))

		reply, err := older()
		require.NoError(t, err)
		assert.True(t, reply.Superseded)
		assert.Equal(t, []int{0, 2}, r.history())
	})

	for _, name := range []string{"", "player.joined"} {
		bubble(t, "delivers the newer one if that times out/"+name, func(t *testing.T) {
			r := newIngestRig(t)
			r.Inject(fake.Fault{Status: 502}, fake.Fault{Hang: true})
			older := r.begin(time.Hour, lh.Event{Name: name, State: numberedCard(1)})
			newer := r.begin(3*time.Second, lh.Event{Name: "player.left", State: numberedCard(2)})

			_, err := newer()
			require.ErrorIs(t, err, context.DeadlineExceeded)
			reply, err := older()
			require.NoError(t, err)
			assert.True(t, reply.Superseded)
			assert.Equal(t, 2, r.shown())
		})

		bubble(t, "fails if no state lands/"+name, func(t *testing.T) {
			r := newIngestRig(t)
			r.Inject(fake.Fault{Status: 502}, fake.Fault{Hang: true, Times: always})
			older := r.begin(10*time.Second, lh.Event{Name: name, State: numberedCard(1)})
			newer := r.begin(3*time.Second, lh.Event{State: numberedCard(2)})

			_, err := newer()
			require.Error(t, err)
			_, err = older()
			require.Error(t, err)
		})
	}

	bubble(t, "is not settled by a proxy's web page", func(t *testing.T) {
		r := newIngestRig(t)
		r.Inject(fake.Fault{Status: 502}, fake.GatewayPage(200))
		older := r.begin(time.Hour, lh.Event{State: numberedCard(1)})
		_, err := r.client.Send(t.Context(), lh.Event{State: numberedCard(2)})
		require.Error(t, err)

		_, err = older()
		require.NoError(t, err)
		assert.Equal(t, 2, r.shown())
	})

	bubble(t, "does not pass for the newer one when its repeat is a duplicate", func(t *testing.T) {
		r := newIngestRig(t, lh.WithRetries(5, time.Second))
		r.Inject(fake.Fault{Status: 502, AfterHandling: true})
		older := r.begin(time.Hour, lh.Event{State: numberedCard(1)})

		// The newer call backs off for longer, so the older one's repeat carries its state first.
		r.Inject(fake.Fault{Status: 500, Header: header("Retry-After", "5")})
		newer := r.begin(time.Hour, lh.Event{State: numberedCard(2)})

		reply, err := older()
		require.NoError(t, err)
		assert.True(t, reply.Duplicate)
		_, err = newer()
		require.NoError(t, err)
		assert.Equal(t, []int{1, 2}, r.history())
	})

	bubble(t, "is left out if the newer one does not fit beside the data", func(t *testing.T) {
		r := newIngestRig(t)
		data := map[string]any{}
		for i := range 32 {
			data[strconv.Itoa(i)] = strings.Repeat("😀", 500)
		}
		large := numberedCard(2)
		for i := range 50 {
			large.Players = append(large.Players, strconv.Itoa(i)+strings.Repeat("😀", 30))
		}

		r.Inject(fake.Fault{Status: 502})
		older := r.begin(time.Hour, lh.Event{Data: data, State: numberedCard(1)})
		_, err := r.client.Send(t.Context(), lh.Event{State: large})
		require.NoError(t, err)

		reply, err := older()
		require.NoError(t, err)
		assert.True(t, reply.Superseded)
		assert.Equal(t, []int{2, 0}, r.history())
	})
}

func TestAnInvalidEventGivesNoState(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newIngestRig(t)
		r.Inject(fake.Fault{Status: 502})
		older := r.begin(time.Hour, lh.Event{State: numberedCard(1)})

		_, err := r.client.Send(t.Context(), lh.Event{Name: strings.Repeat("e", 81), State: numberedCard(2)})
		require.ErrorIs(t, err, lh.ErrValidation)

		_, err = older()
		require.NoError(t, err)
		assert.Equal(t, []int{1}, r.history())
	})
}
