package bulk_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	lh "github.com/linkharbor/linkharbor"
	"github.com/linkharbor/linkharbor/bulk"
	fake "github.com/linkharbor/linkharbor/linkharbortest"
)

// errComeBack makes a job pause and start the item again.
var errComeBack = fmt.Errorf("come back: %w", lh.ErrRateLimited)

// oneItem runs jobs of a single item on one journal. Its things are numbered as in shop.
type oneItem struct {
	shop
	t    *testing.T
	path string
}

func newOneItem(t *testing.T) oneItem {
	return oneItem{shop: newShop(t), t: t, path: filepath.Join(t.TempDir(), "job")}
}

// run returns where the item ends, and its error.
func (o oneItem) run(do func(context.Context) error, opts ...bulk.Option) (string, error) {
	return o.runIn(o.t.Context(), do, append(opts, bulk.Journal(o.path))...)
}

// runIn is run with no journal, unless opts have one.
func (o oneItem) runIn(ctx context.Context, do func(context.Context) error, opts ...bulk.Option) (string, error) {
	report, err := bulk.Run(ctx, o.client, []int{0}, func(ctx context.Context, _ int) error { return do(ctx) }, opts...)

	switch {
	case report.Done == 1:
		return "done", err
	case len(report.Failed) == 1:
		return "failed", report.Failed[0].Err
	case len(report.Unknown) == 1:
		return "unknown", report.Unknown[0].Err
	default:
		return "not started", err
	}
}

// expect runs the job and checks where its item ends. The error must hold each of texts.
func (o oneItem) expect(want string, do func(context.Context) error, texts ...string) {
	o.t.Helper()

	got, err := o.run(do)
	assert.Equal(o.t, want, got, "%v", err)
	assert.Equal(o.t, want == "unknown", errors.Is(err, lh.ErrOutcomeUnknown), "%v", err)
	for _, text := range texts {
		assert.ErrorContains(o.t, err, text)
	}
}

// make writes a thing in a step that is named after it.
func (o oneItem) make(ctx context.Context, thing int, opts ...bulk.StepOption[int]) error {
	_, err := bulk.Step(ctx, fmt.Sprint("thing ", thing), func(ctx context.Context) (int, error) {
		return thing, o.write(ctx, thing)
	}, opts...)
	return err
}

// makeAll makes the things 1, 2 and 3.
func (o oneItem) makeAll(ctx context.Context) error {
	for thing := 1; thing <= 3; thing++ {
		if err := o.make(ctx, thing); err != nil {
			return err
		}
	}
	return nil
}

func (o oneItem) lookup(thing int) bulk.StepOption[int] {
	return bulk.Lookup(func(context.Context) (int, bool, error) {
		return thing, o.applied()[thing] > 0, nil
	})
}

func finding(f bulk.Finding) bulk.Option {
	return bulk.Settle(func(context.Context, int) bulk.Finding { return f })
}

var eachOnce = map[int]int{1: 1, 2: 1, 3: 1}

