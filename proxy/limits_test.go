package proxy_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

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
	skipIfShort(t)

	for name, c := range map[string]struct {
		fit, bodyBytes int
		named          string
	}{
		"many calls":   {fit: 10_000, named: "as many calls"},
		"large bodies": {fit: 7, bodyBytes: maxBodyBytes, named: "memory"}, // The headers take the room of an eighth.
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
				assert.Equal(t, http.StatusServiceUnavailable, got.status)
				assert.Equal(t, "not_sent", got.Code)
				assert.Equal(t, "full", got.Details.Cause)
				assert.Contains(t, got.Message, c.named)
				assert.Equal(t, 1, got.RetryAfterSec)
				assert.NotContains(t, got.header, "X-Ratelimit-Remaining")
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

// stalledReader is a caller who never reads the body of a success. As on a connection, a write to it
// ends only at its deadline.
type stalledReader struct {
	*httptest.ResponseRecorder
	deadline time.Time
}

func (s *stalledReader) SetWriteDeadline(deadline time.Time) error {
	s.deadline = deadline
	return nil
}

func (s *stalledReader) Write(p []byte) (int, error) {
	if s.Code != http.StatusOK {
		return s.ResponseRecorder.Write(p)
	}

	if s.deadline.IsZero() {
		s.deadline = time.Now().Add(time.Hour)
	}
	time.Sleep(time.Until(s.deadline))
	return 0, os.ErrDeadlineExceeded
}

func TestRepliesThatNobodyReadsCountTowardTheMemoryForAMinute(t *testing.T) {
	skipIfShort(t)

	inVirtualTime(t, func(t *testing.T, r *rig) {
		const repliesThatFit = 31 // The requests take the room of another.

		large := make([]byte, 8<<20)
		r.fake.Handle("/v1/large", func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(large) })

		began := time.Now()
		var stalled sync.WaitGroup
		for range repliesThatFit {
			stalled.Go(func() {
				r.handler.ServeHTTP(&stalledReader{ResponseRecorder: httptest.NewRecorder()},
					r.request(t.Context(), http.MethodGet, "/v1/large", nil))
			})
			synctest.Wait()
		}

		for method, want := range map[string]string{"GET": "not_sent", "PUT": "no_answer", "POST": "outcome_unknown"} {
			got := r.call(method, "/v1/large", "")
			assert.Equal(t, want, got.Code)
			assert.Contains(t, got.Message+got.Details.Cause, "memory")
		}
		assert.Equal(t, http.StatusCreated, r.create().status, "a small reply passes")

		stalled.Wait()
		assert.Equal(t, time.Minute, time.Since(began))
		assert.Equal(t, http.StatusOK, r.call(http.MethodGet, "/v1/large", "").status)
	})
}
