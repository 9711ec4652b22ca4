package bulk_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	lh "github.com/linkharbor/linkharbor"
	"github.com/linkharbor/linkharbor/bulk"
	fake "github.com/linkharbor/linkharbor/linkharbortest"
)

func TestTheTimeLeftKnowsTheBudget(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes a second or more")
	}

	for name, c := range map[string]struct {
		items, workers, limit, callsEach, outsider int
	}{
		"paced by the budget":  {3300, 16, 600, 1, 0},
		"a small limit":        {700, 16, 120, 1, 0},
		"three calls an item":  {1100, 16, 600, 3, 0},
		"paced by its workers": {1500, 1, 6000, 3, 0},
		"beside an outsider":   {2500, 16, 600, 1, 150},
	} {
		for _, second := range []time.Duration{0, 4, 9, 11, 17, 35, 57} {
			bubble(t, fmt.Sprintf("%s, from second %d", name, second), func(t *testing.T) {
				time.Sleep(second * time.Second)
				s := newShop(t)
				s.SetLimit(c.limit)
				ctx, cancel := context.WithCancel(t.Context())
				go func() {
					for ; c.outsider > 0 && ctx.Err() == nil; time.Sleep(time.Minute / time.Duration(c.outsider)) {
						s.Spend(1)
					}
				}()
				var statuses []bulk.Status
				_, err := bulk.Run(ctx, s.client, upTo(c.items), func(ctx context.Context, item int) (err error) {
					for range c.callsEach {
						err = errors.Join(err, s.read(ctx, item))
					}
					return err
				}, bulk.Workers(c.workers), bulk.Progress(func(s bulk.Status) { statuses = append(statuses, s) }))
				require.NoError(t, err)
				cancel()
				time.Sleep(time.Second)
				last := statuses[len(statuses)-1]
				require.True(t, last.Final && last.Done == c.items && last.Elapsed > 4*time.Minute, "%+v", last)
				for _, status := range statuses {
					if left := (last.Elapsed - status.Elapsed).Seconds(); status.Elapsed >= time.Minute {
						require.InDelta(t, left, status.Left.Seconds(), max(0.15*left, 1.5), "at %v", status.Elapsed)
					}
				}
			})
		}
	}
	bubble(t, "and the daily quota", func(t *testing.T) {
		s := newShop(t)
		s.SetDailyQuota(fake.DailyQuota{Limit: 1000})
		var left time.Duration
		_, err := bulk.Run(t.Context(), s.client, upTo(1200), s.read, bulk.Progress(func(s bulk.Status) { left = cmp.Or(s.Left, left) }))
		require.ErrorIs(t, err, lh.ErrQuotaExhausted)
		assert.InDelta(t, 24, left.Hours(), 0.5)
	})
}

func TestThePrinterWritesPlainLinesToALog(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, out := newShop(t), new(strings.Builder)
		s.Inject(at(5, fake.Fault{Status: 404}))
		_, err := bulk.Run(t.Context(), s.client, upTo(700), s.write, bulk.Progress(bulk.Printer(out)))
		require.Error(t, err)
		const pace = `(\d+ a minute, \S+ each|nothing has finished for \S+)`
		const failure = `, commonest failure \(1\): POST /v1/things/5: 404\n`
		assert.Regexp(t, `^(\d+/700 done, 1 failed, `+pace+`, \S+ left(, [a-z ]+)?`+failure+`){6}699/700 done, 1 failed, took 1m\S+`+failure+`$`, out.String())
		assert.Contains(t, out.String(), "little budget left this minute")
	})
}

func TestThereIsNoTimeLeftWhileTheServiceIsDown(t *testing.T) {
	bubble(t, "an outage", func(t *testing.T) {
		s := newShop(t)
		time.AfterFunc(2*time.Second, func() { s.Inject(fake.Outage(time.Minute, 502)) })

		var inOutage []time.Duration
		_, err := bulk.Run(t.Context(), s.client, upTo(2000), s.read, bulk.Progress(func(status bulk.Status) {
			if status.Waiting == lh.WaitOutage {
				inOutage = append(inOutage, status.Left)
			}
		}))

		require.NoError(t, err)
		require.NotEmpty(t, inOutage)
		assert.Zero(t, slices.Max(inOutage))
	})
}

func TestTheProgressLineSaysWhetherAJobIsSlowStuckOrFailing(t *testing.T) {
	for name, c := range map[string]struct {
		stage func(shop)
		do    func(s shop, ctx context.Context, item int) error
		want  string
	}{
		"slow": {
			stage: func(s shop) { s.SetLatency(8 * time.Second) },
			do:    shop.write,
			want:  `, 1[12]\d a minute, 8\.0s each, `, // A minute holds 7 or 8 rounds of 16.
		},
		"stuck in its own function": {
			do: func(s shop, ctx context.Context, item int) error {
				if item == 7 {
					time.Sleep(5 * time.Minute)
				}
				return s.write(ctx, item)
			},
			want: `399/400 done, nothing has finished for 4m0s, no request under way`,
		},
		"stuck in a request": {
			stage: func(s shop) { s.Inject(at(399, fake.Fault{Hang: true})) },
			do:    shop.write,
			want:  `nothing has finished for 20s, waiting for replies`,
		},
		"failing at the service": {
			stage: func(s shop) {
				s.Inject(fake.Fault{Status: 404}, fake.Fault{Status: 422, Body: `{"error":"validation_failed"}`, Times: 300})
			},
			do:   shop.write,
			want: `301 failed, .*commonest failure \(300\): POST /v1/things/\d+: 422 validation_failed`,
		},
		"failing in its own function": {
			do:   func(_ shop, _ context.Context, item int) error { return fmt.Errorf("row %d has no title", item) },
			want: `commonest failure \(400\): row \d+ has no title`,
		},
	} {
		bubble(t, name, func(t *testing.T) {
			s := newShop(t)
			if c.stage != nil {
				c.stage(s)
			}

			var lines strings.Builder
			do := func(ctx context.Context, item int) error { return c.do(s, ctx, item) }
			_, _ = bulk.Run(t.Context(), s.client, upTo(400), do, collectLines(&lines)) // The lines say all.
			assert.Regexp(t, c.want, lines.String())
		})
	}
}