func TestWritesOutsideSteps(t *testing.T) {
	writeThen := func(o oneItem, errs ...error) func(context.Context) error {
		return func(ctx context.Context) error {
			require.NoError(o.t, o.write(ctx, 1))
			if len(errs) == 0 {
				return nil
			}
			err := errs[0]
			errs = errs[1:]
			return err
		}
	}

	bubble(t, "an item is not started again after one", func(t *testing.T) {
		o := newOneItem(t)
		for range 2 {
			o.expect("unknown", writeThen(o, errComeBack), "1 of its writes had landed", "bulk.Step")
		}
		assert.Equal(t, map[int]int{1: 1}, o.applied())
	})
	bubble(t, "an item that fails is Unknown to the next run", func(t *testing.T) {
		o := newOneItem(t)
		o.expect("failed", writeThen(o, errors.New("mine")), "mine")
		o.expect("unknown", writeThen(o), "1 of its writes had landed")
		assert.Equal(t, map[int]int{1: 1}, o.applied())

		got, _ := o.run(writeThen(o), finding(bulk.NotLanded))
		assert.Equal(t, "done", got)
	})
	bubble(t, "a stop leaves it Unknown, and not safe to send", func(t *testing.T) {
		o := newOneItem(t)
		ctx, cancel := context.WithCancel(t.Context())
		got, err := o.runIn(ctx, func(ctx context.Context) error {
			require.NoError(t, o.write(ctx, 1))
			cancel()
			return o.write(ctx, 2)
		})
		assert.Equal(t, "unknown", got)
		require.ErrorIs(t, err, context.Canceled)
		assert.NotErrorIs(t, err, lh.ErrNotSent)
	})
	bubble(t, "Repeatable lifts both rules", func(t *testing.T) {
		o := newOneItem(t)
		do := writeThen(o, errComeBack, errors.New("mine"))
		for _, want := range []string{"failed", "done"} {
			got, _ := o.run(do, bulk.Repeatable())
			assert.Equal(t, want, got)
		}
		assert.Equal(t, map[int]int{1: 3}, o.applied())
	})
	bubble(t, "an idempotent write does not count", func(t *testing.T) {
		o := newOneItem(t)
		errs := []error{errComeBack, nil}
		o.expect("done", func(ctx context.Context) error {
			require.NoError(t, o.client.Do(ctx, "PUT", "/v1/things/1", nil, nil))
			err := errs[0]
			errs = errs[1:]
			return err
		})
	})
	bubble(t, "a lost reply counts although the function hides it", func(t *testing.T) {
		o := newOneItem(t)
		o.Inject(at(1, fake.Fault{AfterHandling: true}))
		o.expect("unknown", func(ctx context.Context) error {
			_ = o.write(ctx, 1)
			return errors.New("mine")
		}, "may have landed", "mine")
	})
	bubble(t, "so do the writes of a job inside the item", func(t *testing.T) {
		o := newOneItem(t)
		o.expect("unknown", func(ctx context.Context) error {
			_, err := bulk.Run(ctx, o.client, []int{1, 2, 3}, func(ctx context.Context, thing int) error { return o.make(ctx, thing) })
			require.NoError(t, err)
			return errComeBack
		}, "3 of its writes had landed")
		assert.Equal(t, eachOnce, o.applied())
	})
}

func TestAStepRunsOnce(t *testing.T) {
	bubble(t, "across runs", func(t *testing.T) {
		o := newOneItem(t)
		o.Inject(at(2, fake.Fault{Status: 422}))
		o.expect("failed", o.makeAll, `step "thing 2"`)
		o.expect("done", o.makeAll)
		assert.Equal(t, eachOnce, o.applied())
	})
	bubble(t, "across starts, with no journal", func(t *testing.T) {
		o := newOneItem(t)
		starts := 0
		got, _ := o.runIn(t.Context(), func(ctx context.Context) error {
			require.NoError(t, o.makeAll(ctx))
			starts++
			if starts < 3 {
				return errComeBack
			}
			return nil
		})
		assert.Equal(t, "done", got)
		assert.Equal(t, eachOnce, o.applied())
	})
	bubble(t, "a stop between steps needs a journal", func(t *testing.T) {
		o := newOneItem(t)
		for want, opts := range map[string][]bulk.Option{"unknown": nil, "not started": {bulk.Journal(o.path)}} {
			ctx, cancel := context.WithCancel(t.Context())
			got, _ := o.runIn(ctx, func(ctx context.Context) error {
				require.NoError(t, o.make(ctx, 1))
				cancel()
				return o.make(ctx, 2)
			}, opts...)
			assert.Equal(t, want, got)
		}
	})
	bubble(t, "beside others", func(t *testing.T) {
		o := newOneItem(t)
		o.Inject(at(2, fake.Fault{Status: 422}))
		together := func(ctx context.Context) error {
			errs := make([]error, 3)
			var steps sync.WaitGroup
			for i := range errs {
				steps.Go(func() { errs[i] = o.make(ctx, i+1) })
			}
			steps.Wait()
			return errors.Join(errs...)
		}
		o.expect("failed", together)
		o.expect("done", together)
		assert.Equal(t, eachOnce, o.applied())
	})
	bubble(t, "although the function does not wait for it", func(t *testing.T) {
		o := newOneItem(t)
		o.expect("failed", func(ctx context.Context) error {
			go func() { _ = o.make(ctx, 1) }()
			time.Sleep(time.Millisecond)
			return errors.New("mine")
		})
		o.expect("done", o.makeAll)
		assert.Equal(t, eachOnce, o.applied())
	})
	bubble(t, "inside another", func(t *testing.T) {
		o := newOneItem(t)
		o.Inject(at(2, fake.Fault{}), at(3, fake.Fault{}))
		nested := func(ctx context.Context) error {
			_, err := bulk.Step(ctx, "all", func(ctx context.Context) (int, error) {
				if err := errors.Join(o.make(ctx, 1), o.make(ctx, 2)); err != nil {
					return 0, err
				}
				return 3, o.write(ctx, 3)
			}, o.lookup(3))
			return err
		}
		o.expect("unknown", nested, `step "thing 2"`)

		got, err := o.run(nested, finding(bulk.NotLanded))
		assert.Equal(t, "done", got, "%v", err)
		assert.Equal(t, eachOnce, o.applied())
	})

	value, err := bulk.Step(t.Context(), "outside a job", func(context.Context) (float64, error) { return math.Inf(1), nil })
	require.NoError(t, err)
	assert.True(t, math.IsInf(value, 1))
}

