package bulk

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"sync"

	"github.com/linkharbor/linkharbor"
	"github.com/linkharbor/linkharbor/internal/outcome"
)

// This file stops a job in which one item after another fails.

// An item is forbidden if the key's scope or the plan does not allow it. A job stops when too many are, with
// none done in between. The limit is the number of workers plus forbiddenBeyondWorkers, because the items
// that run at once are neighbours in the list, and say little about the rest. It is never above
// mostForbidden.
const (
	forbiddenBeyondWorkers = 16
	mostForbidden          = 80
)

// An item that is refused after its first write needs mending by hand if the key stays as it is. So a job
// stops once mostHalfWritten of them have piled up. Each is made up for by doneForEachHalfWritten done items.
const (
	mostHalfWritten        = 24
	doneForEachHalfWritten = 4
)

// failureCounts counts a job's failed items, to decide when the job should stop. It is safe for concurrent
// use.
type failureCounts struct {
	mu sync.Mutex

	// forbidden counts the items that were not allowed, since the last that was done.
	forbidden int

	// lastForbidden is the error of the latest of those, or nil.
	lastForbidden error

	// doneOwed is how many items must yet be done to make up for those that were left half written.
	doneOwed int

	// byPlace holds the indexes of the items that count toward StopAfterFailures.
	byPlace failureRuns

	// bySequence holds the start numbers (assignment.sequence) of those that got a 5xx, no reply or a 403. It
	// keeps only the numbers above newestDone, which is the highest start number of any done item.
	bySequence failureRuns
	newestDone int
}

func newFailureCounts() *failureCounts {
	return &failureCounts{byPlace: failureRuns{}, bySequence: failureRuns{}}
}

// failureRuns is a set of numbers. A run is a stretch of consecutive numbers in it.
type failureRuns map[int]bool

// add adds a number, and returns the length of the run that it is part of.
func (r failureRuns) add(number int) int {
	r[number] = true

	first := number
	for r[first-1] {
		first--
	}

	last := number
	for r[last+1] {
		last++
	}
	return last - first + 1
}

// addDone counts an item that is done.
func (c *failureCounts) addDone(a *assignment) {
	c.mu.Lock()
	defer c.mu.Unlock()

	c.forbidden = 0
	c.lastForbidden = nil
	c.doneOwed = max(c.doneOwed-1, 0)

	c.newestDone = max(c.newestDone, a.sequence)
	maps.DeleteFunc(c.bySequence, func(sequence int, _ bool) bool { return sequence < c.newestDone })
}

// countEnd counts an item that has ended, and stops the job if too many have failed.
func (j *runningJob) countEnd(a *assignment, result startResult, wasUnknown bool) {
	if result.status == done {
		j.failures.addDone(a)
		return
	}

	if result.verdict.isForbidden {
		j.countForbidden(result, a.history)
	}
	if j.maxFailures > 0 {
		j.countFailure(a, result, wasUnknown)
	}
}

// countForbidden stops the job if the key or the plan seems not to allow its items.
func (j *runningJob) countForbidden(result startResult, h *history) {
	counts := j.failures
	counts.mu.Lock()
	defer counts.mu.Unlock()

	counts.lastForbidden = result.err

	// An item that an earlier run began does not count, or each resumed run would stop at the same items.
	if h.isFromJournal {
		return
	}

	counts.forbidden++
	isHalfWritten := h.doubt.Landed > 0 || len(h.finishedSteps()) > 0
	if isHalfWritten {
		counts.doneOwed += doneForEachHalfWritten
	}

	limit := min(j.workers+forbiddenBeyondWorkers, mostForbidden)
	switch {
	case counts.forbidden >= limit:
		j.stop(fmt.Errorf("%d items in a row were not allowed; the last: %w", counts.forbidden, keyError{result.err}))
	case counts.doneOwed >= mostHalfWritten*doneForEachHalfWritten:
		// Start no more items, but let those under way finish. Cutting them off would leave good ones half
		// written too.
		j.states.close(fmt.Errorf("many items are left half written, since a later write is not allowed; the last: %w", result.err))
	}
}

// keyRefusal returns an error if an item has got a 401, and none has been done since. A job that is too
// short to be stopped for that must still say that the key is refused.
func (c *failureCounts) keyRefusal() error {
	c.mu.Lock()
	defer c.mu.Unlock()

	if !errors.Is(c.lastForbidden, linkharbor.ErrUnauthorized) {
		return nil
	}
	return keyError{c.lastForbidden}
}

// keyError is an item's refusal that has turned out to be about the whole key. It implements outcome.Carrier,
// so that callers see a failure of the set-up, and not of one request.
type keyError struct {
	error
}

func (e keyError) Outcome() outcome.Outcome {
	callOutcome := outcomeOf(e.error)
	callOutcome.Level = outcome.SetupLevel
	return callOutcome
}

func (e keyError) Unwrap() error {
	return e.error
}

// countFailure carries out StopAfterFailures for an item that has failed or is unknown.
func (j *runningJob) countFailure(a *assignment, result startResult, wasUnknown bool) {
	// Neither a gateway's error nor an earlier run's doubt says that the items are wrong.
	isGatewaysFault := result.verdict.serviceFailed && !isStatus500(result.err)
	isOthersFault := isGatewaysFault || result.verdict.wait != noWait || wasUnknown
	if result.status == unknown && isOthersFault {
		return
	}

	inARow := j.failures.addFailure(a, result)
	level := outcomeOf(result.err).Level
	mayBeOutage := result.status == unknown && level == outcome.ServiceLevel
	if inARow < j.maxFailures || mayBeOutage {
		return
	}

	cause := fmt.Errorf("%d items in a row have failed; the last: %w", j.maxFailures, result.err)
	if level == outcome.EndpointLevel {
		// The items under way wait for the same endpoint, and would fail one by one.
		j.stop(cause)
	} else {
		// Start no more items, but let those under way finish. Cutting them off would leave good ones half
		// written.
		j.states.close(cause)
	}
}

// addFailure counts an item that has failed, and returns how many in a row have, with this one. It does not
// go by the order in which items end, because failures end sooner than successes.
func (c *failureCounts) addFailure(a *assignment, result startResult) int {
	c.mu.Lock()
	defer c.mu.Unlock()

	inTheList := c.byPlace.add(a.item)

	// After a 5xx, a lost reply or a 403, a worker jumps to another part of the list. If all items fail that
	// way, few of them are neighbours in the list, so the order of their starts counts too. That does not
	// hold for items that an earlier run began: a resumed job starts those one after the other, however far
	// apart they are.
	if !a.mayBeBad(result) || a.sequence < c.newestDone || a.history.isFromJournal {
		return inTheList
	}
	asStarted := c.bySequence.add(a.sequence)

	// While the endpoint is down, the items that were started in between are still waiting for it. They do
	// not break the run of failures.
	if outcomeOf(result.err).Level == outcome.EndpointLevel {
		asStarted = len(c.bySequence)
	}
	return max(inTheList, asStarted)
}

func isStatus500(err error) bool {
	var answer *linkharbor.APIError
	return errors.As(err, &answer) && answer.StatusCode == http.StatusInternalServerError
}
