package proxy_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/iotest"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const maxBodyBytes = 32 << 20

func TestARequestOverALimitIsRefused(t *testing.T) {
	inVirtualTime(t, func(t *testing.T, r *rig) {
		body := make([]byte, maxBodyBytes+1)
		declared := r.request(t.Context(), http.MethodPost, thingsPath, bytes.NewReader(body))
		undeclared := r.request(t.Context(), http.MethodPost, thingsPath, io.MultiReader(bytes.NewReader(body)))

		for _, c := range []struct {
			got              reply
			status, maxBytes int
		}{
			{r.serve(declared), 413, maxBodyBytes},
			{r.serve(undeclared), 413, maxBodyBytes},
			{r.list("X-Long: " + strings.Repeat("a", 64<<10)), 431, 64 << 10},
			{r.call(http.MethodGet, "/v1/pages?"+strings.Repeat("a", 16<<10), ""), 414, 16 << 10},
		} {
			assert.Equal(t, c.status, c.got.status)
			assert.Equal(t, "request_too_large", c.got.Code)
			assert.Equal(t, c.maxBytes, c.got.Details.MaxBytes)
		}
		assert.Empty(t, r.fake.Requests())

		assert.Equal(t, http.StatusOK, r.list("X-Long: "+strings.Repeat("a", 63<<10)).status)
	})
}

func TestHalfABodyIsNotSent(t *testing.T) {
	inVirtualTime(t, func(t *testing.T, r *rig) {
		body := io.MultiReader(strings.NewReader("{}"), iotest.ErrReader(io.ErrUnexpectedEOF))

		assert.Equal(t, http.StatusBadRequest, r.serve(r.request(t.Context(), http.MethodPost, thingsPath, body)).status)
		assert.Empty(t, r.fake.Requests())
	})
}

func TestACallThatDoesNotFitIsRefusedAtOnce(t *testing.T) {
	for name, c := range map[string]struct{ fit, bodyBytes int }{
		"many calls":   {fit: 10_000},
		"large bodies": {fit: 7, bodyBytes: maxBodyBytes}, // The headers take the room of an eighth.
	} {
		t.Run(name, func(t *testing.T) {
			inVirtualTime(t, func(t *testing.T, r *rig) {
				r.emptyTheBudget()
				body := make([]byte, c.bodyBytes)
				upload := func(ctx context.Context) reply {
					return r.serve(r.request(ctx, http.MethodPost, thingsPath, bytes.NewReader(body)))
				}

				ctx, hangUp := context.WithCancel(t.Context())
				var callers sync.WaitGroup
				for range c.fit {
					callers.Go(func() { upload(ctx) })
				}
				synctest.Wait()
				require.Equal(t, c.fit, r.health().Health.Queued)

				got := upload(t.Context())
				assert.Equal(t, "rate_limited", got.Code)
				assert.InDelta(t, secondsLeftInMinute, got.RetryAfterSec, 1)
				assert.Zero(t, got.took)

				hangUp()
				callers.Wait()
				upload(t.Context())
				assert.Equal(t, 2, r.fake.Stats().Calls, "their room is free again")
				assert.Contains(t, r.minuteLines()[0], fmt.Sprint("not_sent=", c.fit+1))
			})
		})
	}
}