func TestAStepInDoubt(t *testing.T) {
	bubble(t, "keeps its name and reason, and no content", func(t *testing.T) {
		o := newOneItem(t)
		o.Inject(at(2, fake.Fault{Status: 500, Body: `{"error":"failed","message":"private"}`}))
		o.expect("unknown", o.makeAll, `step "thing 2"`, "private")
		o.expect("unknown", o.makeAll, `step "thing 2"`, "status 500")

		content, err := os.ReadFile(o.path)
		require.NoError(t, err)
		assert.NotContains(t, string(content), "private")

		got, _ := o.run(o.makeAll, finding(bulk.NotLanded))
		assert.Equal(t, "done", got)
		assert.Equal(t, eachOnce, o.applied())
	})
	bubble(t, "is run again with Repeatable, alone", func(t *testing.T) {
		o := newOneItem(t)
		o.Inject(at(2, fake.Fault{AfterHandling: true}))
		got, _ := o.run(o.makeAll, bulk.Repeatable())
		assert.Equal(t, "done", got)
		assert.Equal(t, map[int]int{1: 1, 2: 2, 3: 1}, o.applied())
	})
	bubble(t, "if it fails after a write, whatever its lookup says", func(t *testing.T) {
		o := newOneItem(t)
		for range 2 {
			o.expect("unknown", func(ctx context.Context) error {
				_, err := bulk.Step(ctx, "two", func(ctx context.Context) (int, error) {
					return 0, errors.Join(o.write(ctx, 1), errComeBack)
				}, o.lookup(2))
				return err
			}, `step "two"`, "1 of its writes had landed")
		}
		assert.Equal(t, map[int]int{1: 1}, o.applied())
	})
	bubble(t, "if its reply cannot be decoded", func(t *testing.T) {
		o := newOneItem(t)
		o.Inject(at(1, fake.Fault{AfterHandling: true, Status: 200, Body: `"seven"`}))
		decoding := func(opts ...bulk.StepOption[int]) func(context.Context) error {
			return func(ctx context.Context) error {
				_, err := bulk.Step(ctx, "decode", func(ctx context.Context) (id int, err error) {
					err = o.client.Do(ctx, "POST", "/v1/things/1", nil, &id)
					return id, err
				}, opts...)
				return err
			}
		}
		o.expect("unknown", decoding(), "could not be decoded")
		o.expect("unknown", decoding(o.lookup(9)), "could not be decoded")
		o.expect("done", decoding(o.lookup(1)))
		assert.Equal(t, map[int]int{1: 1}, o.applied())
	})
	bubble(t, "if it panics", func(t *testing.T) {
		o := newOneItem(t)
		do := func(ctx context.Context) error {
			_, err := bulk.Step(ctx, "boom", func(context.Context) (int, error) { panic("oops") })
			return err
		}
		o.expect("unknown", do, `step "boom"`, "panic: oops")
		o.expect("unknown", do, `step "boom"`, "panicked")
	})
}

