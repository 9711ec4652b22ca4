package integration_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	lh "github.com/linkharbor/linkharbor"
	fake "github.com/linkharbor/linkharbor/linkharbortest"
)

func TestGraceful(t *testing.T) {
	for name, end := range map[string]func(context.Context) (context.Context, context.CancelFunc){
		"a cancelled parent": func(ctx context.Context) (context.Context, context.CancelFunc) {
			ctx, cancel := context.WithCancel(ctx)
			time.AfterFunc(time.Second, cancel)
			return ctx, cancel
		},
		"a deadline": func(ctx context.Context) (context.Context, context.CancelFunc) {
			return context.WithTimeout(ctx, time.Second)
		},
	} {
		for latency, want := range map[time.Duration]error{4 * time.Second: nil, 10 * time.Second: lh.ErrOutcomeUnknown} {
			bubble(t, fmt.Sprint(name, ", replies in ", latency), func(t *testing.T) {
				server, client := fake.Start(t)
				server.Handle("POST /v1/x", func(http.ResponseWriter, *http.Request) {})
				mustList(t, client, 1)
				server.SetLatency(latency)
				parent, cancel := end(t.Context())
				defer cancel()
				ctx, stop := lh.Graceful(parent, 5*time.Second)
				defer stop()
				start := time.Now()
				var unsent atomic.Int32
				var calls sync.WaitGroup
				for range 50 {
					calls.Go(func() {
						derived, cancel := context.WithTimeout(ctx, time.Hour)
						defer cancel()
						if err := client.Do(derived, "POST", "/v1/x", nil, nil); errors.Is(err, lh.ErrNotSent) {
							unsent.Add(1)
							<-parent.Done()
							assert.ErrorIs(t, err, parent.Err())
							assert.Equal(t, time.Second, time.Since(start))
						} else {
							assert.ErrorIs(t, err, want)
						}
					})
				}
				calls.Wait()
				assert.Equal(t, min(latency, 6*time.Second), time.Since(start))
				assert.Equal(t, []int{34, 17}, []int{int(unsent.Load()), server.Stats().Calls})
			})
		}
	}
}

func TestAFailureWithinTheGraceIsNotBlamedOnTheContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, client := fake.Start(t)
		server.Inject(fake.Fault{Hang: true})

		stopping, stop := context.WithTimeout(t.Context(), time.Second)
		defer stop()
		ctx, release := lh.Graceful(stopping, time.Hour)
		defer release()

		err := callRow(ctx, client, "POST", 1)
		require.ErrorIs(t, err, lh.ErrOutcomeUnknown)
		assert.ErrorContains(t, err, "no full reply within 30s")
	})
}
