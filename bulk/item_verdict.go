package bulk

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/linkharbor/linkharbor"
	"github.com/linkharbor/linkharbor/internal/outcome"
)

// verdict is what the error of an item's function means for the item, and for the job. It ignores what the
// item has written, which can make the item Unknown whatever the error says.
type verdict struct {
	// impliedStatus is the status that the item gets unless its writes make it Unknown.
	impliedStatus itemStatus

	// stop says that the job must stop, because no other item would fare better.
	stop bool

	// wait says whether the item is worth starting again, and after what kind of wait. waitCause and retryAt
	// are set only for waitWithJob, and retryAt may be zero even then.
	wait      waitKind
	waitCause linkharbor.WaitCause
	retryAt   time.Time

	// isForbidden says that the service does not allow the item, although it accepts the key.
	isForbidden bool

	// serviceFailed says that the service or an endpoint is to blame for the failure, and not the item.
	serviceFailed bool
}

// startResult is how one start of an item's function ended.
type startResult struct {
	verdict verdict    // what the function's error means by itself
	status  itemStatus // the item's status, given all that it has written
	err     error      // the function's error
}

// waitKind says who waits before an item starts again.
type waitKind uint8

const (
	noWait      waitKind = iota // the item does not start again
	waitAlone                   // other items go on meanwhile
	waitWithJob                 // the whole job pauses
)

// pauseFor returns the verdict that pauses the whole job, and then starts the item again.
func pauseFor(cause linkharbor.WaitCause, retryAt time.Time) verdict {
	return verdict{impliedStatus: notStarted, wait: waitWithJob, waitCause: cause, retryAt: retryAt}
}

// judge returns the verdict on the error of an item's function. stopping says that the job's context has
// ended.
func judge(err error, stopping bool) verdict {
	if err == nil {
		return verdict{impliedStatus: done}
	}
	if errors.Is(err, errPanicked) {
		return verdict{impliedStatus: failed, stop: true}
	}

	// The journal could not be written, which has stopped the job. The item is not to blame.
	if stopping && errors.Is(err, errJournal) {
		return verdict{impliedStatus: notStarted}
	}

	callOutcome := outcomeOf(err)

	// The step has used up its reruns, so the item fails even if the last call's error is worth a retry.
	if errors.Is(err, errNeverLanded) {
		return verdict{impliedStatus: failed, serviceFailed: callOutcome.Level != outcome.RequestLevel}
	}

	cutShortByStop := stopping && (callOutcome.Class == outcome.Interrupted || isContextError(err))
	switch {
	case callOutcome.Level == outcome.SetupLevel:
		return judgeSetupFailure(callOutcome)
	case cutShortByStop:
		return verdict{impliedStatus: notStarted}
	case callOutcome.Level == outcome.RequestLevel:
		return judgeRequestFailure(err, callOutcome)
	case callOutcome.Level == outcome.BudgetLevel:
		return pauseFor(budgetCause(err, callOutcome), callOutcome.RetryAt)
	default:
		return judgeServiceFailure(callOutcome)
	}
}

// outcomeOf returns the outcome of the call that err comes from. An error may come from no call, such as one
// of the user's own that wraps linkharbor.ErrRateLimited. It is then classed by the sentinel that it matches.
func outcomeOf(err error) outcome.Outcome {
	if callOutcome, isFromCall := outcome.Of(err); isFromCall {
		return callOutcome
	}

	class := classBySentinel(err)
	retryAt, _ := linkharbor.RetryAt(err)
	return outcome.Outcome{
		Class:   class,
		Level:   class.UsualLevel(),
		Sent:    !errors.Is(err, linkharbor.ErrNotSent),
		RetryAt: retryAt,
	}
}

func classBySentinel(err error) outcome.Class {
	switch {
	case errors.Is(err, linkharbor.ErrUnauthorized):
		return outcome.Unauthorized
	case errors.Is(err, linkharbor.ErrKeyLocked):
		return outcome.KeyLocked
	case errors.Is(err, linkharbor.ErrInsufficientScope):
		return outcome.InsufficientScope
	case errors.Is(err, linkharbor.ErrFeatureNotAvailable):
		return outcome.FeatureNotAvailable
	case errors.Is(err, linkharbor.ErrUnavailable):
		return outcome.Unavailable
	case errors.Is(err, linkharbor.ErrQuotaExhausted):
		return outcome.QuotaExhausted
	case errors.Is(err, linkharbor.ErrRateLimited):
		return outcome.RateLimited
	default:
		return outcome.Invalid
	}
}

func judgeSetupFailure(callOutcome outcome.Outcome) verdict {
	// In a job, a call waits a while for a faulty set-up to be mended. This call's own deadline has cut that
	// wait short, so the job waits in its place.
	if callOutcome.Class == outcome.Misconfigured && !callOutcome.HasLasted {
		return pauseFor(linkharbor.WaitBackoff, callOutcome.RetryAt)
	}

	wasRefused := callOutcome.Sent && callOutcome.Class != outcome.Misconfigured
	if wasRefused {
		return verdict{impliedStatus: failed, stop: true}
	}
	return verdict{impliedStatus: notStarted, stop: true}
}

func judgeRequestFailure(err error, callOutcome outcome.Outcome) verdict {
	// The item's own deadline ran out behind other items' calls, before it could be tried.
	timedOutInQueue := callOutcome.Class == outcome.Interrupted && !callOutcome.Sent && errors.Is(err, context.DeadlineExceeded)
	if timedOutInQueue {
		return verdict{impliedStatus: notStarted, wait: waitAlone}
	}

	switch callOutcome.Class {
	case outcome.Unauthorized, outcome.InsufficientScope, outcome.FeatureNotAvailable:
		return verdict{impliedStatus: failed, isForbidden: true}
	default:
		return verdict{impliedStatus: failed}
	}
}

// judgeServiceFailure judges a call that failed because of the service, or of one of its endpoints.
func judgeServiceFailure(callOutcome outcome.Outcome) verdict {
	// A call that was sent and has failed has had its retries, so its item ends. The job need not pause,
	// since the client's circuit breaker holds the next calls if the service is down.
	isOwnFailure := callOutcome.Class != outcome.Unavailable && callOutcome.Class != outcome.Interrupted
	if callOutcome.MayHaveRun && isOwnFailure {
		return verdict{impliedStatus: failed, serviceFailed: true}
	}

	return pauseFor(linkharbor.WaitOutage, callOutcome.RetryAt)
}

// budgetCause says which budget a call has run out of.
func budgetCause(err error, callOutcome outcome.Outcome) linkharbor.WaitCause {
	var answer *linkharbor.APIError
	got429 := errors.As(err, &answer) && answer.StatusCode == http.StatusTooManyRequests

	switch {
	case callOutcome.Class == outcome.QuotaExhausted:
		return linkharbor.WaitDailyBrake
	case got429, callOutcome.Sent && callOutcome.Class == outcome.RateLimited:
		return linkharbor.WaitRateLimited
	default:
		return linkharbor.WaitBudgetEmpty
	}
}

func isContextError(err error) bool {
	return errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded)
}
