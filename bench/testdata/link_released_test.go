package bench

// released.sh copies this file beside the others once for each release, with the
// release's commit in place of the word in capitals.

import (
	"cmp"
	"context"
	"errors"
	"net/http"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/linkharbor/linkharbor"
	old "github.com/linkharbor/linkharbor/bench/released/COMMIT"
	oldredis "github.com/linkharbor/linkharbor/bench/released/COMMIT/contrib/redisbudget"
	"github.com/linkharbor/linkharbor/linkharbortest"
)

func init() {
	releases = append(releases, release{commit: "COMMIT", client: clientOfCOMMIT, budget: budgetOfCOMMIT, judgeWrite: judgeWriteOfCOMMIT})
}

// budgetFuncCOMMIT is a shared budget of whichever release has those two types.
type budgetFuncCOMMIT[Claim, Grant any] func(context.Context, Claim) (Grant, error)

func (f budgetFuncCOMMIT[Claim, Grant]) Claim(ctx context.Context, c Claim) (Grant, error) {
	return f(ctx, c)
}

func (budgetFuncCOMMIT[Claim, Grant]) Validate() error { return nil }

func budgetOfCOMMIT(rdb redis.UniversalClient) linkharbor.SharedBudget {
	budget := oldredis.New(rdb, "bench")
	claim := func(ctx context.Context, c linkharbor.BudgetClaim) (linkharbor.BudgetGrant, error) {
		grant, err := budget.Claim(ctx, old.BudgetClaim(c))
		return linkharbor.BudgetGrant(grant), err
	}
	return budgetFuncCOMMIT[linkharbor.BudgetClaim, linkharbor.BudgetGrant](claim)
}

func clientOfCOMMIT(w *world, budget linkharbor.SharedBudget) call {
	return viaCOMMIT(w, newClientOfCOMMIT(w, budget))
}

func newClientOfCOMMIT(w *world, budget linkharbor.SharedBudget) *old.Client {
	credential := old.WithAPIKey(linkharbortest.KeyID, linkharbortest.KeySecret)
	if w.bearer != "" {
		credential = old.WithBearerToken(w.bearer)
	}

	opts := []old.Option{credential, old.WithBaseURL(linkharbortest.BaseURL), old.WithHTTPClient(&http.Client{Transport: w})}
	if budget != nil {
		claim := func(ctx context.Context, c old.BudgetClaim) (old.BudgetGrant, error) {
			grant, err := budget.Claim(ctx, linkharbor.BudgetClaim(c))
			return old.BudgetGrant(grant), err
		}
		opts = append(opts, old.WithSharedBudget(budgetFuncCOMMIT[old.BudgetClaim, old.BudgetGrant](claim)))
	}

	client, err := old.NewClient(opts...)
	require.NoError(w.tb, err)
	return client
}

func viaCOMMIT(w *world, client *old.Client) call {
	return func(ctx context.Context, m manner) error {
		var opts []old.CallOption
		if m.urgent {
			opts = append(opts, old.Urgent())
		}
		if m.timeout > 0 {
			opts = append(opts, old.AttemptTimeout(m.timeout))
		}

		to := cmp.Or(m.to, w.endpoint())
		if to != pageList {
			return client.Do(ctx, to.method, to.path, nil, nil, opts...)
		}
		_, err := client.ListPages(ctx, opts...)
		return err
	}
}

// judgeWriteOfCOMMIT does not ask for ErrNotSent, which the first release lacks.
func judgeWriteOfCOMMIT(err error) ending {
	_, hasRetryAt := old.RetryAt(err)

	switch {
	case errors.Is(err, old.ErrOutcomeUnknown):
		return unknown
	case hasRetryAt:
		return putOff
	default:
		return failed
	}
}