func TestLookup(t *testing.T) {
	makeOne := func(o oneItem) func(context.Context) error {
		return func(ctx context.Context) error { return o.make(ctx, 1, o.lookup(1)) }
	}

	bubble(t, "finds a write whose reply was lost, at once", func(t *testing.T) {
		o, began := newOneItem(t), time.Now()
		o.Inject(at(1, fake.Fault{AfterHandling: true}))
		o.expect("done", makeOne(o))
		assert.Equal(t, map[int]int{1: 1}, o.applied())
		assert.Less(t, time.Since(began), time.Second)
	})
	bubble(t, "waits for a write that lands late", func(t *testing.T) {
		o := newOneItem(t)
		o.Inject(at(1, fake.Fault{}))
		time.AfterFunc(29*time.Second, func() { assert.NoError(t, o.write(t.Context(), 1)) })
		o.expect("done", makeOne(o))
		time.Sleep(time.Minute)
		assert.Equal(t, map[int]int{1: 1}, o.applied())
	})
	bubble(t, "waits for the write's own timeout after a resume", func(t *testing.T) {
		o := newOneItem(t)
		o.Inject(at(1, fake.Fault{}))
		o.expect("unknown", func(ctx context.Context) error {
			_, err := bulk.Step(ctx, "thing 1", func(ctx context.Context) (int, error) {
				return 1, o.client.Do(ctx, "POST", "/v1/things/1", nil, nil, lh.AttemptTimeout(5*time.Minute))
			})
			return err
		})

		began := time.Now()
		o.expect("done", makeOne(o))
		assert.InDelta(t, 300, time.Since(began).Seconds(), 1)
		assert.Equal(t, map[int]int{1: 1}, o.applied())
	})
	bubble(t, "outlasts the item's own deadline", func(t *testing.T) {
		o := newOneItem(t)
		o.Inject(at(1, fake.Fault{Hang: true}))
		o.expect("done", func(ctx context.Context) error {
			ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
			defer cancel()
			return makeOne(o)(ctx)
		})
		assert.Equal(t, map[int]int{1: 1}, o.applied())
	})
	bubble(t, "runs the step again three times at most", func(t *testing.T) {
		o := newOneItem(t)
		o.Inject(at(1, fake.Fault{Status: 500, Times: 4}))
		o.expect("failed", makeOne(o), "did not land in 4 runs", "500")
		assert.Empty(t, o.applied())
		o.expect("done", makeOne(o))
	})
	bubble(t, "that fails leaves the step in doubt", func(t *testing.T) {
		o := newOneItem(t)
		o.Inject(at(1, fake.Fault{}))
		broken := bulk.Lookup(func(context.Context) (int, bool, error) { return 0, false, errors.New("no index") })
		o.expect("unknown", func(ctx context.Context) error { return o.make(ctx, 1, broken) }, `step "thing 1"`, "no index")
		assert.Empty(t, o.applied())
	})
}

// keeping returns an item's function whose one step writes thing 1 and has this value.
func keeping[R any](o oneItem, value R, then error) func(context.Context) error {
	return func(ctx context.Context) error {
		_, err := bulk.Step(ctx, "keep", func(ctx context.Context) (R, error) { return value, o.write(ctx, 1) })
		return errors.Join(err, then)
	}
}

func TestMistakesWithStepsDoubleNothing(t *testing.T) {
	for name, test := range map[string]func(o oneItem){
		"a name used twice": func(o oneItem) {
			o.expect("failed", func(ctx context.Context) error { return errors.Join(o.make(ctx, 1), o.make(ctx, 1)) }, `"thing 1" is used twice`)
		},
		"a value that is too large": func(o oneItem) {
			o.expect("unknown", keeping(o, strings.Repeat("x", 1<<20), nil), "could not be kept")
		},
		"a value that is not JSON": func(o oneItem) {
			o.expect("unknown", keeping(o, math.NaN(), nil), "could not be kept")
		},
		"a value that cannot be read back": func(o oneItem) {
			o.expect("unknown", keeping[fmt.Stringer](o, time.Second, nil), "could not be kept")
		},
		"a value of another type": func(o oneItem) {
			_, _ = o.run(keeping(o, strings.Repeat("<", 1<<20-2), errors.New("mine")))
			o.expect("failed", keeping(o, 7, nil), "does not fit int")
		},
		"a field that was renamed": func(o oneItem) {
			_, _ = o.run(keeping(o, struct{ ID int }{7}, errors.New("mine")))
			o.expect("failed", keeping(o, struct{ PageID int }{7}, nil), "does not fit")
		},
	} {
		bubble(t, name, func(t *testing.T) {
			o := newOneItem(t)
			test(o)
			test(o)
			assert.Equal(t, map[int]int{1: 1}, o.applied())
		})
	}

	bubble(t, "bad arguments", func(t *testing.T) {
		o := newOneItem(t)
		o.expect("failed", func(ctx context.Context) error { return o.make(ctx, 1, bulk.Lookup[int](nil)) }, "without a function")
		o.expect("failed", func(ctx context.Context) error {
			_, err := bulk.Step(ctx, "", func(ctx context.Context) (int, error) { return 1, o.write(ctx, 1) })
			return err
		}, "needs a name")
		assert.Empty(t, o.applied())
	})
}

