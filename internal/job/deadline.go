package job

import (
	"sync"
	"time"
)

// Deadlines remembers when an item's latest deadline began to run. It is safe for concurrent use, and
// the zero value is ready.
type Deadlines struct {
	mu       sync.Mutex
	deadline time.Time
	began    time.Time
}

// Began returns when the item made its first call with this deadline. The last of several calls
// under one timeout may have only a moment left, and must not take that for its whole time.
func (d *Deadlines) Began(deadline time.Time) time.Time {
	d.mu.Lock()
	defer d.mu.Unlock()

	if !deadline.Equal(d.deadline) {
		d.deadline = deadline
		d.began = time.Now()
	}
	return d.began
}
