package bulk

import (
	"cmp"
	"math"
	"sync"
)

// itemStatus names the field of the Report that an item would be in if the job ended now.
type itemStatus uint8

const (
	notStarted itemStatus = iota
	done
	failed
	unknown
	statusCount
)

// jobState holds the status of each item of a job, and decides which runs next. It is safe for concurrent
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

	// takenEarly holds the items that were handed out before the cursor reached them. jumps counts the calls
	// of jump.
	takenEarly map[int]bool
	jumps      int

	// handedOut counts the items that next has returned.
	handedOut int

	// closedBy is why no further item is handed out, or nil.
	closedBy error
}

func newJobState(items int) *jobState {
	s := &jobState{
		statuses:   make([]itemStatus, items),
		errs:       map[int]error{},
		takenEarly: map[int]bool{},
		histories:  map[int]*history{},
	}
	s.counts[notStarted] = items
	return s
}

func (s *jobState) size() int {
	return len(s.statuses)
}

// next hands out an item that is to be run, and never the same one twice. It goes in the order of the list,
// unless fromAnywhere asks for an item from anywhere in the rest of it. It returns nil if none is left.
func (s *jobState) next(repeatable, fromAnywhere bool) *assignment {
	s.mu.Lock()
	defer s.mu.Unlock()

	if s.closedBy != nil {
		return nil
	}

	if fromAnywhere {
		for item := s.jump(); item < len(s.statuses); item++ {
			if s.isToRun(item, repeatable) {
				s.takenEarly[item] = true
				return s.handOut(item)
			}
		}
	}

	for s.cursor < len(s.statuses) {
		item := s.cursor
		s.cursor++

		if s.isToRun(item, repeatable) {
			return s.handOut(item)
		}
	}

	if len(s.later) == 0 {
		return nil
	}

	item := s.later[0]
	s.later = s.later[1:]
	return s.handOut(item)
}

// jump returns a place in the rest of the list. Steps of the golden ratio spread the places more
// evenly than chance would.
func (s *jobState) jump() int {
	s.jumps++
	_, share := math.Modf(float64(s.jumps) * math.Phi)

	rest := len(s.statuses) - s.cursor
	return s.cursor + int(share*float64(rest))
}

func (s *jobState) isToRun(item int, repeatable bool) bool {
	if s.takenEarly[item] {
		return false
	}
	if s.statuses[item] != unknown {
		return s.statuses[item] == notStarted
	}

	// An Unknown item may start if it is in doubt only about steps. Step does not repeat those blindly, and
	// their Lookups can be reached only by running the item's function.
	return repeatable || s.histories[item].isSafeToStart()
}

// handOut gives the item's history to the worker that is to run it.
func (s *jobState) handOut(item int) *assignment {
	h := s.histories[item]
	if h == nil {
		h = new(history)
	}
	delete(s.histories, item)

	s.handedOut++
	return &assignment{item: item, history: h, sequence: s.handedOut}
}

// keep stores the history of an item that has not ended.
func (s *jobState) keep(item int, h *history) {
	s.mu.Lock()
	defer s.mu.Unlock()

	s.histories[item] = h
}

// skip counts an item as done without its being run.
func (s *jobState) skip(item int) {
	s.mu.Lock()
	defer s.mu.Unlock()

	s.set(item, done, nil)
	s.skipped++
}

// note sets an item's status. err is kept only if that is failed or unknown.
func (s *jobState) note(item int, status itemStatus, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()

	s.set(item, status, err)
}

func (s *jobState) set(item int, status itemStatus, err error) {
	s.counts[s.statuses[item]]--
	s.counts[status]++
	s.statuses[item] = status

	if status == failed || status == unknown {
		s.errs[item] = err
	} else {
		delete(s.errs, item)
	}
}

// close keeps next from handing out any further item. Those that are under way go on.
func (s *jobState) close(cause error) {
	s.mu.Lock()
	defer s.mu.Unlock()

	s.closedBy = cmp.Or(s.closedBy, cause)
}

// whyClosed returns the cause that close was first given, or nil.
func (s *jobState) whyClosed() error {
	s.mu.Lock()
	defer s.mu.Unlock()

	return s.closedBy
}

// holdUntilFirstStep marks an item that is Unknown only because it was under way at a crash,
// before any item had reached a step. The journal cannot tell yet whether the job's function uses
// steps. The first call of Step shows that it does, and the item is then run.
func (s *jobState) holdUntilFirstStep(item int) {
	s.mu.Lock()
	defer s.mu.Unlock()

	s.held = append(s.held, item)
}

// sawStep notes that the job's function uses steps, which lets the items of holdUntilFirstStep run.
func (s *jobState) sawStep() {
	s.mu.Lock()
	defer s.mu.Unlock()

	for _, item := range s.held {
		s.histories[item].clearDoubts()
		s.set(item, notStarted, nil)

		if item < s.cursor {
			s.later = append(s.later, item)
		}
	}
	s.held = nil
}

// loseSteps is for the end of a job without a journal. It makes the items that stopped
// between their steps Unknown, since another job would not know which steps to skip.
func (s *jobState) loseSteps() {
	s.mu.Lock()
	defer s.mu.Unlock()

	for item, h := range s.histories {
		finished := h.finishedSteps()
		if s.statuses[item] == notStarted && len(finished) > 0 {
			s.set(item, unknown, stepsLostError(finished))
		}
	}
}

func (s *jobState) tally() [statusCount]int {
	s.mu.Lock()
	defer s.mu.Unlock()

	return s.counts
}

// reportOf returns the job's report. It takes no lock, so it must not be called before the workers have
// ended.
func reportOf[T any](s *jobState, items []T) *Report[T] {
	report := &Report[T]{Skipped: s.skipped}

	for i, item := range items {
		switch s.statuses[i] {
		case done:
			report.Done++
		case failed:
			report.Failed = append(report.Failed, Failure[T]{Item: item, Err: s.errs[i]})
		case unknown:
			report.Unknown = append(report.Unknown, Failure[T]{Item: item, Err: s.errs[i]})
		default:
			report.NotStarted = append(report.NotStarted, item)
		}
	}
	return report
}
