package integration_test

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	lh "github.com/linkharbor/linkharbor"
	fake "github.com/linkharbor/linkharbor/linkharbortest"
)

type claimFunc func(context.Context, lh.BudgetClaim) (lh.BudgetGrant, error)

func (f claimFunc) Claim(ctx context.Context, c lh.BudgetClaim) (lh.BudgetGrant, error) {
	return f(ctx, c)
}

func (claimFunc) Validate() error { return nil }

func TestAFailingSharedBudgetIsReportedOnceAndResumed(t *testing.T) {
	for name, fail := range map[string]claimFunc{
		"down": func(context.Context, lh.BudgetClaim) (lh.BudgetGrant, error) {
			return lh.BudgetGrant{}, errors.ErrUnsupported
		},
		"hung, and deaf to its context": func(context.Context, lh.BudgetClaim) (lh.BudgetGrant, error) {
			time.Sleep(10 * time.Second)
			return lh.BudgetGrant{Ticket: 1}, nil
		},
		"a far-future hold": func(_ context.Context, c lh.BudgetClaim) (lh.BudgetGrant, error) {
			return lh.BudgetGrant{Next: c.Now.Add(time.Hour)}, nil
		},
	} {
		bubble(t, name, func(t *testing.T) {
			var healthy atomic.Bool
			var admitted atomic.Int32
			server, client := fake.Start(t, lh.WithAlertThresholds(lh.AlertThresholds{}), lh.WithSharedBudget(claimFunc(func(ctx context.Context, c lh.BudgetClaim) (lh.BudgetGrant, error) {
				if !healthy.Load() {
					return fail(ctx, c)
				}
				return lh.BudgetGrant{Ticket: int(admitted.Add(1))}, nil
			})))
			server.SetLatency(80 * time.Millisecond)
			var down recorder[bool]
			client.OnAlert(func(a lh.Alert) {
				if a.Kind == lh.AlertSharedBudgetDown {
					down.add(a.Active && a.Err != nil)
				}
			})
			assert.Less(t, listAtOnce(t, client, 100), 1100*time.Millisecond)
			listAtOnce(t, client, 600)
			assert.Zero(t, server.Stats().RateLimited, "it paces locally")
			assert.Equal(t, []bool{true}, down.take())

			healthy.Store(true)
			mustList(t, client, 100)
			assert.Equal(t, []bool{false}, down.take())
			assert.Greater(t, admitted.Load(), int32(50))
			time.Sleep(10 * time.Second)
		})
	}
}

func TestASlowOrBrokenStoreKeepsNoCallPastItsDeadline(t *testing.T) {
	bubble(t, "a report", func(t *testing.T) {
		_, client := fake.Start(t, lh.WithSharedBudget(claimFunc(func(_ context.Context, c lh.BudgetClaim) (lh.BudgetGrant, error) {
			if c.ReportOnly {
				time.Sleep(time.Second)
			}
			return lh.BudgetGrant{Ticket: 1, Room: -1}, nil
		})))
		start := time.Now()
		require.NoError(t, listWithin(t, client, 50*time.Millisecond))
		assert.LessOrEqual(t, time.Since(start), 50*time.Millisecond)
		time.Sleep(time.Second)
	})
	bubble(t, "a lock that is saved", func(t *testing.T) {
		server, client := fake.Start(t, lh.WithTokenStore(hungStore{}))
		mustList(t, client, 1)
		server.Inject(fake.Fault{Status: 403, Body: `{"error":"api_key_locked"}`})
		start := time.Now()
		require.ErrorIs(t, listWithin(t, client, 50*time.Millisecond), lh.ErrKeyLocked)
		assert.LessOrEqual(t, time.Since(start), 50*time.Millisecond)
		time.Sleep(time.Second)
	})
	bubble(t, "a panic", func(t *testing.T) {
		_, client := fake.Start(t, lh.WithTokenStore(struct{ lh.TokenStore }{}), lh.WithSharedBudget(claimFunc(nil)))
		assert.NoError(t, listWithin(t, client, 50*time.Millisecond))
	})
}

func TestACallThatWaitsWhileTheStoreIsDownGoesWhenItIsBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var down atomic.Bool
		server, client := fake.Start(t, lh.WithSharedBudget(claimFunc(func(context.Context, lh.BudgetClaim) (lh.BudgetGrant, error) {
			if down.Load() {
				return lh.BudgetGrant{}, errors.ErrUnsupported
			}
			return lh.BudgetGrant{Ticket: 1}, nil
		})))
		alerts := watchAlerts(client)
		for range 10 { // the rest of the fleet is busy, so that pacing alone means a long wait
			server.Spend(45)
			mustList(t, client, 1)
		}
		down.Store(true)
		time.AfterFunc(time.Second, func() { down.Store(false) })
		assert.Equal(t, 2*time.Second, mustList(t, client, 2))
		assert.Equal(t, []string{"+shared_budget_down", "-shared_budget_down"}, alerts.take())
	})
}
