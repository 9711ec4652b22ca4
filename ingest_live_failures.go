package linkharbor

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/linkharbor/linkharbor/internal/timebox"
)

// failureReporter calls the function of LiveOnFailure, one call at a time, and never makes the LiveCard
// wait for it. It has a goroutine only while the function runs. It is safe for concurrent use.
type failureReporter struct {
	fn     func(error) // may be nil
	logger *slog.Logger

	mu      sync.Mutex
	running chan struct{} // closed when the call of fn ends; nil if there is none
	next    error         // the latest failure that came during that call
	stopped bool
}

// report has fn called with err, now or when its present call has ended.
func (r *failureReporter) report(err error) {
	r.mu.Lock()
	defer r.mu.Unlock()

	if r.fn == nil || r.stopped {
		return
	}

	r.next = err
	if r.running == nil {
		r.startNext()
	}
}

// startNext calls fn with r.next, on a new goroutine. r.mu must be held.
func (r *failureReporter) startNext() {
	err := r.next
	r.next = nil
	r.running = make(chan struct{})

	go func() {
		defer r.finishCall()
		defer timebox.Recover(r.logPanic)

		r.fn(err)
	}()
}

// finishCall records that fn has returned, and starts its next call if a failure is waiting.
func (r *failureReporter) finishCall() {
	r.mu.Lock()
	defer r.mu.Unlock()

	close(r.running)
	r.running = nil

	if r.next != nil && !r.stopped {
		r.startNext()
	}
}

func (r *failureReporter) logPanic(err error) {
	r.logger.Error("linkharbor: the function of LiveOnFailure panicked", slog.String("error", err.Error()))
}

// stop keeps further calls of fn from starting.
func (r *failureReporter) stop() {
	r.mu.Lock()
	defer r.mu.Unlock()

	r.stopped = true
}

// await waits for a call of fn that is running. It needs a limit, because the caller may be fn itself.
func (r *failureReporter) await(ctx context.Context, limit time.Duration) {
	r.mu.Lock()
	running := r.running
	r.mu.Unlock()

	if running != nil {
		awaitSignal(ctx, running, limit)
	}
}
