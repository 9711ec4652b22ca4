package bulk

import (
	"errors"
	"fmt"
	"net/http"

	"github.com/linkharbor/linkharbor"
	"github.com/linkharbor/linkharbor/internal/ending"
)

// This file stops a job in which one item after another fails.

// A job stops when this many more items have been forbidden than it runs at once, with none done in
// between. Those that run at once are neighbours in the list, and say little about the rest. However
// many workers it has, it stops at mostForbidden.
const (
	forbiddenBeyondWorkers = 16
	mostForbidden          = 80
)

// countForbidden stops the job if the key or the plan seems to allow none of its items.
func (s *shared) countForbidden(out outcome, h *history) {
	// If the items that failed before counted again, each resume would stop at them.
	if !out.verdict.isForbidden || h.isFromJournal {
		return
	}

	inARow := s.ledger.addForbidden()
	if inARow >= min(s.workers+forbiddenBeyondWorkers, mostForbidden) {
		s.stop(fmt.Errorf("%d items in a row were not allowed; the last: %w", inARow, out.err))
	}
}

// countFailures carries out StopAfterFailures for an item that has ended.
func (s *shared) countFailures(item int, out outcome, wasUnknown bool) {
	if s.maxFailures == 0 || out.standing == done {
		return
	}

	// Neither a gateway's error nor an earlier run's doubt says that the items are wrong.
	isGatewaysFault := out.verdict.serviceFailed && !isStatus500(out.err)
	isOthersFault := isGatewaysFault || out.verdict.wait != noWait || wasUnknown
	if out.standing == unknown && isOthersFault {
		return
	}

	inARow := s.ledger.blame(item)
	cause := fmt.Errorf("%d items in a row have failed; the last: %w", s.maxFailures, out.err)

	fault := endingOf(out.err).Fault
	mayBeOutage := out.standing == unknown && fault == ending.Service

	switch {
	case fault == ending.Route && s.ledger.blamedPastDone() >= s.maxFailures:
		// The items under way wait for the same route. They would fail one by one, in any order.
		s.stop(cause)

	case !mayBeOutage && inARow >= s.maxFailures:
		// To cut off the items under way would leave good ones partly written.
		s.ledger.close(cause)
	}
}

func isStatus500(err error) bool {
	var answer *linkharbor.APIError
	return errors.As(err, &answer) && answer.StatusCode == http.StatusInternalServerError
}
