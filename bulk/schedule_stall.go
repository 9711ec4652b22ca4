package bulk

import (
	"context"
	"sync"
	"time"

	"github.com/linkharbor/linkharbor"
)

// stall tracks a time in which nothing of a job gets through. A stall begins when a call is first held up, an
// item fails because of the service, or the job pauses. It ends when something gets through. So calls that
// wait inside the client and pauses of the whole job count toward the same limit, which is LongestPause.
//
// It is safe for concurrent use.
type stall struct {
	mu        sync.Mutex
	since     time.Time // zero while the job is not stalled
	clearedAt time.Time // when something last got through
	pause     pause
}

// pause is a time in which no item starts. The zero pause is over.
type pause struct {
	until time.Time
	cause linkharbor.WaitCause
	err   error // of the item that asked for it
}

func (p pause) left() time.Duration {
	if p.until.IsZero() {
		return 0
	}
	return max(time.Until(p.until), 0)
}

// noteHeldUp notes that something has been held up since heldSince. That begins a stall, unless one is under
// way. It returns when the stall began.
func (s *stall) noteHeldUp(heldSince time.Time) time.Time {
	s.mu.Lock()
	defer s.mu.Unlock()

	// While one call was held up, others may have got through.
	if heldSince.Before(s.clearedAt) {
		heldSince = s.clearedAt
	}

	if s.since.IsZero() || heldSince.Before(s.since) {
		s.since = heldSince
	}
	return s.since
}

// clear notes that something has got through.
func (s *stall) clear() {
	s.mu.Lock()
	defer s.mu.Unlock()

	s.since = time.Time{}
	s.clearedAt = time.Now()
}

// pauseUntil pauses the job, unless it is already paused for longer.
func (s *stall) pauseUntil(until time.Time, cause linkharbor.WaitCause, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()

	if until.After(s.pause.until) {
		s.pause = pause{until: until, cause: cause, err: err}
	}
}

func (s *stall) currentPause() pause {
	s.mu.Lock()
	defer s.mu.Unlock()

	return s.pause
}

// sleepUntil returns at t, or sooner if ctx ends.
func sleepUntil(ctx context.Context, t time.Time) {
	select {
	case <-time.After(time.Until(t)):
	case <-ctx.Done():
	}
}
