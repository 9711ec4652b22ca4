package bulk_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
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

// mapOn is bulk.Map on the journal of d.
func mapOn[R any](d journalled, items string, do func(item string) (R, error), opts ...bulk.Option) ([]R, *bulk.Report[string], error) {
	return bulk.Map(d.t.Context(), newShop(d.t).client, strings.Fields(items), func(_ context.Context, item string) (R, error) {
		return do(item)
	}, append(opts, bulk.Journal(d.path))...)
}

func TestMapHasTheValuesOfEarlierRuns(t *testing.T) {
	d := newJournalled(t)
	inRun := func(run int) func(string) (string, error) {
		return func(item string) (string, error) {
			return fmt.Sprint(item, "\n", run), map[string]error{"fails": lh.ErrValidation, "doubtful": lh.ErrOutcomeUnknown}[item]
		}
	}

	values, _, err := mapOn(d, "a fails b doubtful", inRun(1))
	require.Error(t, err)
	assert.Equal(t, []string{"a\n1", "", "b\n1", ""}, values)

	landed := bulk.Settle(func(context.Context, string) bulk.Finding { return bulk.Landed })
	values, report, err := mapOn(d, "doubtful c b a", inRun(2), landed)
	require.NoError(t, err)
	assert.Equal(t, []string{"", "c\n2", "b\n1", "a\n1"}, values)
	assert.Equal(t, 3, report.Skipped)

	again, report, err := mapOn(d, "doubtful c b a", inRun(3))
	require.NoError(t, err)
	assert.Equal(t, values, again)
	assert.Equal(t, 4, report.Skipped)
}

func TestMapRefusesAJournalThatLacksItsValues(t *testing.T) {
	one := func(string) (int, error) { return 1, nil }

	for want, content := range map[string]string{
		"its value was not kept": format1(t, "ended.journal"),
		"does not fit int":       format2,
	} {
		d := newJournalled(t)
		d.overwrite(content)

		values, report, err := mapOn(d, "new a", one)
		require.ErrorContains(t, err, want)
		assert.Equal(t, []int{0, 0}, values)
		assert.Len(t, report.NotStarted, 2)
		assert.Equal(t, content, d.content())
	}
}

func TestAValueOfMapThatCannotBeKeptDoublesNothing(t *testing.T) {
	bubble(t, "with a journal", func(t *testing.T) {
		o := newOneItem(t)
		for _, want := range []string{"cannot be kept", "1 of its writes had landed"} {
			_, _, err := bulk.Map(t.Context(), o.client, []int{1}, func(ctx context.Context, thing int) (float64, error) {
				return math.NaN(), o.write(ctx, thing)
			}, bulk.Journal(o.path))
			require.ErrorContains(t, err, want)
		}
		assert.Equal(t, map[int]int{1: 1}, o.applied())
	})

	values, _, err := bulk.Map(t.Context(), newShop(t).client, []int{1}, func(context.Context, int) (func(), error) {
		return func() {}, nil
	})
	require.NoError(t, err, "with no journal, any value will do")
	assert.NotNil(t, values[0])
}

func TestStopAfterFailures(t *testing.T) {
	bubble(t, "saves the requests", func(t *testing.T) {
		s := newShop(t)
		report, err := bulk.Run(t.Context(), s.client, upTo(3000), func(ctx context.Context, _ int) error {
			return s.client.Do(ctx, "POST", "/v1/misspelt", nil, nil)
		}, bulk.StopAfterFailures(10))
		require.ErrorContains(t, err, "10 items in a row have failed")
		assert.LessOrEqual(t, s.Stats().Calls, 10+2*16, "replies overtake each other")
		assert.Equal(t, 3000, len(report.Failed)+len(report.NotStarted))
	})

	bubble(t, "lets the items under way finish", func(t *testing.T) {
		s := newShop(t)
		report, err := bulk.Run(t.Context(), s.client, upTo(20), func(ctx context.Context, item int) error {
			if item > 0 {
				time.Sleep(time.Second)
				return assert.AnError
			}

			err := s.write(ctx, 1)
			time.Sleep(time.Minute)
			return errors.Join(err, s.write(ctx, 2))
		}, bulk.StopAfterFailures(3), bulk.Workers(2))

		require.ErrorContains(t, err, "3 items in a row")
		assert.Equal(t, "1 done, 3 failed, 0 unknown, 16 not started", report.String())
	})

	bubble(t, "does not take quick failures to be in a row", func(t *testing.T) {
		s := newShop(t)
		report, _ := bulk.Run(t.Context(), s.client, upTo(100), func(ctx context.Context, item int) error {
			if item%4 == 0 {
				return assert.AnError
			}
			return s.write(ctx, item)
		}, bulk.StopAfterFailures(2))

		assert.Equal(t, 75, report.Done)
	})

	t.Run("lets scattered failures be, also on a resume", func(t *testing.T) {
		d := newJournalled(t)
		for _, items := range []string{"fails a fails b fails c", "fails a fails b fails c d"} {
			_, report, err := d.run(items, bulk.StopAfterFailures(2))
			require.ErrorIs(t, err, lh.ErrValidation)
			assert.Len(t, report.Failed, 3)
			assert.Empty(t, report.NotStarted)
		}
	})
}

func TestAnItemThatWasSettledKeepsTheZeroValue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		o := newOneItem(t)
		o.Inject(at(0, fake.Fault{AfterHandling: true}))
		do := func(ctx context.Context, item int) (json.RawMessage, error) {
			return json.RawMessage("1"), o.write(ctx, item)
		}

		_, _, err := bulk.Map(t.Context(), o.client, upTo(1), do, bulk.Journal(o.path))
		require.ErrorIs(t, err, lh.ErrOutcomeUnknown)

		for range 2 {
			values, _, err := bulk.Map(t.Context(), o.client, upTo(1), do, bulk.Journal(o.path), finding(bulk.Landed))
			require.NoError(t, err)
			assert.Nil(t, values[0])
		}
	})
}
