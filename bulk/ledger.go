package bulk

import (
	"sync"
	"time"

	"github.com/linkharbor/linkharbor"
)

// ledger is what a job's workers share: where each item stands, which is next, and the
// pause. It is safe for concurrent use.
type ledger struct {
	mu      sync.Mutex
	endings []ending
	errs    map[int]error // of items that are failed or unknown
	counts  [endingCount]int

	wanted func(ending) bool // which items are to be run
	cursor int
	later  []int

	pausedSince, pausedUntil time.Time
	pausedFor                linkharbor.WaitCause
}

func newLedger(items int, repeatable bool) *ledger {
	return &ledger{
		endings: make([]ending, items), errs: map[int]error{}, counts: [endingCount]int{notStarted: items},
		wanted: func(e ending) bool { return e == notStarted || e == unknown && repeatable },
	}
}

// next hands out each item once, and then those that were put off.
func (l *ledger) next() (item int, found bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for l.cursor < len(l.endings) {
		if item, l.cursor = l.cursor, l.cursor+1; l.wanted(l.endings[item]) {
			return item, true
		}
	}
	if len(l.later) == 0 {
		return 0, false
	}
	item, l.later = l.later[0], l.later[1:]
	return item, true
}

func (l *ledger) putOff(item int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.later = append(l.later, item)
}

// note returns where the item stands now. Only success clears a doubt from an earlier run.
func (l *ledger) note(item int, e ending, err error) ending {
	l.mu.Lock()
	defer l.mu.Unlock()
	before := l.endings[item]
	if before == unknown && e != done && e != unknown {
		return unknown
	}
	l.counts[before]--
	l.counts[e]++
	if l.endings[item] = e; e == failed || e == unknown {
		l.errs[item] = err
	} else {
		delete(l.errs, item)
	}
	return e
}

// extendPause returns when the time with no item getting through began.
func (l *ledger) extendPause(until time.Time, cause linkharbor.WaitCause) (since time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.pausedSince.IsZero() {
		l.pausedSince = time.Now()
	}
	if until.After(l.pausedUntil) {
		l.pausedUntil, l.pausedFor = until, cause
	}
	return l.pausedSince
}

func (l *ledger) gotThrough() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.pausedSince = time.Time{}
}

func (l *ledger) pause() (left time.Duration, cause linkharbor.WaitCause) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.pausedUntil.IsZero() {
		return 0, ""
	}
	return max(time.Until(l.pausedUntil), 0), l.pausedFor
}

func (l *ledger) tally() [endingCount]int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.counts
}

// report needs the workers to have ended.
func report[T any](l *ledger, items []T) *Report[T] {
	r := new(Report[T])
	for i, item := range items {
		switch l.endings[i] {
		case done:
			r.Done++
		case failed:
			r.Failed = append(r.Failed, Failure[T]{item, l.errs[i]})
		case unknown:
			r.Unknown = append(r.Unknown, Failure[T]{item, l.errs[i]})
		default:
			r.NotStarted = append(r.NotStarted, item)
		}
	}
	return r
}
