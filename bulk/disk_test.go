package bulk_test

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/linkharbor/linkharbor/bulk"
)

var errDiskGone = errors.New("the disk is gone")

// slowDisk stands under a journal. Its flushes take virtual time, it knows how much a power
// cut would lose, and it can be made to fail.
type slowDisk struct {
	bulk.Disk

	mu      sync.Mutex
	written int64 // bytes, in this run
	flushed int64
	flushes int
	gone    bool
}

const flushTime = 10 * time.Millisecond

func (d *slowDisk) option() bulk.Option {
	return bulk.WrapDisk(func(file bulk.Disk) bulk.Disk {
		d.Disk = file
		return d
	})
}

func (d *slowDisk) Write(data []byte) (int, error) {
	d.mu.Lock()
	defer d.mu.Unlock()

	if d.gone {
		return 0, errDiskGone
	}
	d.written += int64(len(data))
	return d.Disk.Write(data)
}

func (d *slowDisk) Sync() error {
	d.mu.Lock()
	covered := d.written
	d.mu.Unlock()

	time.Sleep(flushTime)

	d.mu.Lock()
	defer d.mu.Unlock()

	if d.gone {
		return errDiskGone
	}
	d.flushed = covered
	d.flushes++
	return nil
}

func (d *slowDisk) fail() {
	d.mu.Lock()
	defer d.mu.Unlock()

	d.gone = true
}

func TestAFailedFlushSendsNothing(t *testing.T) {
	for _, inStep := range []bool{false, true} {
		bubble(t, fmt.Sprint("in a step: ", inStep), func(t *testing.T) {
			o, disk := newOneItem(t), new(slowDisk)
			time.AfterFunc(flushTime/2, disk.fail)

			report, err := bulk.Run(t.Context(), o.client, upTo(100), func(ctx context.Context, thing int) error {
				if inStep {
					return o.make(ctx, thing)
				}
				return o.write(context.WithoutCancel(ctx), thing)
			}, bulk.Journal(o.path), disk.option())

			require.ErrorIs(t, err, errDiskGone)
			assert.Len(t, report.NotStarted, 100)
			assert.Empty(t, o.Requests())
		})
	}
}

func TestWorkersShareTheFlushes(t *testing.T) {
	bubble(t, "64 workers", func(t *testing.T) {
		o, disk := newOneItem(t), new(slowDisk)
		o.SetLimit(1_000_000)

		_, err := bulk.Run(t.Context(), o.client, upTo(640), func(ctx context.Context, _ int) error {
			_, err := bulk.Step(ctx, "only", func(context.Context) (int, error) { return 0, nil })
			return err
		}, bulk.Journal(o.path), bulk.Workers(64), disk.option())

		require.NoError(t, err)
		assert.Less(t, disk.flushes, 640/16)
	})
}

func TestASlowDiskCostsNoThroughput(t *testing.T) {
	var took []time.Duration
	for _, journalled := range []bool{false, true} {
		bubble(t, fmt.Sprint("journal: ", journalled), func(t *testing.T) {
			o, began := newOneItem(t), time.Now()
			var opts []bulk.Option
			if journalled {
				opts = append(opts, bulk.Journal(o.path), new(slowDisk).option())
			}

			_, err := bulk.Run(t.Context(), o.client, upTo(1900), func(ctx context.Context, thing int) error {
				return o.make(ctx, thing)
			}, opts...)
			require.NoError(t, err)
			took = append(took, time.Since(began))
		})
	}
	assert.InEpsilon(t, took[0], took[1], 0.01)
}