func TestItemsThatDiedBeforeAnyStepRunOnceAStepIsSeen(t *testing.T) {
	d := newJournalled(t)
	d.overwrite("linkharbor-journal 2\nb ac8d8342bbb2362d13f0a559a3621bb4\n")

	report, err := bulk.Run(t.Context(), newShop(t).client, []string{"a", "b"}, func(ctx context.Context, item string) error {
		_, err := bulk.Step(ctx, "only", func(context.Context) (string, error) { return item, nil })
		return err
	}, bulk.Journal(d.path))
	require.NoError(t, err)
	assert.Equal(t, 2, report.Done)
}

func TestAWriteThatOutlivesItsFailedItemIsRefused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		o := newOneItem(t)
		lateErr := make(chan error, 1)

		_, err := bulk.Run(t.Context(), o.client, upTo(2), func(ctx context.Context, item int) error {
			// The second item keeps the job running.
			if item == 1 {
				time.Sleep(time.Minute)
				return nil
			}

			time.AfterFunc(time.Second, func() { lateErr <- o.write(ctx, 1) })
			return assert.AnError
		})

		require.ErrorIs(t, err, assert.AnError)
		require.ErrorIs(t, <-lateErr, lh.ErrNotSent)
		assert.Empty(t, o.applied())
	})
}

func TestEveryStepInDoubtIsNamed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		o := newOneItem(t)
		o.Inject(at(1, fake.Fault{AfterHandling: true}), at(2, fake.Fault{Status: 502}))

		both := func(ctx context.Context) error {
			first := o.make(ctx, 1)
			_ = o.make(ctx, 2)
			return first
		}
		o.expect("unknown", both, `step "thing 1"`, `step "thing 2"`)
		o.expect("unknown", both, `step "thing 1"`, `step "thing 2"`)
	})
}

func TestTheLimitsOfALookup(t *testing.T) {
	notFound := bulk.Lookup(func(context.Context) (int, bool, error) { return 0, false, nil })

	bubble(t, "Repeatable does not repeat a write that has landed", func(t *testing.T) {
		o := newOneItem(t)
		began := time.Now()

		got, _ := o.run(func(ctx context.Context) error {
			_, err := bulk.Step(ctx, "only", func(ctx context.Context) (int, error) {
				return 0, errors.Join(o.write(ctx, 1), errComeBack)
			}, notFound)
			return err
		}, bulk.Repeatable())

		assert.Equal(t, "unknown", got)
		assert.Equal(t, map[int]int{1: 1}, o.applied())
		assert.Less(t, time.Since(began), time.Minute)
	})

	bubble(t, "a step that never lands ends, and the wait is shown", func(t *testing.T) {
		o := newOneItem(t)
		runs := 0
		var lines strings.Builder

		got, err := o.run(func(ctx context.Context) error {
			_, err := bulk.Step(ctx, "only", func(context.Context) (int, error) {
				runs++
				return 0, errors.Join(lh.ErrOutcomeUnknown, lh.ErrUnavailable)
			}, notFound)
			return err
		}, bulk.Progress(bulk.Printer(&lines)))

		assert.Equal(t, "failed", got)
		require.ErrorContains(t, err, "did not land in 4 runs")
		assert.Equal(t, 4, runs)
		assert.Contains(t, lines.String(), "waiting to see whether a write lands late")
	})
}
