package bulk

import (
	"sync"

	"github.com/linkharbor/linkharbor/internal/job"
)

// asidePerWorker limits how many items are set aside at once, since each holds on to its memory.
const asidePerWorker = 4

// crew is the goroutines that run a job's items. It is safe for concurrent use.
//
// Bad rows come in runs, and would soon hold every worker. Nothing could then tell them from a route
// that is down. So an item that may be bad is set aside. It keeps its goroutine and waits in place,
// so that it repeats nothing, and a new goroutine takes over as the worker.
type crew struct {
	size      int
	mostAside int // how many items that are set aside get a relief

	// work is what each goroutine runs. isRelief says that it takes over from an item that was set aside.
	work func(isRelief bool)

	goroutines sync.WaitGroup

	mu      sync.Mutex
	running int
	aside   int
}

// assignment is an item that has been handed out, for as long as it runs.
type assignment struct {
	item    int
	history *history
	seat    seat
	memory  job.Memory
}

// seat is an item's place in the crew, from when it is handed out until it ends. The crew's lock guards it.
type seat struct {
	isAside bool
	isLeft  bool
}

func newCrew(s *settings) *crew {
	c := &crew{size: s.workers, mostAside: asidePerWorker * s.workers}

	switch {
	case s.workers == 1:
		// A lone worker keeps the order of the items.
		c.mostAside = 0
	case s.maxFailures > 0:
		// A longer run of bad items is to stop the job, and not to be passed.
		c.mostAside = min(c.mostAside, s.maxFailures)
	}
	return c
}

// begin starts the workers. There is no use for more of them than there are items.
func (c *crew) begin(items int) {
	c.mu.Lock()
	defer c.mu.Unlock()

	for range min(c.size, items) {
		c.add(false)
	}
}

func (c *crew) add(isRelief bool) {
	c.running++
	c.goroutines.Go(func() { c.work(isRelief) })
}

// wanted returns how many goroutines there should be.
func (c *crew) wanted() int {
	return c.size + min(c.aside, c.mostAside)
}

// setAside has another goroutine take over from the item in s.
func (c *crew) setAside(s *seat) {
	c.mu.Lock()
	defer c.mu.Unlock()

	if s.isAside || s.isLeft {
		return
	}

	s.isAside = true
	c.aside++
	if c.running < c.wanted() {
		c.add(true)
	}
}

// leave ends the item in s. It reports whether its goroutine is still needed as a worker.
func (c *crew) leave(s *seat) (staysOn bool) {
	c.mu.Lock()
	defer c.mu.Unlock()

	s.isLeft = true
	if s.isAside {
		c.aside--
	}

	if c.running > c.wanted() {
		c.running--
		return false
	}
	return true
}

// quit counts out a goroutine that has found no item. More items may yet be freed for the others.
func (c *crew) quit() {
	c.mu.Lock()
	defer c.mu.Unlock()

	c.running--
}

// wait returns when all goroutines have ended.
func (c *crew) wait() {
	c.goroutines.Wait()
}
