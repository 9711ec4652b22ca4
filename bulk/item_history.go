package bulk

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/linkharbor/linkharbor"
	"github.com/linkharbor/linkharbor/internal/outcome"
)

// assumedTimeout is how long after its call a write may still land, if the job does not know the call's
// timeout. It is the client's default timeout for an attempt.
const assumedTimeout = 30 * time.Second

// slowWriteTime is how long a service may go on with a write that nobody waits for any more. It is
// longer than the 60 to 100 seconds after which gateways commonly give up.
const slowWriteTime = 2 * time.Minute

// history is what the earlier starts of an unfinished item have left behind, in this run
// or before it. It decides whether the item may start again, and what that start skips.
//
// Something is in doubt if it has had an effect, or may have, and did not finish. A step in doubt does not
// keep its item from starting, because Step will not simply run it again:
//
//	                                        isInDoubt   isSafeToStart
//	nothing, or only finished steps         no          yes
//	a step in doubt                         yes         yes
//	a step that this run cannot settle      yes         no
//	writes outside steps that have landed   no          no
//	a write outside steps that may have     yes         no
type history struct {
	// doubt is about the writes that the item made outside its steps.
	doubt doubt

	// err is the error behind doubt.Cause. It is nil if that comes from the journal.
	err error

	// underWay says that the journal has a start of the item, and no end to it.
	underWay bool

	// isFromJournal says that an earlier run had begun the item.
	isFromJournal bool

	// failedInEarlierRun says that a write of the item got a 5xx or no reply in an earlier run.
	failedInEarlierRun bool

	// wasCutShort says that the journal has a start of the item that never ended, as after a crash, and a
	// later start too.
	wasCutShort bool

	// lastStep is the name of the step that began last in earlier runs, or empty.
	lastStep string

	// resends counts how often Settle has had the item run again in earlier runs.
	resends int

	steps map[string]*stepHistory
}

// stepHistory is what is known of one step of an item. While the item runs, only the call
// of Step that has claimed its name uses it.
type stepHistory struct {
	// value is the step's value as JSON. It is nil until the step has succeeded.
	value []byte

	// doubt is zero unless the step has left something unfinished on the server.
	doubt doubt

	// The journal keeps none of the remaining fields.

	// hasInnerSteps says that, in earlier runs, another step began while a step of this name was running.
	hasInnerSteps bool

	// err is the error that Step last returned for the doubt.
	err error

	// lateUntil is the time up to which a write of the step may still land.
	lateUntil time.Time

	// timesNotFound counts how often a Lookup has shown that the step had no effect.
	timesNotFound int

	// lookupCutShort says that the item's context ended before a Lookup had an answer.
	lookupCutShort bool

	// stuck says that no further start in this run can settle the doubt.
	stuck bool

	// repeatRuledOut says that the step is still in doubt after its Lookup, or after Settle's answer Landed.
	// The item then does not start again in this run, even with Repeatable.
	repeatRuledOut bool
}

// writes is what the calls of one start of an item, or of one run of a step, have written.
// The counts leave out writes that are safe to repeat.
type writes struct {
	underWay      int
	landed        int
	mayHaveLanded int

	// hasRepeatable says that a write which is safe to repeat has landed, or may have.
	hasRepeatable bool

	// lateUntil is the time up to which one of the writes may still land, or zero.
	lateUntil time.Time
}

// step returns the history of a step, which is empty if the step is new.
func (h *history) step(name string) *stepHistory {
	if h.steps == nil {
		h.steps = map[string]*stepHistory{}
	}
	if h.steps[name] == nil {
		h.steps[name] = new(stepHistory)
	}
	return h.steps[name]
}

// addFailedStart notes a start that made these writes outside its steps, and failed with err.
func (h *history) addFailedStart(w writes, err error) {
	after, isNew := h.doubt.after(w, err, h.isErrorOfStep(err))

	h.doubt = after
	if isNew {
		h.err = err
	}
}

// after returns the doubt that is left once a function has made these writes and failed
// with err. fromStep says that err is that of a step inside it, which has its own doubt.
// isNew reports whether the function has left an outcome unknown this time.
func (d doubt) after(w writes, err error, fromStep bool) (result doubt, isNew bool) {
	d.Landed += w.landed

	saysUnknown := errors.Is(err, linkharbor.ErrOutcomeUnknown) && !fromStep
	hasOtherDoubt := w.mayHaveLanded > 0 || (d.Cause != "" && d.Cause != causeRepeatable)

	switch {
	case w.underWay > 0:
		return doubt{Cause: causeAbandoned, Landed: d.Landed}, true
	case saysUnknown && w.hasRepeatable && isOfRepeatableCall(err) && !hasOtherDoubt:
		return doubt{Cause: causeRepeatable, Landed: d.Landed}, true
	case w.mayHaveLanded > 0, saysUnknown, errors.Is(err, errPanicked):
		return d.explainedBy(err), true
	default:
		return d, false
	}
}

// isOfRepeatableCall reports whether err comes from a call that may be made again.
func isOfRepeatableCall(err error) bool {
	_, isFromCall := outcome.Of(err)
	return isFromCall && !errors.Is(err, outcome.ErrNotRepeated)
}

