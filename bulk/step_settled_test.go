package bulk_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/linkharbor/linkharbor/bulk"
	fake "github.com/linkharbor/linkharbor/linkharbortest"
)

// settleAsLanded runs do with the reply to one write lost, and then again with the answer Landed.
func (o oneItem) settleAsLanded(lost int, do func(context.Context) error) (string, error) {
	o.Inject(at(lost, fake.Fault{AfterHandling: true}))
	o.expect("unknown", do)

	return o.run(do, finding(bulk.Landed))
}

func TestLandedLeavesNoStepOut(t *testing.T) {
	bubble(t, "the rest waits for a Lookup to give the value", func(t *testing.T) {
		o := newOneItem(t)

		got, err := o.settleAsLanded(1, o.makeAll)
		assert.Equal(t, "unknown", got)
		require.ErrorContains(t, err, `step "thing 1"`)
		o.expect("unknown", o.makeAll, "has landed", "bulk.Lookup")
		assert.Equal(t, map[int]int{1: 1}, o.applied())

		o.expect("done", func(ctx context.Context) error {
			require.NoError(t, o.make(ctx, 1, o.lookup(1)))
			require.NoError(t, o.make(ctx, 2))
			return o.make(ctx, 3)
		})
		assert.Equal(t, eachOnce, o.applied())
	})
	bubble(t, "a loop over the value is not taken for empty", func(t *testing.T) {
		o := newOneItem(t)

		got, _ := o.settleAsLanded(1, func(ctx context.Context) error {
			things, err := bulk.Step(ctx, "page", func(ctx context.Context) ([]int, error) { return []int{2, 3}, o.write(ctx, 1) })
			for _, thing := range things {
				require.NoError(t, o.make(ctx, thing))
			}
			return err
		})
		assert.Equal(t, "unknown", got)
	})
	bubble(t, "a step with steps inside it is not skipped whole", func(t *testing.T) {
		o := newOneItem(t)

		var atCrash []byte
		do := func(ctx context.Context) error {
			_, err := bulk.Step(ctx, "outer", func(ctx context.Context) (none struct{}, err error) {
				require.NoError(t, o.make(ctx, 1))
				atCrash, err = os.ReadFile(o.path)
				return none, errors.Join(err, errors.New("the program dies before its second step"))
			})
			return err
		}
		o.expect("failed", do)
		require.NoError(t, os.WriteFile(o.path, atCrash, 0o600))

		got, err := o.run(do, finding(bulk.Landed))
		assert.Equal(t, "unknown", got)
		assert.Regexp(t, `"outer".*bulk\.Lookup`, err)
	})
	for name, opt := range map[string]bulk.Option{"NotLanded": finding(bulk.NotLanded), "Repeatable": bulk.Repeatable()} {
		bubble(t, name+" does not undo it", func(t *testing.T) {
			o := newOneItem(t)
			_, _ = o.settleAsLanded(1, o.makeAll)

			got, _ := o.run(o.makeAll, opt)
			assert.Equal(t, "unknown", got)

			o.expect("unknown", o.makeAll, "has landed")
			assert.Equal(t, map[int]int{1: 1}, o.applied())
		})
	}
	bubble(t, "a step that has no value lets the rest go on", func(t *testing.T) {
		o := newOneItem(t)

		got, _ := o.settleAsLanded(1, func(ctx context.Context) error {
			if err := keeping(o, struct{}{}, nil)(ctx); err != nil {
				return err
			}
			return o.make(ctx, 2)
		})
		assert.Equal(t, "done", got)
		assert.Equal(t, map[int]int{1: 1, 2: 1}, o.applied())
	})
	bubble(t, "no write is made without the value", func(t *testing.T) {
		o := newOneItem(t)

		got, err := o.settleAsLanded(1, func(ctx context.Context) error {
			made, err := bulk.Step(ctx, "page", func(ctx context.Context) (*thing, error) { return &thing{ID: "2"}, o.write(ctx, 1) })
			if err != nil {
				return err
			}
			return o.client.Do(ctx, "PUT", "/v1/things/2"+made.ID, nil, nil)
		})
		assert.Equal(t, "unknown", got)
		require.ErrorContains(t, err, "bulk.Lookup")
		assert.Equal(t, map[int]int{1: 1}, o.applied())
	})
	bubble(t, "no step around it is finished without the value", func(t *testing.T) {
		o := newOneItem(t)

		got, _ := o.settleAsLanded(1, func(ctx context.Context) error {
			_, err := bulk.Step(ctx, "outer", func(ctx context.Context) (int, error) { return 0, o.make(ctx, 1) })
			return err
		})
		assert.Equal(t, "unknown", got)
	})
	bubble(t, "a write in doubt between steps does not make the item done", func(t *testing.T) {
		o := newOneItem(t)

		got, err := o.settleAsLanded(2, func(ctx context.Context) error {
			require.NoError(t, o.make(ctx, 1))
			if err := o.write(ctx, 2); err != nil {
				return err
			}
			return o.make(ctx, 3)
		})
		assert.Equal(t, "unknown", got)
		require.ErrorContains(t, err, "finish it by hand")
		assert.Equal(t, map[int]int{1: 1, 2: 1}, o.applied())
	})
	bubble(t, "nor does one before them, if other items have gone on to a step", func(t *testing.T) {
		s := newScripted(t)
		_, _ = s.run("a:ps b:ls")

		report, _ := s.run("a:ps b:ls", bulk.Settle(func(context.Context, string) bulk.Finding { return bulk.Landed }))
		assert.Equal(t, []string{"b:ls"}, itemsOf(report.Unknown))
	})
}

