package bulk

import (
	"cmp"
	"math"
	"sync"
)

// itemStatus is where an item stands. It is the field of the Report that the item would be in.
type itemStatus uint8

const (
	notStarted itemStatus = iota
	done
	failed
	unknown
	statusCount
)

// jobState says where each item of a job stands, and which is next. It is safe for concurrent
// use. An item that is done, or has not been reached, takes one byte in it.
type jobState struct {
	mu       sync.Mutex
	statuses []itemStatus // by item
	counts   [statusCount]int
	errs     map[int]error // of the items that are failed or unknown
	skipped  int           // how many of the done items an earlier run finished

	// histories are those of the items that have begun and may start again. The worker that
	// runs an item takes its history out, and has it to itself.
	histories map[int]*history

	cursor int   // the first item that next has not looked at
	later  []int // items to run when the cursor has reached the end
	held   []int // see holdUntilFirstStep

	// takenEarly holds the items beyond the cursor that have been handed out. jumps counts the
	// times that one was looked for.
	takenEarly map[int]bool
	jumps      int

	// handedOut counts the items that next has returned.
	handedOut int

	// closedBy is why no further item is handed out, or nil.
	closedBy error
}

func newJobState(items int) *jobState {
	l := &jobState{
		statuses:   make([]itemStatus, items),
		errs:       map[int]error{},
		takenEarly: map[int]bool{},
		histories:  map[int]*history{},
	}
	l.counts[notStarted] = items
	return l
}

func (l *jobState) size() int {
	return len(l.statuses)
}

// next hands out each item that is to be run, once. That is in the order of the list, or with
// fromAnywhere from anywhere in the rest of it. It returns nil if there is none.
func (l *jobState) next(repeatable, fromAnywhere bool) *assignment {
	l.mu.Lock()
	defer l.mu.Unlock()

	if l.closedBy != nil {
		return nil
	}

	if fromAnywhere {
		for item := l.jump(); item < len(l.statuses); item++ {
			if l.isToRun(item, repeatable) {
				l.takenEarly[item] = true
				return l.handOut(item)
			}
		}
	}

	for l.cursor < len(l.statuses) {
		item := l.cursor
		l.cursor++

		if l.isToRun(item, repeatable) {
			return l.handOut(item)
		}
	}

	if len(l.later) == 0 {
		return nil
	}

	item := l.later[0]
	l.later = l.later[1:]
	return l.handOut(item)
}

// jump returns a place in the rest of the list. Steps of the golden ratio spread the places more
// evenly than chance would.
func (l *jobState) jump() int {
	l.jumps++
	_, share := math.Modf(float64(l.jumps) * math.Phi)

	rest := len(l.statuses) - l.cursor
	return l.cursor + int(share*float64(rest))
}

func (l *jobState) isToRun(item int, repeatable bool) bool {
	if l.takenEarly[item] {
		return false
	}
	if l.statuses[item] != unknown {
		return l.statuses[item] == notStarted
	}

	// A step that is in doubt guards itself, and only the item's function knows its Lookup.
	return repeatable || l.histories[item].isSafeToStart()
}

// handOut gives the item's history to the worker that is to run it.
func (l *jobState) handOut(item int) *assignment {
	h := l.histories[item]
	if h == nil {
		h = new(history)
	}
	delete(l.histories, item)

	l.handedOut++
	return &assignment{item: item, history: h, sequence: l.handedOut}
}

// keep stores the history of an item that has not ended.
func (l *jobState) keep(item int, h *history) {
	l.mu.Lock()
	defer l.mu.Unlock()

	l.histories[item] = h
}

// skip counts an item as done without its being run.
func (l *jobState) skip(item int) {
	l.mu.Lock()
	defer l.mu.Unlock()

	l.set(item, done, nil)
	l.skipped++
}

// note sets where an item stands. err is kept only if that is failed or unknown.
func (l *jobState) note(item int, s itemStatus, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()

	l.set(item, s, err)
}

func (l *jobState) set(item int, s itemStatus, err error) {
	l.counts[l.statuses[item]]--
	l.counts[s]++
	l.statuses[item] = s

	if s == failed || s == unknown {
		l.errs[item] = err
	} else {
		delete(l.errs, item)
	}
}

// close has next hand out no further item. Those that are under way go on.
func (l *jobState) close(cause error) {
	l.mu.Lock()
	defer l.mu.Unlock()

	l.closedBy = cmp.Or(l.closedBy, cause)
}

// whyClosed returns the cause that close was first given, or nil.
func (l *jobState) whyClosed() error {
	l.mu.Lock()
	defer l.mu.Unlock()

	return l.closedBy
}

// holdUntilFirstStep marks an item that is Unknown only because it was under way at a crash,
// before any item had reached a step. The journal cannot tell yet whether the job's function uses
// steps. The first call of Step shows that it does, and the item is then run.
func (l *jobState) holdUntilFirstStep(item int) {
	l.mu.Lock()
	defer l.mu.Unlock()

	l.held = append(l.held, item)
}

// sawStep frees the items of holdUntilFirstStep.
func (l *jobState) sawStep() {
	l.mu.Lock()
	defer l.mu.Unlock()

	for _, item := range l.held {
		l.histories[item].clearDoubts()
		l.set(item, notStarted, nil)

		if item < l.cursor {
			l.later = append(l.later, item)
		}
	}
	l.held = nil
}

// loseSteps is for the end of a job without a journal. It makes the items that stopped
// between their steps Unknown, since another job would not know which steps to skip.
func (l *jobState) loseSteps() {
	l.mu.Lock()
	defer l.mu.Unlock()

	for item, h := range l.histories {
		finished := h.finishedSteps()
		if l.statuses[item] == notStarted && len(finished) > 0 {
			l.set(item, unknown, stepsLostError(finished))
		}
	}
}

func (l *jobState) tally() [statusCount]int {
	l.mu.Lock()
	defer l.mu.Unlock()

	return l.counts
}

// reportOf must not be called before the workers have ended.
func reportOf[T any](l *jobState, items []T) *Report[T] {
	report := &Report[T]{Skipped: l.skipped}

	for i, item := range items {
		switch l.statuses[i] {
		case done:
			report.Done++
		case failed:
			report.Failed = append(report.Failed, Failure[T]{Item: item, Err: l.errs[i]})
		case unknown:
			report.Unknown = append(report.Unknown, Failure[T]{Item: item, Err: l.errs[i]})
		default:
			report.NotStarted = append(report.NotStarted, item)
		}
	}
	return report
}
