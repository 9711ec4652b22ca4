package linkharbor_test

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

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
