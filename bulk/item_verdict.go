package bulk

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/linkharbor/linkharbor"
	"github.com/linkharbor/linkharbor/internal/outcome"
)

// verdict is what the error of an item's function means for the item, and for the job. It
// leaves out what the item has written, which can make it Unknown whatever the error says.
type verdict struct {
	status itemStatus

	// stop says that no other item would fare better.
	stop bool

	// wait says whether the item is worth starting again, and after what kind of wait. The
	// next two fields describe a waitWithJob, and may be zero.
	wait      waitKind
	waitCause linkharbor.WaitCause
	retryAt   time.Time

	// isForbidden says that the service does not allow the item, although it accepts the key.
	isForbidden bool

	// serviceFailed says that the item has ended through no fault of its own.
	serviceFailed bool
}

// startResult is how one start of an item's function ended.
type startResult struct {
	verdict verdict    // what the function's error means by itself
	status  itemStatus // where the item stands, given all that it has written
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
	return verdict{status: notStarted, wait: waitWithJob, waitCause: cause, retryAt: retryAt}
}

// judge changes nothing. stopping says that the job's context has ended.
func judge(err error, stopping bool) verdict {
	if err == nil {
		return verdict{status: done}
	}
	if errors.Is(err, errPanicked) {
		return verdict{status: failed, stop: true}
	}

	// The job's own journal has refused a write, and has stopped the job.
	if stopping && errors.Is(err, errJournal) {
		return verdict{status: notStarted}
	}

	end := outcomeOf(err)

	// The last call's error may invite another start, but the step has had its runs.
	if errors.Is(err, errNeverLanded) {
		return verdict{status: failed, serviceFailed: end.Level != outcome.RequestLevel}
	}

	cutShortByStop := stopping && (end.Class == outcome.Interrupted || isContextError(err))
	switch {
	case end.Level == outcome.SetupLevel:
		return judgeSetupFault(end)
	case cutShortByStop:
		return verdict{status: notStarted}
	case end.Level == outcome.RequestLevel:
		return judgeRequestFault(err, end)
	case end.Level == outcome.BudgetLevel:
		return pauseFor(budgetCause(err, end), end.RetryAt)
	default:
		return judgeServiceFault(end)
	}
}

// outcomeOf returns the ending of the call that err comes from. For an error that no call has made,
// such as one of the user's own that wraps linkharbor.ErrRateLimited, it goes by the sentinels.
func outcomeOf(err error) outcome.Outcome {
	if end, isFromCall := outcome.Of(err); isFromCall {
		return end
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

func judgeSetupFault(end outcome.Outcome) verdict {
	// A call waits for a faulty set-up to mend, unless its own deadline comes first.
	if end.Class == outcome.Misconfigured && !end.HasLasted {
		return pauseFor(linkharbor.WaitBackoff, end.RetryAt)
	}

	wasRefused := end.Sent && end.Class != outcome.Misconfigured
	if wasRefused {
		return verdict{status: failed, stop: true}
	}
	return verdict{status: notStarted, stop: true}
}

func judgeRequestFault(err error, end outcome.Outcome) verdict {
	// The item's own deadline ran out behind other items' calls, before it could be tried.
	timedOutInQueue := end.Class == outcome.Interrupted && !end.Sent && errors.Is(err, context.DeadlineExceeded)
	if timedOutInQueue {
		return verdict{status: notStarted, wait: waitAlone}
	}

	switch end.Class {
	case outcome.Unauthorized, outcome.InsufficientScope, outcome.FeatureNotAvailable:
		return verdict{status: failed, isForbidden: true}
	default:
		return verdict{status: failed}
	}
}

// judgeServiceFault judges a call that failed because of the service, or of one of its routes.
func judgeServiceFault(end outcome.Outcome) verdict {
	// The call has had its tries. The client holds back the next calls if that is needed.
	isOwnFailure := end.Class != outcome.Unavailable && end.Class != outcome.Interrupted
	if end.MayHaveRun && isOwnFailure {
		return verdict{status: failed, serviceFailed: true}
	}

	return pauseFor(linkharbor.WaitOutage, end.RetryAt)
}

// budgetCause says which budget a call has run out of.
func budgetCause(err error, end outcome.Outcome) linkharbor.WaitCause {
	var answer *linkharbor.APIError
	got429 := errors.As(err, &answer) && answer.StatusCode == http.StatusTooManyRequests

	switch {
	case end.Class == outcome.QuotaExhausted:
		return linkharbor.WaitDailyBrake
	case got429, end.Sent && end.Class == outcome.RateLimited:
		return linkharbor.WaitRateLimited
	default:
		return linkharbor.WaitBudgetEmpty
	}
}

func isContextError(err error) bool {
	return errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded)
}
