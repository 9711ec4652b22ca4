package bulk

import (
	"sync"
	"time"
)

// paceWindow is the time over which a job's pace is measured. It is a whole minute, because the budget is
// refilled once a minute and the pace varies within that.
const paceWindow = time.Minute

// progressCounter counts the items that end in one run. It is safe for concurrent use, and the zero value is
// ready.
type progressCounter struct {
	mu       sync.Mutex
	count    progressCount
	failures failureTally
}

// progressCount is what a progressCounter has counted up to one moment.
type progressCount struct {
	at time.Time

	// ended counts the items, and busy is the time that they took together.
	ended int
	busy  time.Duration

	lastEnd time.Time
}

// noteEnd counts an item that began at the given time. err is nil if it is done.
func (c *progressCounter) noteEnd(began time.Time, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()

	c.count.lastEnd = time.Now()
	c.count.ended++
	c.count.busy += c.count.lastEnd.Sub(began)

	if err != nil {
		c.failures.add(err)
	}
}

// present returns the count as it is now.
func (c *progressCounter) present() progressCount {
	c.mu.Lock()
	defer c.mu.Unlock()

	present := c.count
	present.at = time.Now()
	return present
}

// commonestFailure returns an error of the kind that has ended the most items, and how many that is.
func (c *progressCounter) commonestFailure() (count int, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()

	return c.failures.count, c.failures.commonest
}

// paceGauge measures a job's pace from the counts of the last paceWindow.
type paceGauge struct {
	counts []progressCount
}

// measure adds the present count, and sets Quiet, PerMinute and ItemTime in status.
func (g *paceGauge) measure(present progressCount, status *Status) {
	g.counts = append(g.counts, present)
	for present.at.Sub(g.counts[0].at) > paceWindow {
		g.counts = g.counts[1:]
	}

	status.Quiet = status.Elapsed
	if present.ended > 0 {
		status.Quiet = present.at.Sub(present.lastEnd)
	}

	oldest := g.counts[0]
	ended := present.ended - oldest.ended
	span := present.at.Sub(oldest.at)
	if ended > 0 && span > 0 {
		status.PerMinute = float64(ended) / span.Minutes()
		status.ItemTime = (present.busy - oldest.busy) / time.Duration(ended)
	}
}
