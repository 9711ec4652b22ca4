package bulk_test

import (
	"context"
	"errors"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	lh "github.com/linkharbor/linkharbor"
	"github.com/linkharbor/linkharbor/bulk"
	fake "github.com/linkharbor/linkharbor/linkharbortest"
)

func TestTheNextRunRepeatsAnUnknownItemOnlyIfThatDoesNoHarm(t *testing.T) {
	const brokenPath = "/v1/things/broken"

	broken := func(method string, opts ...lh.CallOption) func(context.Context, shop) error {
		return func(ctx context.Context, s shop) error {
			return s.client.Do(ctx, method, brokenPath, nil, nil, opts...)
		}
	}
	put := broken("PUT")

	for name, c := range map[string]struct {
		do         func(context.Context, shop) error
		isRepeated bool
	}{
		"a PUT":              {put, true},
		"a DELETE":           {broken("DELETE"), true},
		"an idempotent POST": {broken("POST", lh.Idempotent()), true},
		"a PUT in a step": {func(ctx context.Context, s shop) error {
			_, err := bulk.Step(ctx, "put", func(ctx context.Context) (bool, error) { return true, put(ctx, s) })
			return err
		}, true},

		"a POST": {broken("POST"), false},
		"a PUT after a POST that has landed": {func(ctx context.Context, s shop) error {
			return errors.Join(s.write(ctx, 1), put(ctx, s))
		}, false},
		"a PUT whose error hides that of a POST": {func(ctx context.Context, s shop) error {
			_ = broken("POST")(ctx, s)
			return put(ctx, s)
		}, false},
	} {
		bubble(t, name, func(t *testing.T) {
			s := newShop(t)
			s.Inject(fake.Fault{Path: brokenPath, Status: 502, Times: -1})

			journal := bulk.Journal(filepath.Join(t.TempDir(), "job"))
			do := func(ctx context.Context, _ int) error { return c.do(ctx, s) }

			report, _ := bulk.Run(t.Context(), s.client, upTo(1), do, journal)
			require.Len(t, report.Unknown, 1)

			s.ClearFaults()
			report, _ = bulk.Run(t.Context(), s.client, upTo(1), do, journal)
			assert.Equal(t, c.isRepeated, report.Done == 1)
			assert.Equal(t, !c.isRepeated, len(report.Unknown) == 1)
		})
	}
}
