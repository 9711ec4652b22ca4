package bench

import (
	"context"
	"fmt"
	"net/http"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/linkharbor/linkharbor/bulk"
	"github.com/linkharbor/linkharbor/linkharbortest"
)

const (
	steppedItems  = 500
	writesPerItem = 4
)

// Virtual time stands still during a flush. Package bulk has a test with a disk that takes
// virtual time, and BenchmarkSteps for a real one.
func TestStepsCostNoThroughput(t *testing.T) {
	plainTime, plainRequests := timeImport(t, false)
	steppedTime, steppedRequests := timeImport(t, true)

	assert.InEpsilon(t, plainTime, steppedTime, 0.005)
	assert.Equal(t, plainRequests, steppedRequests)
}

// stepsTable compares a job of plain writes with the same writes in steps.
func stepsTable(t *testing.T) string {
	row := func(name string, inSteps bool) string {
		took, requests := timeImport(t, inSteps)
		return fmt.Sprintf("| %s | %.1f s | %d |\n", name, took.Seconds(), requests)
	}

	return "| Job | Time | Requests |\n|---|---|---|\n" +
		row("Plain writes, no journal", false) +
		row("Each write in a step, with a journal", true)
}

// timeImport runs a job of several writes an item, at a limit of 600 a minute.
func timeImport(t *testing.T, inSteps bool) (took time.Duration, requests int) {
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(17 * time.Second)
		fake, client := linkharbortest.Start(t)
		fake.SetLatency(80 * time.Millisecond)
		fake.Handle("POST /v1/example", func(http.ResponseWriter, *http.Request) {})

		write := func(ctx context.Context) (bool, error) {
			return true, client.Do(ctx, http.MethodPost, "/v1/example", nil, nil)
		}

		importItem := func(ctx context.Context, _ int) (err error) {
			for n := 0; n < writesPerItem && err == nil; n++ {
				if inSteps {
					_, err = bulk.Step(ctx, fmt.Sprint("write ", n), write)
				} else {
					_, err = write(ctx)
				}
			}
			return err
		}

		var opts []bulk.Option
		if inSteps {
			opts = append(opts, bulk.Journal(filepath.Join(t.TempDir(), "job")))
		}

		began := time.Now()
		_, err := bulk.Run(t.Context(), client, make([]int, steppedItems), importItem, opts...)
		require.NoError(t, err)

		took = time.Since(began)
		requests = fake.Stats().Calls
	})
	return took, requests
}
