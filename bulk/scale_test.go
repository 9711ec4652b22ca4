package bulk_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/linkharbor/linkharbor/bulk"
	fake "github.com/linkharbor/linkharbor/linkharbortest"
)

// BenchmarkRun times the job's own work: its items make no calls.
func BenchmarkRun(b *testing.B) {
	for _, journal := range []string{"no journal", "journal", "resumed"} {
		for _, n := range []int{10_000, 100_000, 1_000_000} {
			b.Run(fmt.Sprint(journal, "/", n), func(b *testing.B) {
				_, client := fake.Start(b)
				items, path := upTo(n), filepath.Join(b.TempDir(), "job")
				var opts []bulk.Option
				if journal != "no journal" {
					opts = append(opts, bulk.Journal(path))
				}
				var goroutines int
				run := func() {
					_, err := bulk.Run(b.Context(), client, items, func(_ context.Context, item int) error {
						if item == n/2 {
							goroutines = runtime.NumGoroutine()
						}
						return nil
					}, opts...)
					require.NoError(b, err)
				}
				run()
				var before, after runtime.MemStats
				runtime.ReadMemStats(&before)
				for b.Loop() {
					if journal == "journal" {
						require.NoError(b, os.Remove(path))
					}
					run()
				}
				runtime.ReadMemStats(&after)
				b.ReportMetric(float64(b.Elapsed())/float64(b.N*n), "ns/item")
				b.ReportMetric(float64(after.TotalAlloc-before.TotalAlloc)/float64(b.N*n), "B/item")
				b.ReportMetric(float64(goroutines), "goroutines")
			})
		}
	}
}

// BenchmarkSteps times steps that make no calls, so it shows what the disk's flushes allow.
func BenchmarkSteps(b *testing.B) {
	const steps = 2000

	for _, workers := range []int{1, 16} {
		b.Run(fmt.Sprint("workers/", workers), func(b *testing.B) {
			_, client := fake.Start(b)
			path := filepath.Join(b.TempDir(), "job")

			for b.Loop() {
				_, err := bulk.Run(b.Context(), client, upTo(steps), func(ctx context.Context, item int) error {
					_, err := bulk.Step(ctx, "only", func(context.Context) (int, error) { return item, nil })
					return err
				}, bulk.Journal(path), bulk.Workers(workers))
				require.NoError(b, err)
				require.NoError(b, os.Remove(path))
			}
			b.ReportMetric(float64(b.N*steps)/b.Elapsed().Seconds(), "steps/s")
		})
	}
}
