package bulk

import (
	"sync"
	"time"
)

// paceWindow is the time over which a job's pace is measured. The budget comes a minute at a time.
const paceWindow = time.Minute

// pulse follows the items that end in one run. It is safe for concurrent use, and the zero value is ready.
type pulse struct {
	mu       sync.Mutex
	beat     beat
	failures failureTally
}

// beat is what a pulse has counted up to one moment.
type beat struct {
	at time.Time

	// ended counts the items, and busy is the time that they took together.
	ended int
	busy  time.Duration

	lastEnd time.Time
}

// noteEnd counts an item that began at the given time. err is nil if it is done.
func (p *pulse) noteEnd(began time.Time, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()

	p.beat.lastEnd = time.Now()
	p.beat.ended++
	p.beat.busy += p.beat.lastEnd.Sub(began)

	if err != nil {
		p.failures.add(err)
	}
}

// present returns the beat of this moment.
func (p *pulse) present() beat {
	p.mu.Lock()
	defer p.mu.Unlock()

	present := p.beat
	present.at = time.Now()
	return present
}

// commonestFailure returns an error of the kind that has ended the most items, and how many that is.
func (p *pulse) commonestFailure() (count int, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()

	return p.failures.count, p.failures.commonest
}

// paceGauge keeps the beats of the last paceWindow.
type paceGauge struct {
	beats []beat
}

// measure adds the present beat, and sets the pace in status.
func (g *paceGauge) measure(present beat, status *Status) {
	g.beats = append(g.beats, present)
	for present.at.Sub(g.beats[0].at) > paceWindow {
		g.beats = g.beats[1:]
	}

	status.Quiet = status.Elapsed
	if present.ended > 0 {
		status.Quiet = present.at.Sub(present.lastEnd)
	}

	oldest := g.beats[0]
	ended := present.ended - oldest.ended
	span := present.at.Sub(oldest.at)
	if ended > 0 && span > 0 {
		status.PerMinute = float64(ended) / span.Minutes()
		status.ItemTime = (present.busy - oldest.busy) / time.Duration(ended)
	}
}
