package proxy

// This file keeps the proxy's memory bounded. The client holds each body whole, so as to repeat it.

import (
	"errors"
	"fmt"
	"net/http"
	"time"

	"golang.org/x/sync/semaphore"
)

const (
	maxBodyBytes   = 32 << 20
	maxHeaderBytes = 64 << 10

	// These are for all calls together.
	maxCalls     = 10_000
	maxHeldBytes = 256 << 20

	// replyTimeout is how long a caller has to read its answer.
	replyTimeout = time.Minute

	// smallReplyBytes is about what fits into a connection's buffer, and so is written at once whether or not the caller reads.
	smallReplyBytes = 16 << 10
)

// These say that a call does not fit beside those that the proxy holds.
var (
	errTooManyCalls = fmt.Errorf("the proxy holds as many calls as it can, which is %d", maxCalls)
	errMemoryFull   = fmt.Errorf("the proxy's memory for requests and replies is full, at %d MiB", maxHeldBytes>>20)
)

// reservation is one call's part of maxHeldBytes.
type reservation struct {
	all  *semaphore.Weighted
	size int64
}

func (r *reservation) grow(n int) error {
	if !r.all.TryAcquire(int64(n)) {
		return errMemoryFull
	}

	r.size += int64(n)
	return nil
}

// growForReply counts a reply until it has been written. A small one is not held for long, and always
// passes, so that a full memory does not hide what became of a write.
func (r *reservation) growForReply(n int) error {
	if n <= smallReplyBytes {
		return nil
	}
	return r.grow(n)
}

// Write counts p as held. A body is counted as it comes, because its length need not be declared.
func (r *reservation) Write(p []byte) (int, error) {
	if err := r.grow(len(p)); err != nil {
		return 0, err
	}
	return len(p), nil
}

func (r *reservation) release() {
	r.all.Release(r.size)
}

func sizeOf(header http.Header) int {
	size := 0
	for name, values := range header {
		for _, value := range values {
			size += len(name) + len(": ") + len(value) + len("\r\n")
		}
	}
	return size
}

// unreadBody returns the answer to a request whose body could not be read, because of err.
func unreadBody(err error) *answer {
	var overLimit *http.MaxBytesError
	if errors.As(err, &overLimit) {
		return tooLarge(http.StatusRequestEntityTooLarge, "body", overLimit.Limit)
	}
	return notForwarded(http.StatusBadRequest, "The body did not arrive whole, or took too long to.")
}
