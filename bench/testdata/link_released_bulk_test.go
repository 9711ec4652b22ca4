package bench

// released.sh copies this file as it does link_released_test.go, for each release that
// has a bulk package.

import (
	"context"

	oldbulk "github.com/linkharbor/linkharbor/bench/released/COMMIT/bulk"
)

func init() {
	releasedJobClients["COMMIT"] = jobClientOfCOMMIT
}

func jobClientOfCOMMIT(w *world) (call, jobRunner) {
	client := newClientOfCOMMIT(w, nil)

	runJob := func(ctx context.Context, count, workers int, do func(context.Context, int) error) []ending {
		items := make([]int, count)
		for i := range items {
			items[i] = i
		}

		opts := []oldbulk.Option{oldbulk.Workers(workers)}
		if w.rows.mayRunTwice {
			opts = append(opts, oldbulk.Repeatable())
		}
		report, _ := oldbulk.Run(ctx, client, items, do, opts...) // the report says all

		endings := make([]ending, count)
		for _, f := range report.Failed {
			endings[f.Item] = failed
		}
		for _, f := range report.Unknown {
			endings[f.Item] = unknown
		}
		for _, item := range report.NotStarted {
			endings[item] = notStarted
		}
		return endings
	}
	return viaCOMMIT(w, client), runJob
}
