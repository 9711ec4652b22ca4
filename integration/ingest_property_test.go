package integration_test

import (
	"context"
	"math/rand/v2"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	lh "github.com/linkharbor/linkharbor"
	fake "github.com/linkharbor/linkharbor/linkharbortest"
)

// TestTheStateGivenLastWins gives rising numbers as states, by Set and by Send, while faults come and
// go. It judges by the fake's own record.
func TestTheStateGivenLastWins(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes a second or more")
	}

	for seed := range uint64(150) {
		bubble(t, "seed "+strconv.FormatUint(seed, 10), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 1))
			r := newIngestRig(t, randomIngestOptions(random)...)
			lives := []*lh.LiveCard{r.newLive(lh.LiveHeartbeat(20 * time.Second)), r.newLive()}

			legs := rand.New(rand.NewPCG(seed, 2))
			longestLeg := oneOf(random, time.Millisecond, 300*time.Millisecond, 3*time.Second)
			r.SetLatencyFunc(func() time.Duration { return time.Duration(legs.Int64N(int64(longestLeg))) })

			const last = 40
			var sends sync.WaitGroup
			require.NoError(t, lives[0].Set(numberedCard(1)))
			for n := 2; n <= last; n++ {
				if random.IntN(5) == 0 {
					r.Inject(randomIngestFault(random))
				}

				limit := oneOf(random, 200*time.Millisecond, 5*time.Second, time.Hour)
				switch random.IntN(3) {
				case 0:
					require.NoError(t, oneOf(random, lives...).Set(numberedCard(n)))
				case 1:
					sends.Go(func() { r.sendAndCheck(limit, n, lh.Event{}) })
				default:
					sends.Go(func() { r.sendAndCheck(limit, n, lh.Event{Name: "named", ID: strconv.Itoa(n)}) })
				}
				synctest.Wait()
				time.Sleep(oneOf(random, 0, 10*time.Millisecond, 700*time.Millisecond, 25*time.Second))
			}

			// No fault orders a wait of over 10 s.
			r.ClearFaults()
			letPass(time.Minute)
			assert.Equal(t, last, r.shown(), "the card is current within a minute")

			sends.Wait()
			for _, live := range lives {
				require.NoError(t, live.Close(t.Context()))
			}

			assert.IsNonDecreasing(t, r.history(), "no state comes back")
			assert.NotContains(t, r.history(), 0, "no event loses its state")
			for _, event := range r.IngestedEvents() {
				if event.Type == "named" {
					own, err := strconv.Atoi(event.ID)
					require.NoError(t, err)
					assert.GreaterOrEqual(t, r.numberOf(event.State), own)
				}
			}
		})
	}
}

// sendAndCheck sends event with the state n, and checks that a success is true.
func (r ingestRig) sendAndCheck(limit time.Duration, n int, event lh.Event) {
	ctx, cancel := context.WithTimeout(r.t.Context(), limit)
	defer cancel()

	event.State = numberedCard(n)
	if _, err := r.client.Send(ctx, event); err != nil {
		return
	}

	assert.GreaterOrEqual(r.t, r.shown(), n, "the page shows this state or a newer one")
	if event.ID == "" {
		return
	}

	var ids []string
	for _, stored := range r.IngestedEvents() {
		ids = append(ids, stored.ID)
	}
	assert.Contains(r.t, ids, event.ID, "an event with a name has arrived")
}

func randomIngestOptions(random *rand.Rand) []lh.Option {
	return oneOf(random,
		nil,
		[]lh.Option{lh.WithRetries(0, 0)},
		[]lh.Option{lh.WithMaxWait(0)},
		[]lh.Option{lh.WithMaxInFlight(1)},
		[]lh.Option{lh.WithRetries(10, time.Minute), lh.WithMaxWait(time.Hour)},
	)
}

func randomIngestFault(random *rand.Rand) fake.Fault {
	return oneOf(random,
		fake.Fault{Status: 502, Times: 3},
		fake.Fault{Status: 502, AfterHandling: true, Times: 2},
		fake.Fault{Hang: true, Times: 2},
		fake.Fault{Hang: true, AfterHandling: true},
		fake.Fault{Hang: true, For: time.Minute},
		fake.Fault{Status: 429, For: 10 * time.Second, Countdown: true},
		fake.Fault{Status: 404},
		fake.GatewayPage(200),
		fake.Outage(time.Minute, 0),
		fake.Maintenance(10*time.Second),
	)
}

func oneOf[T any](random *rand.Rand, choices ...T) T {
	return choices[random.IntN(len(choices))]
}
