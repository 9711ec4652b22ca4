package bench

// released.sh copies this file beside the others, once the packages below exist.

import (
	"context"
	"net/http"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/linkharbor/linkharbor"
	old "github.com/linkharbor/linkharbor/bench/released"
	oldredis "github.com/linkharbor/linkharbor/bench/released/contrib/redisbudget"
	"github.com/linkharbor/linkharbor/linkharbortest"
)

type asOld struct{ linkharbor.SharedBudget }

func (b asOld) Claim(ctx context.Context, c old.BudgetClaim) (old.BudgetGrant, error) {
	grant, err := b.SharedBudget.Claim(ctx, linkharbor.BudgetClaim(c))
	return old.BudgetGrant(grant), err
}

type asNew struct{ old.SharedBudget }

func (b asNew) Claim(ctx context.Context, c linkharbor.BudgetClaim) (linkharbor.BudgetGrant, error) {
	grant, err := b.SharedBudget.Claim(ctx, old.BudgetClaim(c))
	return linkharbor.BudgetGrant(grant), err
}

func init() {
	releasedBudget = func(rdb redis.UniversalClient) linkharbor.SharedBudget { return asNew{oldredis.New(rdb, "bench")} }
	released = func(w *world, budget linkharbor.SharedBudget) call {
		opts := []old.Option{
			old.WithAPIKey(linkharbortest.KeyID, linkharbortest.KeySecret), old.WithBaseURL(linkharbortest.BaseURL),
			old.WithHTTPClient(&http.Client{Transport: w}),
		}
		if budget != nil {
			opts = append(opts, old.WithSharedBudget(asOld{budget}))
		}
		client, err := old.NewClient(opts...)
		require.NoError(w.tb, err)
		return func(ctx context.Context, _ bool) error {
			_, err := client.ListPages(ctx)
			return err
		}
	}
}
