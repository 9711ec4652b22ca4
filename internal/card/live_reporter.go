package card

import (
	"context"
	"log/slog"
	"sync"

	"github.com/linkharbor/linkharbor/internal/timebox"
)

// Reporter calls the function of LiveOnFailure, one call at a time, and never makes the live card
// wait for it. It has a goroutine only while the function runs. It is safe for concurrent use.
type Reporter struct {
	fn     func(error) // may be nil
	logger *slog.Logger

	mu      sync.Mutex
	running chan struct{} // closed when the call of fn ends; nil if there is none
	next    error         // the latest failure that came during that call
	stopped bool
}

// NewReporter returns a Reporter for fn, which may be nil. A panic of fn goes to logger.
func NewReporter(fn func(error), logger *slog.Logger) *Reporter {
	return &Reporter{fn: fn, logger: logger}
}

// Report has fn called with err, now or when its present call has ended.
func (r *Reporter) Report(err error) {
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
func (r *Reporter) startNext() {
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
func (r *Reporter) finishCall() {
	r.mu.Lock()
	defer r.mu.Unlock()

	close(r.running)
	r.running = nil

	if r.next != nil && !r.stopped {
		r.startNext()
	}
}

func (r *Reporter) logPanic(err error) {
	r.logger.Error("linkharbor: the function of LiveOnFailure panicked", slog.String("error", err.Error()))
}

// Stop keeps further calls of fn from starting.
func (r *Reporter) Stop() {
	r.mu.Lock()
	defer r.mu.Unlock()

	r.stopped = true
}

// Await waits for a call of fn that is running. The wait has a limit, because the caller may be fn itself.
func (r *Reporter) Await(ctx context.Context) {
	r.mu.Lock()
	running := r.running
	r.mu.Unlock()

	if running != nil {
		awaitSignal(ctx, running, closeTimeout)
	}
}