func TestLandedEndsAnItemOnlyAtAStepThatIsKnownToBeItsLast(t *testing.T) {
	for name, c := range map[string]struct {
		items    []int // The reply for item 2 is lost.
		then     func(ctx context.Context, o oneItem) error
		wantDone bool
	}{
		"another item has ended with it": {items: []int{1, 2}, wantDone: true},
		"no item is done":                {items: []int{2}},
		"a step follows": {items: []int{1, 2}, then: func(ctx context.Context, o oneItem) error {
			return o.make(ctx, 3)
		}},
		"a POST follows": {items: []int{1, 2}, then: func(ctx context.Context, o oneItem) error {
			return o.write(ctx, 3)
		}},
		"a PUT follows": {items: []int{1, 2}, then: func(ctx context.Context, o oneItem) error {
			return o.client.Do(ctx, "PUT", "/v1/things/3", nil, nil)
		}},
	} {
		bubble(t, name, func(t *testing.T) {
			o := newOneItem(t)
			o.Inject(at(2, fake.Fault{AfterHandling: true}))

			do := func(ctx context.Context, item int) (string, error) {
				id, err := bulk.Step(ctx, "page", func(ctx context.Context) (int, error) { return item, o.write(ctx, item) })
				if err == nil && c.then != nil {
					err = c.then(ctx, o)
				}
				return fmt.Sprint("page ", id), err
			}
			_, _, err := bulk.Map(t.Context(), o.client, c.items, do, bulk.Journal(o.path))
			require.Error(t, err)

			values, _, err := bulk.Map(t.Context(), o.client, c.items, do, bulk.Journal(o.path), finding(bulk.Landed))

			assert.Equal(t, c.wantDone, err == nil, "%v", err)
			assert.Empty(t, values[len(values)-1])
			assert.Equal(t, 1, o.applied()[2])
		})
	}

	bubble(t, "an earlier step of the item has failed", func(t *testing.T) {
		o := newOneItem(t)
		o.Inject(at(2, fake.Fault{AfterHandling: true}))

		do := func(ctx context.Context, item int) error {
			_, firstErr := bulk.Step(ctx, "first", func(context.Context) (int, error) { return 0, map[int]error{2: errors.New("mine")}[item] })
			_, lastErr := bulk.Step(ctx, "last", func(ctx context.Context) (int, error) { return item, o.write(ctx, item) })
			return errors.Join(firstErr, lastErr)
		}
		_, _ = bulk.Run(t.Context(), o.client, []int{1, 2}, do, bulk.Journal(o.path))

		report, _ := bulk.Run(t.Context(), o.client, []int{1, 2}, do, bulk.Journal(o.path), finding(bulk.Landed))
		assert.Equal(t, []int{2}, itemsOf(report.Unknown))
	})
}

func TestALookupWaitsForAWriteThatTheServiceMayStillBeMaking(t *testing.T) {
	for name, fault := range map[string]fake.Fault{
		"a timeout":            {Hang: true},
		"a dropped connection": {},
		"a 504":                fake.GatewayPage(http.StatusGatewayTimeout),
		"a 524":                fake.GatewayPage(524),
	} {
		for _, isResumed := range []bool{false, true} {
			bubble(t, fmt.Sprint(name, ", resumed: ", isResumed), func(t *testing.T) {
				o := newOneItem(t)
				o.Inject(at(1, fault))

				create := func(ctx context.Context) (int, error) {
					err := o.write(ctx, 1)
					if err != nil {
						time.AfterFunc(90*time.Second, func() { assert.NoError(t, o.write(t.Context(), 1)) })
					}
					return 1, err
				}
				item := func(opts ...bulk.StepOption[int]) func(context.Context) error {
					return func(ctx context.Context) error {
						_, err := bulk.Step(ctx, "page", create, opts...)
						return err
					}
				}

				if isResumed {
					o.expect("unknown", item())
				}
				o.expect("done", item(o.lookup(1)))

				time.Sleep(5 * time.Minute)
				assert.Equal(t, map[int]int{1: 1}, o.applied())
			})
		}
	}
}