// isErrorOfStep reports whether err comes from one of the item's steps that is in doubt.
func (h *history) isErrorOfStep(err error) bool {
	for _, step := range h.steps {
		if step.err != nil && errors.Is(err, step.err) {
			return true
		}
	}
	return false
}

// isInDoubt reports whether the outcome of a step, or of a write outside the steps, is unknown.
func (h *history) isInDoubt() bool {
	return h.doubt.Cause != "" || len(h.stepsInDoubt()) > 0
}

// hasWritten reports whether a step, or a write that must not be repeated, has had an effect or may have.
func (h *history) hasWritten() bool {
	for _, step := range h.steps {
		if step.value != nil || step.doubt.forbidsRepeat() {
			return true
		}
	}
	return h.doubt.forbidsRepeat()
}

// stepsInDoubt returns the names of the steps in doubt, sorted so that a report is the same each time.
func (h *history) stepsInDoubt() []string {
	var names []string
	for name, step := range h.steps {
		if !step.doubt.isZero() {
			names = append(names, name)
		}
	}

	slices.Sort(names)
	return names
}

// isSafeToStart reports whether a new start would repeat no write, and could get further.
func (h *history) isSafeToStart() bool {
	for _, step := range h.steps {
		if step.stuck {
			return false
		}
	}
	return h.doubt.isZero()
}

// mayStartAgain reports whether a new start in this run is allowed, and could get further.
func (h *history) mayStartAgain(repeatable bool) bool {
	for _, step := range h.steps {
		if step.repeatRuledOut {
			return false
		}
	}
	return repeatable || h.isSafeToStart()
}

// nextLookup reports whether a step's Lookup was cut short. at is the time from which it can be trusted
// without a further wait.
func (h *history) nextLookup() (at time.Time, found bool) {
	for _, step := range h.steps {
		if !step.lookupCutShort {
			continue
		}

		found = true
		if step.lateUntil.After(at) {
			at = step.lateUntil
		}
	}
	return at, found
}

// whyUnknown returns the reason why the item is Unknown if it is left as it is, or nil.
func (h *history) whyUnknown(repeatable bool) error {
	var reasons []error

	// Every step in doubt is named, because Settle gives one answer for all of them.
	for _, name := range h.stepsInDoubt() {
		reasons = append(reasons, h.steps[name].whyUnknown(name))
	}

	isPartlyWritten := h.doubt.Landed > 0 && !repeatable
	if h.doubt.Cause != "" || isPartlyWritten {
		reasons = append(reasons, h.whyUnknownOutsideSteps())
	}

	if len(reasons) == 0 {
		return nil
	}

	// errors.Join would put each on a line of its own.
	all := reasons[0]
	for _, reason := range reasons[1:] {
		all = fmt.Errorf("%w; %w", all, reason)
	}
	return all
}

func (h *history) whyUnknownOutsideSteps() error {
	const advice = "a new start would repeat what has landed, unless each write is in a bulk.Step"

	// The function's own error is enough if it says that the outcome is unknown, and no earlier write has
	// landed.
	saysUnknown := errors.Is(h.err, linkharbor.ErrOutcomeUnknown) || errors.Is(h.err, errPanicked)
	hasEarlierWrites := h.doubt.Landed > 0 && h.doubt.Cause != causeUndecodable
	if saysUnknown && !hasEarlierWrites {
		return h.err
	}

	text := h.doubt.String()
	if hasEarlierWrites && h.doubt.Cause != "" {
		text += fmt.Sprintf(", and %d of its writes had landed", h.doubt.Landed)
	}
	if hasEarlierWrites {
		text += " (" + advice + ")"
	}
	return &unknownError{text: text, err: h.err}
}

// isSettled reports whether Settle has declared the step Landed. It must then never run again.
func (s *stepHistory) isSettled() bool {
	return s.doubt.Cause == causeSettled
}

func (s *stepHistory) whyUnknown(name string) error {
	if s.err != nil {
		return s.err
	}
	return &unknownError{text: fmt.Sprintf("step %q, in an earlier run: %v", name, s.doubt)}
}

// dropHarmlessDoubts lets a new run repeat the writes in doubt that are safe to repeat.
func (h *history) dropHarmlessDoubts() {
	if h.doubt.isHarmless() {
		h.doubt = doubt{}
	}

	for _, step := range h.steps {
		if step.doubt.isHarmless() {
			step.doubt = doubt{}
		}
	}
}

// clearDoubts notes that nothing of the item has landed, except for the steps that have succeeded or were
// declared Landed.
func (h *history) clearDoubts() {
	h.doubt = doubt{}
	h.err = nil
	h.underWay = false

	maps.DeleteFunc(h.steps, func(_ string, step *stepHistory) bool {
		return step.value == nil && !step.isSettled()
	})
}

// finishedSteps returns the names of the steps that have succeeded, sorted.
func (h *history) finishedSteps() []string {
	var names []string
	for name, step := range h.steps {
		if step.value != nil {
			names = append(names, name)
		}
	}

	slices.Sort(names)
	return names
}
